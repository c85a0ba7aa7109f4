// The x86-64 trampoline of abi/assembly_hooks.h. It remembers the sites and stacks that it reported
// lately, since saving the whole machine state on each trip would make a loop crawl.

#include "analyzer/abi/layout.h"

  .equ RECENT_SITES, 256
  .equ XSAVE_HEADER, 512

  .section .tbss, "awT", @nobits
  .p2align 3
recent_sites:
  .zero RECENT_SITES * 8

  .section .rodata
  .p2align 3
multiplier:
  .quad RACEGATE_HASH_MULTIPLIER
what:
  .asciz "x86-64 assembly"

  .text
  .globl __racegate_asm_unseen
  .type __racegate_asm_unseen, @function
__racegate_asm_unseen:
  .cfi_startproc
  // A hook has no unwind information, so a backtrace must end here.
  .cfi_undefined rip
  endbr64
  pushfq
  push %rax
  push %rcx
  push %rdi
  mov 32(%rsp), %rdi                   # The site.
  mov __racegate_stack_context@gottpoff(%rip), %rax
  mov %fs:(%rax), %rax
  mov RACEGATE_STACK_CONTEXT_TOP(%rax), %rax
  mov %rax, %rcx
  mov %rdi, %rax
2:                                     # Hashes the calls, up to one whose stack has a number.
  imul multiplier(%rip), %rax
  rol $29, %rax
  cmpq $0, RACEGATE_FRAME_STACK(%rcx)
  jne 3f
  add RACEGATE_FRAME_RETURN_ADDRESS(%rcx), %rax
  mov RACEGATE_FRAME_CALLER(%rcx), %rcx
  test %rcx, %rcx
  jnz 2b
  jmp 4f
3:
  add RACEGATE_FRAME_STACK(%rcx), %rax
4:
  movzbl %al, %ecx
  shl $3, %rcx
  add recent_sites@gottpoff(%rip), %rcx
  cmp %rax, %fs:(%rcx)
  je 1f
  mov %rax, %fs:(%rcx)

  .irp r, rdx, rbx, rsi, r8, r9, r10, r11, rbp
  push %\r
  .endr
  mov %rsp, %rbp
  cld
  mov $13, %eax
  xor %ecx, %ecx
  cpuid                                # rbx: the size of the enabled state.
  sub %rbx, %rsp
  and $-64, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq $0, XSAVE_HEADER + \n * 8(%rsp)
  .endr
  mov $-1, %eax
  mov $-1, %edx
  xsave64 (%rsp)
  lea what(%rip), %rsi
  call __racegate_unseen_at@PLT
  mov $-1, %eax
  mov $-1, %edx
  xrstor64 (%rsp)
  mov %rbp, %rsp
  .irp r, rbp, r11, r10, r9, r8, rsi, rbx, rdx
  pop %\r
  .endr
1:
  pop %rdi
  pop %rcx
  pop %rax
  popfq
  ret
  .cfi_endproc
  .size __racegate_asm_unseen, . - __racegate_asm_unseen

  .section .note.GNU-stack, "", @progbits
