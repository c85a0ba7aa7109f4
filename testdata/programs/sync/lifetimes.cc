// Synchronization and memory at the moment that they begin or end.

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "testdata/programs/sync/handover.h"

// The reader is already spinning, so it sees each flag in the instant of its first release.
SCENARIO(fence_after_a_first_release, "race") {
  constexpr int kRounds = 300;
  struct alignas(64) Message {
    std::atomic<bool> ready;
    int data;
  };
  static Message messages[kRounds];
  RunThreads(
      [] {
        for (Message& message : messages) {
          usleep(20);
          message.data = 1;  // RACE
          message.ready.store(true, std::memory_order_release);
        }
      },
      [] {
        for (const Message& message : messages) {
          while (!message.ready.load(std::memory_order_relaxed)) {
          }
          if (!racy) std::atomic_thread_fence(std::memory_order_acquire);
          Use(message.data);  // RACE
        }
      });
}

SCENARIO(barrier_freed_by_the_first_to_leave, "race") {
  for (int round = 0; round < 50; ++round) {
    int cells[2];
    auto* barrier = new pthread_barrier_t;
    pthread_barrier_init(barrier, nullptr, 2);
    const auto work = [&](int own) {
      cells[own] = 1;                 // RACE
      if (racy) Use(cells[1 - own]);  // RACE
      const bool last = pthread_barrier_wait(barrier) != 0;
      if (last) pthread_barrier_destroy(barrier), delete barrier;
      Use(cells[1 - own]);
    };
    RunThreads([&] { work(0); }, [&] { work(1); });
  }
}

SCENARIO(signal_to_a_thread_that_has_not_started, "race") {
  static int result;
  signal(SIGUSR1, [](int) {});
  for (int round = 0; round < 50; ++round) {
    const auto work = [](void*) -> void* { return result = 1, nullptr; };  // RACE
    pthread_t thread;
    pthread_create(&thread, nullptr, work, nullptr);
    pthread_kill(thread, SIGUSR1);
    usleep(500);
    if (racy) Use(result);  // RACE
    pthread_join(thread, nullptr);
    Use(result);
  }
}

// RACY-REPORT: data race
SCENARIO(block_that_is_resized_in_place, "race") {
  char* const block = static_cast<char*>(calloc(64, 1));
  Turn turn;
  RunThreads([&] { turn.Await(1), Use(realloc(block, 60)), turn.Pass(); },
             [&] {
               if (racy) Use(*block);  // RACE
               turn.Pass(), turn.Await(2);
             });
}

// RACY-REPORT: data race
SCENARIO(mapping_that_is_replaced, "race") {
  const auto map = [](void* at) {
    return mmap(at, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  char* const page = static_cast<char*>(map(nullptr));
  Turn turn;
  RunThreads([&] { turn.Await(1), munmap(page, 4096), map(page), turn.Pass(); },
             [&] {
               if (racy) Use(*page);  // RACE
               turn.Pass(), turn.Await(2);
             });
}

SCENARIO(more_locks_held_than_are_checked, "unchecked") {
  // RACY-REPORT: more than 4,096 locks
  static pthread_mutex_t locks[4100];
  const int count = racy ? 4100 : 300;
  for (int i = 0; i < count; ++i) pthread_mutex_lock(&locks[i]);
  for (int i = count; i-- > 0;) pthread_mutex_unlock(&locks[i]);
}

// A fence is a flush, after which the next free hands earlier blocks back to the allocator.
static void HandBack() {
  std::atomic_thread_fence(std::memory_order_acquire);
  free(Opaque(static_cast<char*>(malloc(5000))));
}

// The reader does not synchronize, so its access is still pending when libc reuses the bytes.
template <typename Between>
static void ReuseByLibc(size_t size, Between between) {
  char* const block = static_cast<char*>(calloc(size, 1));
  char* const text = static_cast<char*>(memset(calloc(size, 1), 'x', size - 1));
  auto* const copy = reinterpret_cast<char* (*)(const char*)>(dlsym(RTLD_DEFAULT, "strdup"));
  Turn turn;
  RunThreads(
      [&] {
        if (racy) Use(*Opaque(block));
        turn.Pass(), turn.Await(2);
      },
      [&] {
        turn.Await(1);
        free(block);
        HandBack();
        between();
        for (int i = 0; i < 20; ++i) REQUIRE(copy(text) != nullptr);
        turn.Pass();
      });
}

// RACY-REPORT: free
SCENARIO(small_block_that_libc_reuses, "race") {
  ReuseByLibc(40, [] {});
}

// RACY-REPORT: free
SCENARIO(large_block_that_libc_reuses, "race") {
  ReuseByLibc(1000, [] {});
}

// RACY-REPORT: data race
SCENARIO(block_that_libc_reuses_after_another_life, "race") {
  auto* const release = reinterpret_cast<void (*)(void*)>(dlsym(RTLD_DEFAULT, "free"));
  ReuseByLibc(40, [release] { release(malloc(40)), HandBack(); });
}
