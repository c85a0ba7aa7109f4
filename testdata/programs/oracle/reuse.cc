// Memory that is reused while a thread still has accesses to it pending, or in its filter.

#include <malloc.h>

#include <csignal>
#include <cstdint>

#include "testdata/programs/sync/handover.h"

namespace {

// Too large for a thread's cache of blocks, so that it goes to whichever thread asks next.
constexpr size_t kLarge = 2000;

void ShareOneArena() { REQUIRE(mallopt(M_ARENA_MAX, 1) == 1); }

__attribute__((noinline)) void Set(long* word) {
  *word = 1;  // RACE: block_that_comes_back_to_the_thread_that_freed_it
}

// After this, Set is a hot statement, and the thread's epoch is a long one.
void WarmUp() {
  static long words[1009];
  for (unsigned i = 0; i < 1009; ++i) Set(Opaque(&words[i * i * i % 1009]));
}

// Only a block that is reused can show the fault.
template <typename Allocate>
void RaceWithFreeThenAllocate(bool freer_ends, const Allocate& allocate) {
  ShareOneArena();
  Turn turn;
  long* block = Opaque(static_cast<long*>(malloc(kLarge)));
  const auto address = reinterpret_cast<uintptr_t>(block);
  int written = 0;
  pid_t freer_id = 0;
  auto free_it = [&] {
    turn.Await(1);
    if (!racy) Use(__atomic_load_n(&written, __ATOMIC_ACQUIRE));
    free(block);
    __atomic_store_n(&freer_id, gettid(), __ATOMIC_RELAXED);
    turn.Pass();
    if (!freer_ends) turn.Await(3);
  };
  const pthread_t freer = StartScenarioThread(free_it);
  block[100] = 1;
  if (!racy) __atomic_store_n(&written, 1, __ATOMIC_RELEASE);
  turn.Pass();
  turn.Await(2);
  while (freer_ends && tgkill(getpid(), __atomic_load_n(&freer_id, __ATOMIC_RELAXED), 0) == 0)
    usleep(50);
  void* again = Opaque(allocate());
  REQUIRE(reinterpret_cast<uintptr_t>(again) == address);
  turn.Pass();
  pthread_join(freer, nullptr);
}

// The write is still pending when the next thread starts, on the same stack.
void RaceOnStack(bool joiner_creates) {
  static long* shared;
  Turn turn;
  const auto reuse_stack = [&] {
    RunThreads([] {});
    turn.Pass();
  };
  RunThreads(
      [&] {
        turn.Await(2);
        RunThreads([&] {
          long local[2] = {};
          __atomic_store_n(&shared, local, __ATOMIC_RELEASE);
          turn.Pass();
          turn.Await(4);
          Use(Opaque(local)[0]);  // RACE: stack_reused_after_a_join, stack_reused_with_no_edge
          if (!racy) Use(__atomic_load_n(&shared, __ATOMIC_ACQUIRE));
        });
        turn.Pass();
        if (joiner_creates) reuse_stack();
      },
      [&] {
        turn.Pass();
        turn.Await(3);
        long* local = __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
        local[racy ? 0 : 1] = 1;  // RACE: stack_reused_after_a_join, stack_reused_with_no_edge
        if (!racy) __atomic_store_n(&shared, nullptr, __ATOMIC_RELEASE);
        turn.Pass();
        turn.Await(6);
      },
      [&] {
        turn.Pass();
        turn.Await(5);
        if (!joiner_creates) reuse_stack();
      });
}

}  // namespace

SCENARIO(block_that_comes_back_to_the_thread_that_freed_it, "race") {
  ShareOneArena();
  static long* handed;
  Turn turn;
  uintptr_t address = 0;
  RunThreads(
      [&] {
        turn.Await(1);
        WarmUp();
        auto* block = static_cast<long*>(malloc(kLarge));
        __atomic_store_n(&address, reinterpret_cast<uintptr_t>(block), __ATOMIC_RELAXED);
        Set(Opaque(block));
        free(block);
        turn.Pass();
        turn.Await(3);
        Set(__atomic_load_n(&handed, __ATOMIC_ACQUIRE));
        turn.Pass();
      },
      [&] {
        turn.Pass();
        turn.Await(2);
        long* block = Opaque(static_cast<long*>(malloc(kLarge)));
        REQUIRE(reinterpret_cast<uintptr_t>(block) == __atomic_load_n(&address, __ATOMIC_RELAXED));
        __atomic_store_n(&handed, block, __ATOMIC_RELEASE);
        turn.Pass();
        turn.Await(4);
        Use(block[racy ? 0 : 1]);  // RACE
      });
}

// RACY-REPORT: free
SCENARIO(write_to_a_block_that_the_writer_then_allocates, "race") {
  RaceWithFreeThenAllocate(/*freer_ends=*/false, [] { return malloc(kLarge); });
}

// The pass does not mark a call through a pointer, so this allocation is no write.
// RACY-REPORT: free
SCENARIO(write_to_a_block_that_the_last_thread_then_allocates, "race") {
  RaceWithFreeThenAllocate(/*freer_ends=*/true, [] {
    void* (*volatile unseen)(size_t) = malloc;
    return unseen(kLarge);
  });
}

SCENARIO(stack_reused_after_a_join, "race") { RaceOnStack(/*joiner_creates=*/true); }

SCENARIO(stack_reused_with_no_edge, "race") { RaceOnStack(/*joiner_creates=*/false); }
