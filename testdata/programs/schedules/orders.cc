// Faults that the usual schedule hides, and that another order, processor count or outcome shows.

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "testdata/harness/scenario.h"

// RACY-REPORT: --replay 1-
SCENARIO(write_that_a_lock_happens_to_order, "race") {
  static std::mutex mutex;
  static int tile_size;

  std::thread late([&] {
    mutex.lock();
    if (racy) mutex.unlock();
    tile_size = 8;  // RACE
    if (!racy) mutex.unlock();
  });
  mutex.lock();
  tile_size = 4;  // RACE
  mutex.unlock();
  late.join();
  Use(tile_size);
}

// RACY-REPORT: the program relies on timing
// RACY-REPORT: ends its sleep
SCENARIO(sleep_in_place_of_a_join, "failure") {
  static std::atomic<int> loaded;
  std::thread loader([] { loaded = 1; });
  racy ? static_cast<void>(sleep(5)) : loader.join();
  if (loaded != 1) std::abort();  // RACE
  if (racy) loader.join();
}

// RACY-REPORT: stops before an atomic store
// RACY-REPORT: status 3
SCENARIO(update_in_two_steps, "failure") {
  static std::atomic<int> total;
  const auto add = [&] { racy ? total = total + 1 : ++total; };
  RunThreads(add, add);
  if (total != 2) std::exit(3);
}

// RACY-REPORT: the program saw 7 processors
// CLEAN-REPORT: with 1 to 64 processors
SCENARIO(split_that_fails_for_seven, "race") {
  static int rows[64];
  const int workers = static_cast<int>(std::thread::hardware_concurrency());
  if (workers % 7 != 0 && workers > 2) return;
  const int share = racy && workers > 2 ? 1 : 2;
  const auto fill = [share](int worker) {
    rows[worker * share] = rows[worker * share + 1] = worker;  // RACE
  };
  RunThreads([&] { fill(0); }, [&] { fill(1); });
  Opaque(rows);
}

// RACY-REPORT: loads the older value 0
// RACY-REPORT: has already stored 1
SCENARIO(store_then_load, "failure") {
  static std::atomic<int> flags[2];
  static int seen[2];
  const auto look = [&](int me) {
    flags[me].store(1, std::memory_order_release);
    if (!racy) std::atomic_thread_fence(std::memory_order_seq_cst);
    seen[me] = flags[1 - me].load(std::memory_order_acquire);  // RACE
  };
  RunThreads([&] { look(0); }, [&] { look(1); });
  if (seen[0] + seen[1] == 0) std::abort();
}

// An older store orders what came before it, and no more.
SCENARIO(stale_acquire, "race") {
  static std::atomic<int> rows_done;
  static int rows[4];
  RunThreads(
      [] {
        for (int row = 0; row < 3; ++row) {
          rows[row] = 1;  // RACE
          rows_done.store(row + 1, std::memory_order_release);
        }
      },
      [&] {
        const int done = rows_done.load(std::memory_order_acquire);
        if (done > 0) Use(rows[racy && done == 1 ? done : done - 1]);  // RACE
      });
}

// RACY-REPORT: sees a weak compare-exchange fail with no cause
SCENARIO(weak_exchange_tried_once, "failure") {
  static std::atomic<int> owner;
  int expected = 0;
  while (!owner.compare_exchange_weak(expected, 1) && !racy) REQUIRE(expected == 0);
  if (owner != 1) std::abort();
}

// RACY-REPORT: is the one woken
// RACY-REPORT: waits on the condition variable
SCENARIO(one_notification_for_two_kinds_of_waiter, "deadlock") {
  static std::mutex mutex;
  static std::condition_variable changed;
  static int waiting, stage;
  const auto wait_for = [&](int wanted) {
    std::unique_lock lock(mutex);
    ++waiting;
    changed.wait(lock, [&] { return stage == wanted; });  // RACE
    ++stage;
    changed.notify_all();
  };
  const auto await_waiters = [](int count) {
    std::unique_lock lock(mutex);
    // NOLINTNEXTLINE(bugprone-infinite-loop): other threads count.
    while (waiting < count) lock.unlock(), std::this_thread::yield(), lock.lock();
    return lock;
  };
  std::thread first(wait_for, 1);
  await_waiters(1);
  std::thread second(wait_for, 2);
  {
    const auto lock = await_waiters(2);
    stage = 1;
    racy ? changed.notify_one() : changed.notify_all();
  }
  first.join();
  second.join();
}

// RACY-REPORT: and spins
SCENARIO(spin_on_a_count_that_was_passed, "deadlock") {
  static std::atomic<int> arrived;
  const auto meet = [&] {
    racy ? arrived = arrived + 1 : ++arrived;
    while (arrived != 2) {  // RACE
    }
  };
  RunThreads(meet, meet);
}

// Work between the loads, however long, is no spin.
SCENARIO(long_loop_that_polls_a_flag, "none") {
  // RUN-FLAGS: --explore=2
  static std::atomic<bool> cancelled;
  static long rounds;
  RunThreads([] {
    while (!cancelled && ++rounds < 400'000) {
    }
  });
  REQUIRE(rounds == 400'000);
}

// CLEAN-REPORT: tried 1 schedule; there is no other
SCENARIO(one_thread, "none") { usleep(1000); }

// CLEAN-REPORT: there is no other
SCENARIO(few_schedules, "none") {
  std::thread([] {}).join();
}

// As a prebuilt library waits: its yields are its only steps.
__attribute__((no_sanitize("thread"), noinline)) static void PollFor(const volatile int* flag) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (; *flag == 0; std::this_thread::yield())
    REQUIRE(std::chrono::steady_clock::now() < deadline);
}

SCENARIO(pollers_starve_no_thread, "none") {
  static std::atomic<int> progress;
  static int done;
  const auto poll = [] { PollFor(&done); };
  RunThreads(poll, poll, poll, poll, poll, [] {
    for (int i = 0; i < 8; ++i) ++progress;
    done = 1;
  });
}
