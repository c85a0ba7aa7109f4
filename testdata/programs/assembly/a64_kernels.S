// Functions for a64_file.cc.

#define FUNCTION(name) .globl name; .type name, %function; .p2align 4; name:

  .macro fill_vector value
  dup v8.16b, \value
  .endm

  .text

// void FillRows(uint8_t* first, uint64_t rows, uint64_t stride, uint8_t value)
FUNCTION(FillRows)
  .cfi_startproc
  // As some kernels do, keep a register below the stack pointer.
  str d8, [sp, #-8]
  fill_vector w3
1:
  subs x1, x1, #1
  st1 {v8.16b}, [x0], x2  // The test names this line, 19.
  b.ne 1b
  ldr d8, [sp, #-8]
  ret
  .cfi_endproc
  .size FillRows, . - FillRows

// void ClearLast(uint8_t* first, uint64_t skipped): clears bytes `skipped` to 3.
FUNCTION(ClearLast)
  adr x2, 1f
  add x2, x2, x1, lsl #2
  br x2
1:
  .irp offset, 0, 1, 2, 3
  strb wzr, [x0, #\offset]
  .endr
  ret
  .size ClearLast, . - ClearLast

// void ClearWithLibrary(uint8_t* first, uint64_t size)
FUNCTION(ClearWithLibrary)
  mov x2, x1
  mov w1, #0
  b memset
  .size ClearWithLibrary, . - ClearWithLibrary

// void StoreInOwnFrame(void (*share)(uint8_t*), void (*finish)()): stores to bytes 0 to 23 of a
// buffer of 32 between the calls.
FUNCTION(StoreInOwnFrame)
  stp x29, x30, [sp, #-64]!
  str x1, [sp, #16]
  mov x2, x0
  add x0, sp, #32
  blr x2
  stp xzr, xzr, [sp, #32]
  mov x2, #6
  str xzr, [sp, x2, lsl #3]
  ldr x1, [sp, #16]
  blr x1
  ldp x29, x30, [sp], #64
  ret
  .size StoreInOwnFrame, . - StoreInOwnFrame

// The same, storing to the second of three vectors.
FUNCTION(StoreVectorInOwnFrame)
  stp x29, x30, [sp, #-32]!
  str x1, [sp, #16]
  addvl sp, sp, #-3
  mov x2, x0
  mov x0, sp
  blr x2
  str z0, [sp, #1, mul vl]
  addvl x1, sp, #3
  ldr x1, [x1, #16]
  blr x1
  addvl sp, sp, #3
  ldp x29, x30, [sp], #32
  ret
  .size StoreVectorInOwnFrame, . - StoreVectorInOwnFrame

// int Prime(uint64_t index)
FUNCTION(Prime)
  adrp x1, primes
  add x1, x1, :lo12:primes
  ldrb w0, [x1, x0]
  ret
  .size Prime, . - Prime

// void ClearByTable(uint8_t* first, uint64_t index): clears 60 bytes, or 48.
FUNCTION(ClearByTable)
  adr x2, 3f
  ldrb w1, [x2, x1]
  sub x2, x2, x1
  br x2
1:
  .rept 12
  strb wzr, [x0], #1
  .endr
2:
  .rept 48
  strb wzr, [x0], #1
  .endr
  ret
3:
  .byte 3b - 1b, 3b - 2b
  .if 3b - 2b != 49 * 4
  .error "the code has moved"
  .endif
  .size ClearByTable, . - ClearByTable

  .macro clear offset
  str xzr, [x0, #\offset]  // The test names this line, 110,
  .endm

  .macro clear_both
  clear 0
  clear 8  // and this one, 115,
  .endm

// void ClearInMacros(uint8_t* first)
FUNCTION(ClearInMacros)
  .cfi_startproc
  nop
  clear_both  // and this one, 122.
  ret
  .cfi_endproc
  .size ClearInMacros, . - ClearInMacros

  .section .rodata
primes:
  # This comment survives the preprocessor.
  .byte 2, 3, 5, 7

  .section .note.GNU-stack, "", %progbits
