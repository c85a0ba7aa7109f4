// Functions for x86.cc.

  .text
  .globl AddOne, Twice, ClearByTable, ClearWithLibrary

// uint64_t AddOne(uint8_t* p): returns 3, from the carry flag and the red zone.
  .type AddOne, @function
AddOne:
  movq $2, -8(%rsp)
  stc
  incb (%rdi)  // The test names this line, 11.
  movq -8(%rsp), %rax
  adcq $0, %rax
  ret
  .size AddOne, . - AddOne

  .type Twice, @function
Twice:
  leaq (%rdi,%rdi), %rax
  ret
  .size Twice, . - Twice

  .macro clear offset
  movq $0, \offset(%rdi)  // The test names this line, 24,
  .endm

// void ClearByTable(uint8_t* p, uint64_t index): clears 32 bytes, or 24.
  .type ClearByTable, @function
ClearByTable:
  leaq 3f(%rip), %rax
  movslq (%rax,%rsi,4), %rsi
  addq %rsi, %rax
  jmp *%rax
3:
  .long 1f - 3b, 2f - 3b
1:
  clear 24
2:
  clear 0
  clear 8
  clear 16  // and this one, 41.
  ret
  .size ClearByTable, . - ClearByTable

  .type ClearWithLibrary, @function
ClearWithLibrary:
  movq %rsi, %rdx
  xorl %esi, %esi
  jmp memset@PLT
  .size ClearWithLibrary, . - ClearWithLibrary

  .section .note.GNU-stack, "", @progbits
