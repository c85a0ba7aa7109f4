// Atomics and barriers in assembly order what they order in hardware, and no more.

// lint-flags: --target=aarch64-linux-gnu

#include "testdata/programs/assembly/boundary.h"

// One statement, which has the flag's address as %0 and may use x8 to x13.
#define ON_FLAG(text) \
  asm volatile(text : : "r"(flag) : "x8", "x9", "x10", "x11", "x12", "x13", "cc", "memory")

void Release(uint64_t* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
void Acquire(uint64_t* flag) { Use(__atomic_load_n(flag, __ATOMIC_ACQUIRE)); }

// RACY-REPORT: message
SCENARIO(acquiring_load, "race") {
  Hands(Release, [](uint64_t* flag) {
    if (racy) ON_FLAG("ldxr x9, [%0]\n clrex");
    if (!racy) ON_FLAG("mov x9, %0\n ldar x9, [x9]");
  });
}

// RACY-REPORT: message
SCENARIO(releasing_store, "race") {
  Hands(
      [](uint64_t* flag) {
        if (racy) ON_FLAG("swpa x9, x10, [%0]");
        if (!racy) ON_FLAG("stlr x9, [%0]");
      },
      Acquire);
}

// RACY-REPORT: message
SCENARIO(barriers, "race") {
  Hands([](uint64_t* flag) { ON_FLAG("dmb ish\n stadd x9, [%0]"); },
        [](uint64_t* flag) {
          Use(__atomic_load_n(flag, __ATOMIC_RELAXED));
          if (racy) ON_FLAG("dmb ishst");
          if (!racy) ON_FLAG("dmb ishld");
        });
}

// RACY-REPORT: message
SCENARIO(a_store_barrier_publishes_writes, "race") {
  Hands(
      [](uint64_t* flag) {
        if (racy) ON_FLAG("dmb ishld\n stadd x9, [%0]");
        if (!racy) ON_FLAG("dmb ishst\n stadd x9, [%0]");
      },
      Acquire);
}

// RACY-REPORT: slot
SCENARIO(a_store_barrier_orders_no_read, "race") {
  HandsBack([] {
    if (racy) asm volatile("dmb ishst" : : : "memory");
    if (!racy) asm volatile("dmb ish" : : : "memory");
  });
}

// RACY-REPORT: slot
SCENARIO(nor_does_its_intrinsic, "race") {
  HandsBack([] { racy ? __builtin_arm_dsb(14) : __builtin_arm_dsb(15); });
}

// RACY-REPORT: message
SCENARIO(an_update_with_no_result_does_not_acquire, "race") {
  Hands(Release, [](uint64_t* flag) {
    if (racy) ON_FLAG("swpal xzr, xzr, [%0]\n ldadda xzr, xzr, [%0]\n casa xzr, xzr, [%0]");
    if (!racy) ON_FLAG("swpa xzr, x9, [%0]");
  });
}

// RACY-REPORT: message
SCENARIO(a_load_barrier_needs_a_result, "race") {
  Hands(Release, [](uint64_t* flag) {
    if (racy) ON_FLAG("stadd xzr, [%0]\n cas xzr, xzr, [%0]\n dmb ishld");
    if (!racy) ON_FLAG("ldadd xzr, x9, [%0]\n dmb ishld");
  });
}

// RACY-REPORT: message
SCENARIO(a_full_barrier_needs_none, "race") {
  Hands(Release, [](uint64_t* flag) {
    if (racy) ON_FLAG("stadd xzr, [%0]\n dmb nsh");
    if (!racy) ON_FLAG("stadd xzr, [%0]\n dmb ish");
  });
}

// RACY-REPORT: message
SCENARIO(a_swap_with_no_result_may_fail, "race") {
  Hands(
      [](uint64_t* flag) {
        __atomic_store_n(flag, racy ? 1 << 8 : 1 << 16, __ATOMIC_RELAXED);
        ON_FLAG("caslh wzr, w9, [%0]");
      },
      Acquire);
}

// RACY-REPORT: message
SCENARIO(a_failed_swap_releases_nothing, "race") {
  Hands(
      [](uint64_t* flag) {
        if (racy) ON_FLAG("mov x8, #0\n mov x9, #7\n caspl x8, x9, x10, x11, [%0]");
        if (!racy) ON_FLAG("mov x8, #0\n mov x9, #0\n caspl x8, x9, x10, x11, [%0]");
      },
      Acquire);
}

// RACY-REPORT: message
SCENARIO(a_sequence_that_is_left_releases_nothing, "race") {
  Hands(
      [](uint64_t* flag) {
        flag[1] = racy;
        ON_FLAG(
            "ldr x11, [%0, #8]\n"
            "1: ldxr x9, [%0]\n cmp x9, x11\n b.ne 2f\n stlxr w10, x9, [%0]\n cbnz w10, 1b\n 2:");
      },
      Acquire);
}

SCENARIO(spin_lock, "race") {
  static uint64_t flag[1];
  static int counter;
  const auto count = [] {
    for (int i = 0; i < 200; ++i) {
      if (racy) ON_FLAG("1: ldxr x9, [%0]\n cbnz x9, 1b\n stxr w9, %0, [%0]\n cbnz w9, 1b");
      if (!racy) ON_FLAG("1: ldaxr x9, [%0]\n cbnz x9, 1b\n stxr w9, %0, [%0]\n cbnz w9, 1b");
      ++*Opaque(&counter);  // RACE
      ON_FLAG("stlr xzr, [%0]");
    }
  };
  RunThreads(count, count);
  REQUIRE(counter == 400);
}

SCENARIO(atomic_against_plain, "race") {
  TouchesUpTo(2, [](uint8_t* flag) {
    ON_FLAG("ldaddh w9, w10, [%0]");  // RACE
  });
}

// RACY-REPORT: exclusive accesses that cannot be followed
SCENARIO(access_inside_a_sequence, "unchecked") {
  static uint64_t flag[2];
  if (racy) ON_FLAG("1: ldxr x9, [%0]\n ldr x9, [%0, #8]\n stxr w10, x9, [%0]\n cbnz w10, 1b");
  if (!racy) ON_FLAG("ldr x11, [%0, #8]\n 1: ldxr x9, [%0]\n stxr w10, x11, [%0]\n cbnz w10, 1b");
}
