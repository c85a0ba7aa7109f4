// Lets code that may be in streaming mode call the runtime:
//
//     bl __racegate_suspend_streaming    // Lowers sp, and leaves streaming mode.
//     blr x9
//     bl __racegate_resume_streaming     // Undoes both.
//
// Each changes x10 to x17. Across all three, the vector and predicate registers, the FFR, FPSR and
// FPMR keep their values, which a change of mode would reset. ZA and ZT0 stay in use meanwhile: the
// runtime touches neither, and the kernel keeps them across system calls and signals.
//
// After the first, x15 points to z0 to z31 and p0 to p15, and x16 is their length, if there is SVE
// or streaming mode.

  .arch armv8-a+sve+sme

  .equ HAS_SVE_BIT, 0
  .equ HAS_SME_BIT, 1
  .equ HAS_STREAMING_FFR_BIT, 2
  .equ HAS_FPMR_BIT, 3

  .equ STREAMING_BIT, 0                // In SVCR.
  .equ NOTES_SIZE, 48

#define FPMR s3_3_c4_c4_2

// `op` is str or ldr. The predicates are at x17.
  .macro transfer_scalable op
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \op z\n, [sp, #\n, mul vl]
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  \op p\n, [x17, #\n, mul vl]
  .endr
  .endm

// `op` is st1 or ld1.
  .macro transfer_neon op
  mov x17, sp
  \op {v0.2d-v3.2d}, [x17], #64
  \op {v4.2d-v7.2d}, [x17], #64
  \op {v8.2d-v11.2d}, [x17], #64
  \op {v12.2d-v15.2d}, [x17], #64
  \op {v16.2d-v19.2d}, [x17], #64
  \op {v20.2d-v23.2d}, [x17], #64
  \op {v24.2d-v27.2d}, [x17], #64
  \op {v28.2d-v31.2d}, [x17]
  .endm

// The trampolines call it by a hidden name, which needs no PLT entry.
  .macro function name, hidden_name
  .globl \name, \hidden_name
  .hidden \hidden_name
  .type \name, %function
  .p2align 4
\name:
\hidden_name:
  bti c
  .endm

  .text
  .cfi_startproc
  // The caller's frame is not where its unwind table says, so a backtrace must end here.
  .cfi_undefined x30

// Leaves notes at sp: the old sp, the features, SVCR, FPSR and FPMR.
function __racegate_suspend_streaming, __racegate_save_vectors
  mov x10, sp
  adrp x11, __racegate_asm_features
  ldr w11, [x11, :lo12:__racegate_asm_features]
  mov x12, xzr
  mrs x13, fpsr
  tbz w11, #HAS_SME_BIT, 1f
  mrs x12, svcr
  tbnz x12, #STREAMING_BIT, 2f
1:
  tbnz w11, #HAS_SVE_BIT, 2f
  sub sp, sp, #32 * 16
  transfer_neon st1
  b 6f

// Writing a NEON register clears the rest of its SVE register, so these are saved whole.
2:
  addvl sp, sp, #-3
  mov x17, sp
  addvl sp, sp, #-32
  transfer_scalable str
  mov x15, sp
  cntb x16
  tbz x12, #STREAMING_BIT, 3f
  tbz w11, #HAS_STREAMING_FFR_BIT, 4f
3:
  rdffr p0.b
  str p0, [x17, #16, mul vl]
  tbz x12, #STREAMING_BIT, 6f
4:
  tbz w11, #HAS_FPMR_BIT, 5f
  mrs x14, FPMR
5:
  smstop sm
6:
  stp x10, x11, [sp, #-NOTES_SIZE]!
  stp x12, x13, [sp, #16]
  str x14, [sp, #32]
  ret
  .size __racegate_suspend_streaming, . - __racegate_suspend_streaming

function __racegate_resume_streaming, __racegate_restore_vectors
  ldr x14, [sp, #32]
  ldp x12, x13, [sp, #16]
  ldp x10, x11, [sp], #NOTES_SIZE
  tbnz x12, #STREAMING_BIT, 1f
  tbnz w11, #HAS_SVE_BIT, 2f
  transfer_neon ld1
  b 5f
1:
  smstart sm
  tbz w11, #HAS_FPMR_BIT, 2f
  msr FPMR, x14
2:
  addvl x17, x10, #-3
  tbz x12, #STREAMING_BIT, 3f
  tbz w11, #HAS_STREAMING_FFR_BIT, 4f
3:
  ldr p0, [x17, #16, mul vl]
  wrffr p0.b
4:
  transfer_scalable ldr
5:
  msr fpsr, x13
  mov sp, x10
  ret
  .size __racegate_resume_streaming, . - __racegate_resume_streaming
  .cfi_endproc

  .section .note.GNU-stack, "", %progbits
