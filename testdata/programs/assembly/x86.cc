// x86-64 assembly is seen if it touches only its operands, and is otherwise reported as unseen.

#include <cpuid.h>

#include "testdata/programs/assembly/boundary.h"

SCENARIO(memory_operand, "race") {
  TouchesUpTo(4, [](uint8_t* p) {
    asm("addl %1, %0" : "+m"(*reinterpret_cast<uint32_t*>(p)) : "ir"(3));  // RACE
  });
}

// RACY-REPORT: message
SCENARIO(locked_operations_order, "race") {
  Hands(
      [](uint64_t* flag) {
        asm volatile("lock; incq %0" : "+m"(*flag) : : "memory");
      },
      [](uint64_t* flag) {
        uint64_t value = 0;
        asm volatile("lock xaddq %0, %1" : "+r"(value), "+m"(flag[racy ? 1 : 0]) : : "memory");
      });
}

SCENARIO(spin_lock_in_one_statement, "race") {
  static int locks[2];
  static int counter;
  const auto count = [](int& lock) {
    for (int i = 0; i < 200; ++i) {
      asm volatile(
          "1: pause; cmpl $0, %0; jne 1b; movl $1, %%eax; xchgl %%eax, %0\n"
          "testl %%eax, %%eax; jnz 1b"
          : "+m"(lock)
          :
          : "eax", "cc", "memory");
      ++*Opaque(&counter);  // RACE
      __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
    }
  };
  RunThreads([&] { count(locks[0]); }, [&] { count(locks[racy ? 1 : 0]); });
}

SCENARIO(harmless_or_unseen, "unchecked") {
  unsigned registers[4];
  __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]);
  asm volatile("" : "+m,r"(registers[0]) : : "memory");
  asm volatile("rep; nop; rdtsc" : : : "rax", "rdx", "memory");
  if (racy) asm volatile("incb (%0)" : : "r"(bytes) : "memory");  // RACE
}

extern "C" uint64_t AddOne(uint8_t* p);
extern "C" uint64_t Twice(uint64_t value);

// RACY-REPORT: x86_kernels.S:11
SCENARIO(function_in_a_file, "unchecked") {
  REQUIRE(Twice(4) == 8);
  if (racy) REQUIRE(AddOne(bytes) == 3 && AddOne(bytes) == 3 && bytes[0] == 2);
}

__attribute__((naked)) void ClearNaked(uint8_t* /*p*/) { asm("movb $0, (%rdi); ret"); }

// RACY-REPORT: ClearNaked
SCENARIO(naked_function, "unchecked") {
  *Opaque(bytes) = 1;
  if (racy) ClearNaked(bytes);
}
