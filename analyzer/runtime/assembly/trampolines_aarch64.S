// The trampolines of abi/assembly_hooks.h. An access that the filter or the queue takes changes no
// flag and saves six registers. All else saves the whole machine state and goes on in
// requests_aarch64.cc.

#include "analyzer/abi/layout.h"

  .arch armv8-a+sve+sme

// The SavedState of requests_aarch64.cc.
  .equ STATE_VECTORS, 31 * 8
  .equ STATE_VECTOR_SIZE, STATE_VECTORS + 8
  .equ STATE_SIZE, STATE_VECTOR_SIZE + 16

  .equ HOOK_X30, 24
  .equ SCRATCH_SIZE, 48

// The MissQueue's place in a stack context, and that of its pushes, each in two parts.
  .equ QUEUE_PAGES, RACEGATE_STACK_CONTEXT_QUEUE >> 12
  .equ QUEUE, RACEGATE_STACK_CONTEXT_QUEUE & 0xfff
  .equ PUSHES_PAGES, (QUEUE + RACEGATE_QUEUE_PUSHES) >> 12
  .equ PUSHES, (QUEUE + RACEGATE_QUEUE_PUSHES) & 0xfff

  .macro trampoline name
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  bti c
  .endm

  .macro push_scratch
  stp x3, x4, [sp, #-SCRATCH_SIZE]!
  stp x5, x6, [sp, #16]
  stp x7, x8, [sp, #32]
  .endm

  .macro pop_scratch
  ldp x7, x8, [sp, #32]
  ldp x5, x6, [sp, #16]
  ldp x3, x4, [sp], #SCRATCH_SIZE
  .endm

// Leaves the stack context in x3 and its top frame in x8. Changes x4.
  .macro find_top if_none
  mrs x3, tpidr_el0
  adrp x4, :gottprel:__racegate_stack_context
  ldr x4, [x4, :gottprel_lo12:__racegate_stack_context]
  ldr x3, [x3, x4]
  ldr x8, [x3, #RACEGATE_STACK_CONTEXT_TOP]
  ldr x3, [x8, #RACEGATE_FRAME_STACK_CONTEXT]
  cbz x3, \if_none
  .endm

// Moves x8 out past the frames that lie below `limit`, which an exception or a longjmp has left.
// Leaves its caller in x5 and, unless that is null, its stack pointer in x6.
  .macro drop_frames limit
8:
  ldr x5, [x8, #RACEGATE_FRAME_CALLER]
  cbz x5, 9f
  ldr x6, [x8, #RACEGATE_FRAME_STACK_POINTER]
  and x6, x6, #~1                      // The runtime keeps a flag there.
  sub x4, x6, \limit
  tbz x4, #63, 9f
  mov x8, x5
  b 8b
9:
  .endm

// `op` is stp or ldp. x0 to x2 are the hook's to keep.
  .macro transfer_general op
  \op x3, x4, [sp, #3 * 8]
  \op x5, x6, [sp, #5 * 8]
  \op x7, x8, [sp, #7 * 8]
  \op x9, x10, [sp, #9 * 8]
  \op x11, x12, [sp, #11 * 8]
  \op x13, x14, [sp, #13 * 8]
  \op x15, x16, [sp, #15 * 8]
  \op x17, x18, [sp, #17 * 8]
  \op x19, x20, [sp, #19 * 8]
  \op x21, x22, [sp, #21 * 8]
  \op x23, x24, [sp, #23 * 8]
  \op x25, x26, [sp, #25 * 8]
  \op x27, x28, [sp, #27 * 8]
  \op x29, x30, [sp, #29 * 8]
  .endm

  .text
  .cfi_startproc
  // A hook has no unwind information, so a backtrace must end here.
  .cfi_undefined x30

// If every lane is active, the access is one range, and can be probed.
trampoline __racegate_asm_lanes
  push_scratch
  cntb x3
  ubfx x4, x1, #9, #2                  // lane_shift
  lsr x3, x3, x4                       // The number of lanes.
  eor x4, x3, x1, lsr #32
  cbnz x4, 2f
  and x4, x1, #15                      // action
  cbz x4, 1f
  mov x3, #1                           // Only kContiguous grows with the vector.
1:
  ubfx x4, x1, #11, #6                 // count
  mul x3, x3, x4
  ubfx x4, x1, #6, #3                  // memory_shift
  lsl x3, x3, x4                       // The size.
  sub x4, x3, #RACEGATE_MAX_PROBE_SIZE + 1
  tbz x4, #63, 2f
  ubfx x1, x1, #4, #1                  // operation
  orr x1, x1, x3, lsl #1
  b .Lprobe
2:
  pop_scratch
  b .Lrequest
  .size __racegate_asm_lanes, . - __racegate_asm_lanes

// A probe that is known to miss.
  .hidden __racegate_asm_queue
trampoline __racegate_asm_queue
  push_scratch
  find_top .Lmiss
  b .Lqueue
  .size __racegate_asm_queue, . - __racegate_asm_queue

trampoline __racegate_asm_probe
  push_scratch
.Lprobe:
  find_top .Lmiss
  add x5, x3, #QUEUE_PAGES, lsl #12
  ldr x4, [x5, #QUEUE + RACEGATE_QUEUE_UNTIL_SAMPLE]
  cbz x4, .Lmiss
  sub x4, x4, #1
  str x4, [x5, #QUEUE + RACEGATE_QUEUE_UNTIL_SAMPLE]

  // The filter, for x5 bytes from x4 on.
  mov x4, x0
  lsr x5, x1, #1
1:
  ubfx x6, x4, #RACEGATE_FILTER_BLOCK_BITS, #RACEGATE_FILTER_ENTRY_BITS
  add x6, x3, x6, lsl #4
  ldp x6, x7, [x6, #RACEGATE_STACK_CONTEXT_FILTER]
  eor x6, x6, x4
  lsr x6, x6, #RACEGATE_FILTER_BLOCK_BITS
  cbnz x6, .Lqueue
  lsr x6, x4, #RACEGATE_FILTER_BLOCK_BITS
  cbz x6, .Lqueue                     // An empty entry would match.
  tbz x1, #0, 2f
  add x7, x7, #RACEGATE_WRITE_BITMAP
2:
  lsr x6, x4, #3
  ldr x7, [x7, x6]
  and x6, x4, #7
  lsr x7, x7, x6
  sub x6, x5, #RACEGATE_MAX_INLINE_SIZE + 1
  tbnz x6, #63, 3f
  cbnz w7, .Lqueue
  add x4, x4, #32
  sub x5, x5, #32
  b 1b
3:
  neg x5, x5
  lsl x7, x7, x5
  cbnz x7, .Lqueue
  pop_scratch
  ret

// Appends a QueuedMiss.
.Lqueue:
  add x3, x3, #QUEUE_PAGES, lsl #12
  ldr x4, [x3, #QUEUE + RACEGATE_QUEUE_ROOM]
  cbz x4, .Lmiss
  ldr x5, [x3, #QUEUE + RACEGATE_QUEUE_STATE]
  ldrb w5, [x5]
  sub x5, x5, #RACEGATE_STATE_OUTSIDE
  cbnz x5, .Lmiss
  ldr x5, [x8, #RACEGATE_FRAME_STACK]
  cbz x5, .Lresolve
.Lappend:
  ldr x4, [x3, #QUEUE + RACEGATE_QUEUE_ROOM]
  sub x4, x4, #RACEGATE_MISS_SIZE
  add x6, x3, x4
  stp x0, x5, [x6, #QUEUE + RACEGATE_QUEUE_MISSES]
  orr x5, x2, x1, lsl #RACEGATE_MISS_SHAPE_SHIFT
  ldr x7, [sp, #SCRATCH_SIZE + HOOK_X30]
  stp x5, x7, [x6, #QUEUE + RACEGATE_QUEUE_MISSES + 16]
  dmb ishst
  str x4, [x3, #QUEUE + RACEGATE_QUEUE_ROOM]
  pop_scratch
  ret

// Numbers the frames up to the top one from the KnownPushes, and leaves its stack in x5.
.Lresolve:
  mov x6, x8
1:
  ldr x6, [x6, #RACEGATE_FRAME_CALLER]
  ldr x5, [x6, #RACEGATE_FRAME_STACK]
  cbz x5, 1b
2:
  ldr x6, [x6, #RACEGATE_FRAME_CALLEE]
  ldr x7, [x6, #RACEGATE_FRAME_RETURN_ADDRESS]
  eor x4, x7, x5, lsl #RACEGATE_QUEUE_PUSH_SHIFT + 2
  ubfx x4, x4, #2, #RACEGATE_QUEUE_PUSH_BITS
  add x4, x3, x4, lsl #4
  add x4, x4, #PUSHES_PAGES, lsl #12
  ldr w7, [x4, #PUSHES + 8]            // caller
  eor w5, w5, w7
  cbnz w5, .Lmiss
  ldr x5, [x4, #PUSHES]                // return_address
  ldr x7, [x6, #RACEGATE_FRAME_RETURN_ADDRESS]
  eor x5, x5, x7
  cbnz x5, .Lmiss
  ldr w5, [x4, #PUSHES + 12]           // stack
  orr x5, x5, #1 << RACEGATE_STACK_IS_KNOWN_BIT
  str x5, [x6, #RACEGATE_FRAME_STACK]
  eor x4, x6, x8
  cbnz x4, 2b
  b .Lappend

.Lmiss:
  pop_scratch
  sub sp, sp, #STATE_SIZE
  transfer_general stp
  adrp x19, __racegate_asm_serve_miss
  add x19, x19, :lo12:__racegate_asm_serve_miss
  b .Lcall
  .size __racegate_asm_probe, . - __racegate_asm_probe

trampoline __racegate_asm_enter
  push_scratch
  find_top 1f
  add x7, x0, #8
  drop_frames x7
  str x8, [x3, #RACEGATE_STACK_CONTEXT_TOP]
  ldr x8, [x8, #RACEGATE_FRAME_CALLEE]
  cbz x8, 1f
  stp xzr, x1, [x8, #RACEGATE_FRAME_STACK]  // stack, return_address
  str x0, [x8, #RACEGATE_FRAME_STACK_POINTER]
  str x8, [x3, #RACEGATE_STACK_CONTEXT_TOP]
  pop_scratch
  ret
1:
  pop_scratch
  sub sp, sp, #STATE_SIZE
  transfer_general stp
  adrp x19, __racegate_asm_serve_enter
  add x19, x19, :lo12:__racegate_asm_serve_enter
  b .Lcall
  .size __racegate_asm_enter, . - __racegate_asm_enter

trampoline __racegate_asm_leave
  push_scratch
  find_top 2f
  drop_frames x1
  cbz x5, 1f
  eor x6, x6, x0
  cbnz x6, 1f
  mov x8, x5
1:
  str x8, [x3, #RACEGATE_STACK_CONTEXT_TOP]
2:
  pop_scratch
  ret
  .size __racegate_asm_leave, . - __racegate_asm_leave

trampoline __racegate_asm_mark
  push_scratch
  find_top 1f
  str x0, [x3, #RACEGATE_STACK_CONTEXT_FREEING]
1:
  pop_scratch
  ret
  .size __racegate_asm_mark, . - __racegate_asm_mark

// Calls x9 with x0 to x2, and preserves all other registers.
  .hidden __racegate_with_state_saved
trampoline __racegate_with_state_saved
  sub sp, sp, #STATE_SIZE
  transfer_general stp
  mov x19, x9
  b .Lcall
  .size __racegate_with_state_saved, . - __racegate_with_state_saved

trampoline __racegate_asm_request
.Lrequest:
  sub sp, sp, #STATE_SIZE
  transfer_general stp
  adrp x19, __racegate_asm_serve_request
  add x19, x19, :lo12:__racegate_asm_serve_request

// Calls x19 with x0 to x2, and the saved state. The general registers are saved already.
.Lcall:
  mov x3, sp
  mrs x21, nzcv
  mov x29, xzr
  bl __racegate_save_vectors
  stp x15, x16, [x3, #STATE_VECTORS]
  blr x19
  bl __racegate_restore_vectors
  msr nzcv, x21
  transfer_general ldp
  add sp, sp, #STATE_SIZE
  ret
  .size __racegate_asm_request, . - __racegate_asm_request
  .cfi_endproc

  .section .note.GNU-stack, "", %progbits
