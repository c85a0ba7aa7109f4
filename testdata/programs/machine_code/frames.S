// Each function fills x1 vectors at x0, in a style of its own.

  .macro function name
  .globl \name
  .type \name, %function
\name:
  .endm

  .macro fill label
  movi v0.16b, #1
\label:
  str q0, [x0], #16
  subs x1, x1, #1
  b.ne \label
  .endm

  .text
function Sized
  fill in_sized
  ret
  .size Sized, . - Sized

  .globl Unsized
Unsized:
  nop
before_loop:
  fill in_unsized
  ret

function JumpsToLabel
  cbnz x1, not_empty
  ret
not_empty:
  fill in_jumper
  ret

function CallsLabel
  stp x29, x30, [sp, #-16]!
  bl helper
  ldp x29, x30, [sp], #16
  ret
helper:
  fill in_helper
  ret

function Signs
  hint #25                             // paciasp
  fill in_signer
  hint #29                             // autiasp
  ret

function SignsAndSaves
  hint #25
  stp x29, x30, [sp, #-16]!
  fill in_saver
  ldp x29, x30, [sp], #16
  hint #29
  ret

function ComputesWithLink
  str x30, [sp, #-16]!
  mov x30, #5
  fill in_computer
  ldr x30, [sp], #16
  ret

function KeepsLinkInRegister
  mov x15, x30
  bl helper
  ret x15

  .section .note.GNU-stack, "", %progbits
