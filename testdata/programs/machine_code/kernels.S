// Once stripped, nothing says which of this is code: only a branch to a register leads to `fill`,
// and only a table to its stores. The words of `pattern` look like stores too.

  .text
  .globl Dispatch
  .type Dispatch, %function
Dispatch:                              // x0: where to write; w1: 4 or 5 floats.
  adr x2, fill
  br x2

fill:
  ldr q0, pattern
  adr x2, table
  sub w1, w1, #4
  ldrh w3, [x2, w1, uxtw #1]
  add x2, x2, x3
  br x2
table:
  .hword four - table, five - table
pattern:
  .word 0x3d800000, 0xf9000001, 0xa9000801, 0x4c007000
five:
  str s0, [x0, #16]
four:
  str q0, [x0]
  ret

  .section .note.GNU-stack, "", %progbits
