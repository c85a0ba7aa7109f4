// Keeps the x87, SSE, AVX and AVX-512 state on the stack. The runtime leaves the AMX tiles alone.
// Both macros change rax and rdx. The first moves rsp, which must be the same for the second.

  .equ XSAVE_COMPONENTS, 0xe7
  .equ XSAVE_SIZE, 2688
  .equ XSAVE_HEADER, 512

  .macro save_vector_state
  sub $XSAVE_SIZE, %rsp
  and $-64, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq $0, XSAVE_HEADER + \n * 8(%rsp)
  .endr
  mov $XSAVE_COMPONENTS, %eax
  xor %edx, %edx
  xsave64 (%rsp)
  .endm

  .macro restore_vector_state
  mov $XSAVE_COMPONENTS, %eax
  xor %edx, %edx
  xrstor64 (%rsp)
  .endm
