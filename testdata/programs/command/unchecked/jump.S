// A tail call from assembly.

  .text
  .globl Jump
  .type Jump, %function
Jump:
#ifdef __aarch64__
  cbnz x0, 1f
  ret
1:
  b Fill
#else
  test %rdi, %rdi
  jnz Fill@PLT
  ret
#endif
  .size Jump, . - Jump

  .section .note.GNU-stack, "", %progbits
