// The functions of analyzer/abi/calls.h.

// The x87, SSE, AVX and AVX-512 state. The runtime leaves the AMX tiles alone.
  .equ XSAVE_COMPONENTS, 0xe7
  .equ XSAVE_SIZE, 2688
  .equ XSAVE_HEADER, 512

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

  sub $XSAVE_SIZE, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq $0, XSAVE_HEADER + \n * 8(%rsp)
  .endr
  mov $XSAVE_COMPONENTS, %eax
  xor %edx, %edx
  xsave64 (%rsp)
  load_arguments
  cld
  call __racegate_look_at_call
  mov $XSAVE_COMPONENTS, %eax
  xor %edx, %edx
  xrstor64 (%rsp)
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
