// The functions of analyzer/abi/calls.h.

#include "analyzer/runtime/assembly/vector_state_x86_64.inc"

  .macro enter_trampoline name
  .globl \name
  .type \name, @function
\name:
  endbr64
  pushfq
  push %r10
  .endm

  .macro load_arguments
  mov -8(%rbp), %rdi                   # The target.
  mov -16(%rbp), %rsi                  # The memo.
  mov 24(%rbp), %rdx                   # The site.
  .endm

  .text
  .cfi_startproc
  // A hook in assembly has no unwind information, so a backtrace must end here.
  .cfi_undefined rip

enter_trampoline __racegate_check_indirect_call
  xor %r10d, %r10d
  jmp .Lcheck
  .size __racegate_check_indirect_call, . - __racegate_check_indirect_call

enter_trampoline __racegate_check_direct_call
.Lcheck:
  push %rbp
  mov %rsp, %rbp
  .irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
  push %\r
  .endr
  and $-64, %rsp
  load_arguments
  call __racegate_call_needs_look
  test %al, %al
  jz 1f

  save_vector_state
  load_arguments
  cld
  call __racegate_look_at_call
  restore_vector_state
1:
  lea -9 * 8(%rbp), %rsp
  .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp, r10
  pop %\r
  .endr
  popfq
  ret
  .size __racegate_check_direct_call, . - __racegate_check_direct_call
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
