// An `isb` orders a load only after a branch on its value. These run both instrumented and as
// machine code.

// lint-flags: --target=aarch64-linux-gnu

#include "testdata/harness/scenario.h"

namespace {

// A race on an integer would be only a note in machine code.
float message;
int flag;
int other;

int Load(const int& variable) { return __atomic_load_n(&variable, __ATOMIC_RELAXED); }

#define BARRIER() asm volatile("isb" ::: "memory")

[[gnu::noinline]] void Receive() { Use(message); }

template <typename Consume>
void Hands(Consume faulty, Consume correct) {
  RunThreads(
      [] {
        message = 1;
        __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
        __atomic_store_n(&other, 1, __ATOMIC_RELAXED);
      },
      racy ? faulty : correct);
}

void BranchThenBarrier() {
  while (Load(flag) == 0) usleep(50);
  BARRIER();
  Receive();
}

// RACY-REPORT: Receive
SCENARIO(branch_with_no_barrier, "race") {
  Hands(
      +[] {
        while (Load(flag) == 0) usleep(50);
        Receive();
      },
      BranchThenBarrier);
}

// RACY-REPORT: Receive
SCENARIO(barrier_before_the_branch, "race") {
  Hands(
      +[] {
        for (int seen = 0; seen == 0; usleep(50)) {
          seen = Load(flag);
          BARRIER();
          if (seen != 0) Receive();
        }
      },
      BranchThenBarrier);
}

// RACY-REPORT: Receive
SCENARIO(branch_on_another_load, "race") {
  Hands(
      +[] {
        usleep(20'000);
        const int seen = Load(flag);
        while (Load(other) == 0) usleep(50);
        BARRIER();
        Receive();
        Use(seen);
      },
      BranchThenBarrier);
}

// RACY-REPORT: Receive
SCENARIO(branch_in_assembly, "race") {
  Hands(
      +[] {
        for (;;) {
          int seen = 0;
          asm volatile("ldxr %w0, [%1]\n clrex\n isb" : "=r"(seen) : "r"(&flag) : "memory");
          if (seen != 0) return Receive();
        }
      },
      +[] {
        asm volatile("1: ldr w9, [%0]\n and w9, w9, #3\n cmp w9, #1\n b.ne 1b\n isb"
                     :
                     : "r"(&flag)
                     : "x9", "cc", "memory");
        Receive();
      });
}

// RACY-REPORT: Receive
SCENARIO(branch_that_goes_nowhere, "race") {
  Hands(
      +[] {
        for (int seen = 0; seen == 0; usleep(50)) {
          asm volatile("isb" : : "r"(seen = Load(flag)) : "memory");
          if (seen != 0) Receive();
        }
      },
      +[] {
        for (int seen = 0; seen == 0; usleep(50)) {
          asm volatile("cbnz %w0, 1f\n1: isb" : : "r"(seen = Load(flag)) : "memory");
          if (seen != 0) Receive();
        }
      });
}

}  // namespace
