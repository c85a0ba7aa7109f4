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

// The flag is set only once the statement has begun, and each way out of it joins another path.
[[gnu::noinline]] void AwaitIf(bool wanted, uint64_t* flag, uint64_t* begun) {
  if (wanted) {
    asm goto("lock incq %1; 1: cmpq $0, %0; je 1b; lock decq %0; jz %l[done]"
             :
             : "m"(*flag), "m"(*begun)
             : "cc", "memory"
             : done);
  }
  Opaque(flag);
done:
  Opaque(begun);
}

SCENARIO(locked_operation_that_branches, "race") {
  static uint64_t flag;
  static uint64_t begun;
  static int message;
  RunThreads(
      [] {
        while (__atomic_load_n(&begun, __ATOMIC_RELAXED) == 0) {
        }
        *Opaque(&message) = 1;  // RACE
        __atomic_store_n(&flag, 1, racy ? __ATOMIC_RELAXED : __ATOMIC_RELEASE);
      },
      [] {
        bool wanted = true;
        AwaitIf(*Opaque(&wanted), &flag, &begun);
        Use(*Opaque(&message));  // RACE
      });
}

SCENARIO(operand_that_may_be_skipped, "unchecked") {
  *Opaque(bytes) = 1;
  if (racy) asm volatile("clc; jnc 1f; incb %0; 1:" : "+m"(bytes[0]) : : "cc");  // RACE
}

__attribute__((naked)) void LockNaked(pthread_mutex_t* /*mutex*/) {
  asm("jmp pthread_mutex_lock@PLT");
}

SCENARIO(naked_function_that_locks, "race") {
  static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
  static volatile int counter;
  Turn turn;
  RunThreads(
      [&] {
        pthread_mutex_lock(&mutexes[0]);
        counter = 1;  // RACE
        pthread_mutex_unlock(&mutexes[0]);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        pthread_mutex_t* const mutex = &mutexes[racy ? 1 : 0];
        int rounds = 1;
        for (int i = *Opaque(&rounds); i > 0; --i) {
          LockNaked(mutex);
          counter = 2;  // RACE
        }
        Use(counter);
        pthread_mutex_unlock(mutex);
      });
}

// The name would be defined twice if the loop were copied.
SCENARIO(loop_with_a_named_label, "race") {
  TouchesUpTo(100, [](uint8_t* p) __attribute__((noinline)) {
    int count = 100;
#pragma nounroll
    for (int i = 0, end = *Opaque(&count); i < end; ++i) {
      asm volatile("only_once: nop");
      p[i] = i;  // RACE
    }
  });
}

SCENARIO(harmless_or_unseen, "unchecked") {
  unsigned registers[4];
  __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]);
  asm volatile("" : "+m,r"(registers[0]) : : "memory");
  asm volatile("rep; nop; rdtsc" : : : "rax", "rdx", "memory");
  if (racy) asm volatile("incb (%0)" : : "r"(bytes) : "memory");  // RACE
}

// RACY-REPORT: message
SCENARIO(store_fence_and_load_fence, "race") {
  Hands(
      [](uint64_t* flag) {
        asm volatile("sfence" : : : "memory");
        __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
      },
      [](uint64_t* flag) {
        Use(__atomic_load_n(flag, __ATOMIC_RELAXED));
        if (!racy) asm volatile("lfence" : : : "memory");
      });
}

// RACY-REPORT: slot
SCENARIO(a_store_fence_orders_no_read, "race") {
  HandsBack([] {
    asm volatile("sfence" : : : "memory");
    racy ? __builtin_ia32_sfence() : __builtin_ia32_mfence();
  });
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
