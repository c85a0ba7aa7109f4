// Functions for x86.cc.

  .text
  .globl AddOne, Twice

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

  .section .note.GNU-stack, "", @progbits
