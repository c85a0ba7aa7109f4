// What a compiler makes of C++, checked as machine code.

#include <arm_neon.h>
#include <signal.h>

#include "testdata/harness/scenario.h"

namespace {

float rows[16];

[[gnu::noipa]] void Store(float* out) {
  vst1q_f32(out, vdupq_n_f32(1));  // RACE: callers, exception, stack_variable
}

[[gnu::noipa]] void Inner(float* out) {
  Store(out);
  Use(0);
}

[[gnu::noipa]] void Outer(float* out) {
  Inner(out);
  Use(0);
}

// RACY-REPORT: Inner(float*)
// RACY-REPORT: Outer(float*)
// RACY-REPORT: 4 bytes in common
SCENARIO(callers, "race") {
  RunThreads([] { Outer(rows); }, [] { Outer(rows + (racy ? 3 : 4)); });
}

[[gnu::noipa]] void Thrower() { throw 1; }

// RACY-NOT: Thrower
SCENARIO(exception, "race") {
  const auto work = [](float* out) {
    try {
      Thrower();
    } catch (int) {
      Store(out);
    }
  };
  RunThreads([&] { work(rows); }, [&] { work(rows + (racy ? 3 : 4)); });
}

SCENARIO(stack_variable, "race") {
  float own[8] = {};
  Turn turn;
  auto other = [&] {
    Store(own);
    turn.Pass();
  };
  const pthread_t thread = StartScenarioThread(other);
  turn.Await(1);
  if (!racy) pthread_join(thread, nullptr);
  *static_cast<volatile float*>(&own[1]) = 2;  // RACE
  if (racy) pthread_join(thread, nullptr);
}

SCENARIO(library_call, "race") {
  static char text[64];
  static volatile size_t size = racy ? 33 : 32;
  static auto* volatile fill = memset;
  RunThreads(
      [] {
        memset(text, 1, size);  // RACE
        Use(0);
      },
      [] {
        fill(text + 32, 2, 32);  // RACE
        Use(0);
      });
}

SCENARIO(freed_block, "race") {
  static float* block = static_cast<float*>(malloc(16));
  Turn turn;
  RunThreads(
      [&] {
        *static_cast<volatile float*>(block) = 1;  // RACE
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        if (racy) free(block);  // RACE
        Use(0);
      });
}

float message;
int flag;

// Only the racy twin is relaxed. `attribute` picks the instructions.
#define HAND_OVER(name, attribute)                                                                 \
  [[gnu::noipa, attribute]] void name##Send() {                                                    \
    message = 1;                                                                                   \
    racy ? __atomic_fetch_add(&flag, 1, __ATOMIC_RELAXED)                                          \
         : __atomic_fetch_add(&flag, 1, __ATOMIC_RELEASE);                                         \
  }                                                                                                \
  [[gnu::noipa, attribute]] void name##Receive() {                                                 \
    for (int one = 1;                                                                              \
         !__atomic_compare_exchange_n(&flag, &one, 2, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);) \
      one = 1;                                                                                     \
    Use(message);                                                                                  \
  }

HAND_OVER(Outline, gnu::target("outline-atomics"))
HAND_OVER(Lse, gnu::target("+lse"))
HAND_OVER(Exclusive, gnu::target("no-outline-atomics"))

// RACY-REPORT: OutlineSend
SCENARIO(outline_atomics, "race") { RunThreads(OutlineSend, OutlineReceive); }

// RACY-REPORT: LseSend
SCENARIO(lse_atomics, "race") { RunThreads(LseSend, LseReceive); }

// RACY-REPORT: ExclusiveSend
SCENARIO(exclusives, "race") { RunThreads(ExclusiveSend, ExclusiveReceive); }

SCENARIO(fences, "race") {
  RunThreads(
      [] {
        message = 1;  // RACE
        if (!racy) __atomic_thread_fence(__ATOMIC_RELEASE);
        __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
      },
      [] {
        while (__atomic_load_n(&flag, __ATOMIC_RELAXED) == 0) usleep(50);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        Use(message);  // RACE
      });
}

// RACY-NOTE: perhaps-atomic
SCENARIO(relaxed_atomics, "note") {
  RunThreads([] { __atomic_store_n(&flag, 1, __ATOMIC_RELAXED); },
             [] {
               if (racy) Use(__atomic_load_n(&flag, __ATOMIC_RELAXED));
             });
}

[[gnu::noipa]] void StoreAt(int* row, long index) {
  row[index] = 1;  // RACE
}

// GCC never gives an atomic an index register.
SCENARIO(indexed_integer, "race") {
  static int row[2];
  RunThreads([] { StoreAt(row, 0); }, [] { StoreAt(row, racy ? 0 : 1); });
}

uint32_t lanes[4];

[[gnu::noipa]] void StoreLane(uint32_t* out) {
  vst1q_lane_u32(out, vld1q_u32(lanes), 2);  // RACE
}

// The compiler moves the lane through a general register, as it would a relaxed atomic.
SCENARIO(lane_in_a_general_register, "race") {
  static uint32_t row[2];
  RunThreads([] { StoreLane(row); }, [] { StoreLane(row + (racy ? 0 : 1)); });
}

SCENARIO(integers_of_two_sizes, "race") {
  static uint64_t words[2];
  volatile uint64_t* whole = Opaque(words);
  volatile uint32_t* half = Opaque(reinterpret_cast<uint32_t*>(words) + (racy ? 1 : 2));
  RunThreads([=] { *whole = 1; },  // RACE
             [=] { *half = 2; });  // RACE
}

// RUN-FLAGS: --explore 12
// RACY-REPORT: stops before an atomic
SCENARIO(explored, "failure") {
  const auto add = [] {
    if (racy) {
      __atomic_store_n(&flag, __atomic_load_n(&flag, __ATOMIC_ACQUIRE) + 1, __ATOMIC_RELEASE);
    } else {
      __atomic_fetch_add(&flag, 1, __ATOMIC_ACQ_REL);
    }
  };
  RunThreads(add, add, add);
  if (flag != 3) abort();
}

// The unwinder must find the instruction in its function, not in a stub.
SCENARIO(exception_from_a_fault, "none") {
  struct sigaction action = {};
  action.sa_handler = [](int) { throw 7; };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  int caught = 0;
  try {
    Outer(Opaque(reinterpret_cast<float*>(4096)));
  } catch (int value) {
    caught = value;
  }
  REQUIRE(caught == 7);
}

}  // namespace
