// Runs a stub with every register loaded from a Machine, and stores them all back.

  .arch armv8-a+sve+sme2

  .equ GENERAL_X30, 30 * 8
  .equ FLAGS, 31 * 8
  .equ MODE, 33 * 8
  .equ VECTORS, 34 * 8
  .equ MATRIX, VECTORS + 32 * 64 + 17 * 8

  .equ STREAMING_BIT, 0
  .equ MATRIX_BIT, 1

// ZT0, and then ZA.
  .macro matrix op, base
  add x2, \base, #MATRIX
  \op zt0, [x2]
  rdsvl x12, #1
1:
  add x2, x2, #64
  \op za[w12, 0], [x2]
  sub x12, x12, #1
  cbnz x12, 1b
  .endm

  .macro vectors op, base
  add x2, \base, #VECTORS
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \op z\n, [x2]
  add x2, x2, #64
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  \op p\n, [x2]
  add x2, x2, #8
  .endr
  .endm

  .macro general op, base
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29
  \op x\n, [\base, #\n * 8]
  .endr
  .endm

  .macro callee_saved op
  .irp n, 19,20,21,22,23,24,25,26,27,28,29,30
  \op x\n, [sp, #(\n - 15) * 8]
  .endr
  .irp n, 8,9,10,11,12,13,14,15
  \op d\n, [sp, #(\n + 8) * 8]
  .endr
  .endm

  .text
  .globl RunStub, StoreMachine, ClobberMachine

// void RunStub(Machine* machine, const void* stub). The stub finds its x30 at [sp].
RunStub:
  sub sp, sp, #192
  callee_saved str
  stp x0, x1, [sp, #8]
  ldr x2, [x0, #GENERAL_X30]
  str x2, [sp]
  ldr x3, [x0, #MODE]
  tbz x3, #MATRIX_BIT, 2f
  smstart za
  matrix ldr, x0
2:
  setffr
  tbz x3, #STREAMING_BIT, 3f
  smstart sm
3:
  vectors ldr, x0
  ldp x2, x3, [x0, #FLAGS]
  msr nzcv, x2
  msr fpsr, x3
  mov x30, x0
  general ldr, x30
  ldr x30, [sp, #16]
  br x30

StoreMachine:
  ldr x30, [sp, #8]
  general str, x30
  ldr x2, [sp]
  str x2, [x30, #GENERAL_X30]
  mrs x2, nzcv
  mrs x3, fpsr
  stp x2, x3, [x30, #FLAGS]
  vectors str, x30
  ldr x3, [x30, #MODE]
  tbnz x3, #STREAMING_BIT, 2f
  rdffr p0.b
  str p0, [x2]
2:
  tbz x3, #MATRIX_BIT, 3f
  mrs x3, svcr
  str x3, [x30, #MODE]
  matrix str, x30
  smstop
3:
  callee_saved ldr
  add sp, sp, #192
  ret

// void ClobberMachine(bool scalable): changes all that a C function may.
ClobberMachine:
  cbz w0, 1f
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  pfalse p\n\().b
  .endr
  wrffr p0.b
1:
  .irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  movi v\n\().16b, #0x5a
  .endr
  .irp n, 8,9,10,11,12,13,14,15
  fmov d\n, d\n
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18
  mov x\n, #-1
  .endr
  msr fpsr, x0
  msr nzcv, x0
  ret

  .section .note.GNU-stack, "", %progbits
