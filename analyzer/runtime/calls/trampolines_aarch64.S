// The functions of analyzer/abi/calls.h.

  .equ FRAME_SIZE, 22 * 8

  .macro trampoline name
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  hint #34                             // bti c
  .endm

// `op` is stp or ldp.
  .macro transfer_scratch op
  \op x0, x1, [sp]
  \op x2, x3, [sp, #2 * 8]
  \op x4, x5, [sp, #4 * 8]
  \op x6, x7, [sp, #6 * 8]
  \op x8, x9, [sp, #8 * 8]
  \op x10, x11, [sp, #10 * 8]
  \op x12, x13, [sp, #12 * 8]
  \op x14, x15, [sp, #14 * 8]
  \op x16, x17, [sp, #16 * 8]
  \op x30, x18, [sp, #18 * 8]
  .endm

  .macro load_arguments
  ldp x0, x1, [sp, #16 * 8]            // The target and the memo.
  ldr x2, [sp, #18 * 8]                // The site.
  .endm

  .text
  .cfi_startproc
  // A hook in assembly has no unwind information, so a backtrace must end here.
  .cfi_undefined x30

trampoline __racegate_check_indirect_call
  mov x17, xzr
  b .Lcheck
  .size __racegate_check_indirect_call, . - __racegate_check_indirect_call

trampoline __racegate_check_direct_call
.Lcheck:
  sub sp, sp, #FRAME_SIZE
  transfer_scratch stp
  mrs x3, nzcv
  str x3, [sp, #20 * 8]
  load_arguments
  bl __racegate_call_needs_look
  tbz w0, #0, 1f

  load_arguments
  adrp x9, __racegate_look_at_call
  add x9, x9, :lo12:__racegate_look_at_call
  bl __racegate_with_state_saved
1:
  ldr x3, [sp, #20 * 8]
  msr nzcv, x3
  transfer_scratch ldp
  add sp, sp, #FRAME_SIZE
  ret
  .size __racegate_check_direct_call, . - __racegate_check_direct_call
  .cfi_endproc

  .section .note.GNU-stack, "", %progbits
