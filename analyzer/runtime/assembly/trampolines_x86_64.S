// The trampolines of abi/x86/hooks.h.

#include "analyzer/abi/layout.h"
#include "analyzer/runtime/assembly/vector_state_x86_64.inc"

  .equ RECENT_SITES, 256
  .equ SCRATCH_SIZE, 6 * 8

// All threads share it, since each site and stack is reported once.
  .bss
  .p2align 3
recent_sites:
  .zero RECENT_SITES * 8

  .section .rodata
  .p2align 3
multiplier:
  .quad RACEGATE_HASH_MULTIPLIER
what:
  .asciz "x86-64 assembly"

  .macro restore_flags_and_scratch
  pop %rax
  add $127, %al                        # Sets the overflow flag if that is 1.
  sahf
  .irp r, r9, r8, rdx, rcx, rax
  pop %\r
  .endr
  .endm

// An access that the filter or its stream takes saves five registers. All else saves the whole
// machine state and goes on in requests_x86_64.cc.
  .text
  .globl __racegate_asm_access
  .type __racegate_asm_access, @function
  .p2align 4
__racegate_asm_access:
  .cfi_startproc
  // A hook has no unwind information, so a backtrace must end here.
  .cfi_undefined rip
  endbr64
  .irp r, rax, rcx, rdx, r8, r9
  push %\r
  .endr
  lahf                                 # popfq is slow.
  seto %al
  push %rax
  mov %rsi, %rax
  shr $32, %rax
  jnz .Lserve
  mov __racegate_stack_context@gottpoff(%rip), %rax
  mov %fs:(%rax), %rax
  mov RACEGATE_STACK_CONTEXT_TOP(%rax), %r9
  mov RACEGATE_FRAME_STACK_CONTEXT(%r9), %r8
  test %r8, %r8
  jz .Lserve

  // The filter, for edx bytes from rdi on. One that spans blocks meets the bitmap's last word.
  mov %rdi, %rax
  shr $RACEGATE_FILTER_BLOCK_BITS, %rax
  and $(1 << RACEGATE_FILTER_ENTRY_BITS) - 1, %eax
  shl $4, %eax
  mov %rdi, %rcx
  or $(1 << RACEGATE_FILTER_BLOCK_BITS) - 1, %rcx
  cmp %rcx, RACEGATE_STACK_CONTEXT_FILTER(%r8,%rax)
  jne .Lstream
  mov %rdi, %rcx
  shr $3, %rcx
  add RACEGATE_STACK_CONTEXT_FILTER + 8(%r8,%rax), %rcx
  lea RACEGATE_WRITE_BITMAP(%rcx), %rax
  test $1, %sil
  cmovz %rcx, %rax
  movzwl %si, %edx
  shr %edx
  mov %edi, %ecx
  and $7, %ecx
1:
  cmp $RACEGATE_MAX_INLINE_SIZE, %edx
  jbe 2f
  mov (%rax), %r9
  shr %cl, %r9
  test %r9d, %r9d
  jnz .Lstream
  add $4, %rax
  sub $32, %edx
  jmp 1b
2:
  mov (%rax), %rax
  shr %cl, %rax
  mov %edx, %ecx
  neg %ecx
  shl %cl, %rax
  test %rax, %rax
  jnz .Lstream
  restore_flags_and_scratch
  ret

// As Source::Where and StreamTable::Extend.
.Lstream:
  mov %esi, %eax
  shr $16, %eax                        # caller
  jz 1f
  mov SCRATCH_SIZE + 8(%rsp,%rax), %rax
  imul multiplier(%rip), %rax
1:
  mov %rsi, %rdx
  shl $48, %rdx
  xor SCRATCH_SIZE(%rsp), %rdx         # The site.
  add %rax, %rdx
  mov RACEGATE_STACK_CONTEXT_TOP(%r8), %r9
  mov RACEGATE_FRAME_STACK(%r9), %r9
  mov %r9, %rax
  shl $RACEGATE_STREAM_STACK_SHIFT, %rax
  xor %rdx, %rax
  imul multiplier(%rip), %rax
  shr $64 - RACEGATE_STREAM_INDEX_BITS, %rax
2:
  mov %eax, %ecx
  shl $RACEGATE_STREAM_SIZE_BITS, %ecx
  lea RACEGATE_STACK_CONTEXT_STREAMS(%r8,%rcx), %rcx
  btq $RACEGATE_STACK_IS_KNOWN_BIT, 8(%rcx)
  jnc .Lserve
  inc %eax
  and $(1 << RACEGATE_STREAM_INDEX_BITS) - 1, %eax
  cmp %rdx, (%rcx)                     # where
  jne 2b
  cmp %r9, 8(%rcx)                     # stack
  jne 2b
  cmp %rdi, RACEGATE_STREAM_NEXT(%rcx)
  jne .Lserve
  add RACEGATE_STREAM_NEXT + 8(%rcx), %rdi  # step
  mov %rdi, RACEGATE_STREAM_NEXT(%rcx)
  restore_flags_and_scratch
  ret

.Lserve:
  restore_flags_and_scratch
  pushfq
  .irp r, rax, rcx, rdx, r8, r9, r10, r11, rbp
  push %\r
  .endr
  mov %rsp, %rbp
  cld
  save_vector_state
  lea 8(%rbp), %rdx                    # The SavedState.
  call __racegate_asm_serve
  restore_vector_state
  mov %rbp, %rsp
  .irp r, rbp, r11, r10, r9, r8, rdx, rcx, rax
  pop %\r
  .endr
  popfq
  ret
  .cfi_endproc
  .size __racegate_asm_access, . - __racegate_asm_access

// It remembers the sites and stacks that it reported lately, since saving the whole machine state
// on each trip would make a loop crawl.
  .globl __racegate_asm_unseen
  .type __racegate_asm_unseen, @function
__racegate_asm_unseen:
  .cfi_startproc
  // A hook has no unwind information, so a backtrace must end here.
  .cfi_undefined rip
  endbr64
  pushfq
  push %rax
  push %rcx
  push %rdi
  mov __racegate_stack_context@gottpoff(%rip), %rax
  mov %fs:(%rax), %rax
  mov RACEGATE_STACK_CONTEXT_TOP(%rax), %rax
  mov %rax, %rcx
  mov 32(%rsp), %rax                   # The site.
2:                                     # Hashes the calls, up to one whose stack has a number.
  imul multiplier(%rip), %rax
  rol $29, %rax
  cmpq $0, RACEGATE_FRAME_STACK(%rcx)
  jne 3f
  add RACEGATE_FRAME_RETURN_ADDRESS(%rcx), %rax
  mov RACEGATE_FRAME_CALLER(%rcx), %rcx
  test %rcx, %rcx
  jnz 2b
  jmp 4f
3:
  add RACEGATE_FRAME_STACK(%rcx), %rax
4:
  movzbl %al, %ecx
  lea recent_sites(%rip), %rdi
  cmp %rax, (%rdi,%rcx,8)
  je 1f
  mov %rax, (%rdi,%rcx,8)
  mov 32(%rsp), %rdi

  .irp r, rdx, rsi, r8, r9, r10, r11, rbp
  push %\r
  .endr
  mov %rsp, %rbp
  cld
  save_vector_state
  lea what(%rip), %rsi
  call __racegate_unseen_at@PLT
  restore_vector_state
  mov %rbp, %rsp
  .irp r, rbp, r11, r10, r9, r8, rsi, rdx
  pop %\r
  .endr
1:
  pop %rdi
  pop %rcx
  pop %rax
  popfq
  ret
  .cfi_endproc
  .size __racegate_asm_unseen, . - __racegate_asm_unseen

  .section .note.GNU-stack, "", @progbits
