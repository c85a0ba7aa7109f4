// oneTBB's mutexes: their edges, and their place in the lock graph.

#include <oneapi/tbb/mutex.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/queuing_mutex.h>
#include <oneapi/tbb/queuing_rw_mutex.h>
#include <oneapi/tbb/rw_mutex.h>
#include <oneapi/tbb/spin_mutex.h>
#include <oneapi/tbb/spin_rw_mutex.h>

#include <mutex>
#include <new>
#include <shared_mutex>

#include "testdata/programs/tbb/arena.h"

namespace {

// The racy twin takes the wrong mutex, and only after the other task is done.
template <typename Mutex>
void CountUnderLock() {
  Mutex mutexes[2];
  int count = 0;
  Meeting meeting;
  Turn turn;
  const auto add = [&](int which) {
    meeting.Join();
    if (racy) turn.Await(which);
    for (int i = 0; i < 100; ++i) {
      typename Mutex::scoped_lock lock;
      Mutex& mutex = mutexes[racy ? which : 0];
      if (i % 2 == 0 || !lock.try_acquire(mutex)) lock.acquire(mutex);
      ++count;  // RACE: spin, adaptive, queuing, speculative
    }
    turn.Pass();
  };
  tbb::parallel_invoke([&] { add(0); }, [&] { add(1); });
  REQUIRE(count == 200);
}

TBB_SCENARIO(spin, "race") { CountUnderLock<tbb::spin_mutex>(); }
TBB_SCENARIO(adaptive, "race") { CountUnderLock<tbb::mutex>(); }
TBB_SCENARIO(queuing, "race") { CountUnderLock<tbb::queuing_mutex>(); }
TBB_SCENARIO(speculative, "race") { CountUnderLock<tbb::speculative_spin_mutex>(); }

// The racy twin writes under a reader's lock, and only after the other task is done.
template <typename Mutex>
void UpgradeToCount() {
  Mutex mutex;
  int count = 0;
  Meeting meeting;
  Turn turn;
  const auto add = [&](int which) {
    meeting.Join();
    if (racy) turn.Await(which);
    for (int i = 0; i < 100; ++i) {
      typename Mutex::scoped_lock lock(mutex, /*write=*/!racy && i % 3 == 0);
      Use(count);
      if (!racy) lock.upgrade_to_writer();
      ++count;  // RACE: spin_rw, adaptive_rw, queuing_rw, speculative_rw
      if (!racy && i % 2 == 0) lock.downgrade_to_reader();
      Use(count);
    }
    turn.Pass();
  };
  tbb::parallel_invoke([&] { add(0); }, [&] { add(1); });
  REQUIRE(count == 200);
}

TBB_SCENARIO(spin_rw, "race") { UpgradeToCount<tbb::spin_rw_mutex>(); }
TBB_SCENARIO(adaptive_rw, "race") { UpgradeToCount<tbb::rw_mutex>(); }
TBB_SCENARIO(queuing_rw, "race") { UpgradeToCount<tbb::queuing_rw_mutex>(); }
TBB_SCENARIO(speculative_rw, "race") { UpgradeToCount<tbb::speculative_spin_rw_mutex>(); }

template <typename Mutex>
void Nest(Mutex& outer, Mutex& inner, bool may_give_up = false) {
  const typename Mutex::scoped_lock first(outer);
  typename Mutex::scoped_lock second;
  may_give_up
      ? Use(second.try_acquire(inner))
      : second.acquire(inner);  // RACE: spin_order, adaptive_order, queuing_order, queuing_rw_order
}

template <typename Mutex>
void InvertOrder() {
  Mutex a;
  Mutex b;
  Turn turn;
  RunThreads(
      [&] {
        Nest(a, b);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        Nest(b, a, !racy);
      });
}

SCENARIO(spin_order, "lock-order") { InvertOrder<tbb::spin_mutex>(); }
SCENARIO(adaptive_order, "lock-order") { InvertOrder<tbb::mutex>(); }
SCENARIO(queuing_order, "lock-order") { InvertOrder<tbb::queuing_mutex>(); }
SCENARIO(queuing_rw_order, "lock-order") { InvertOrder<tbb::queuing_rw_mutex>(); }

SCENARIO(order_through_standard_guards, "lock-order") {
  tbb::spin_rw_mutex table;
  std::mutex log;
  Turn turn;
  RunThreads(
      [&] {
        const std::shared_lock first(table);
        const std::lock_guard second(log);  // RACE
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        const std::lock_guard first(log);
        if (racy) const std::lock_guard second(table);  // RACE
        if (!racy) const std::shared_lock second(table);
      });
}

// The end of an algorithm rules out a deadlock between its tasks and what follows.
TBB_SCENARIO(order_across_a_join, "lock-order") {
  std::mutex a;
  std::mutex b;
  const auto nest = [](std::mutex& outer, std::mutex& inner) {
    const std::lock_guard first(outer);
    const std::lock_guard second(inner);  // RACE
  };
  Meeting meeting;
  Turn turn;
  const auto task = [&](int which) {
    meeting.Join();
    turn.Await(which);
    racy&& which == 1 ? nest(b, a) : nest(a, b);
    turn.Pass();
  };
  tbb::parallel_invoke([&] { task(0); }, [&] { task(1); });
  nest(b, a);
}

SCENARIO(mutex_made_again, "none") {
  tbb::spin_mutex a;
  tbb::spin_mutex b;
  Turn turn;
  RunThreads(
      [&] {
        Nest(a, b);
        new (&a) tbb::spin_mutex;
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        Nest(b, a);
      });
}

SCENARIO(real_deadlock, "deadlock") {
  tbb::mutex a;
  tbb::queuing_rw_mutex b;
  Turn turn;
  RunThreads(
      [&] {
        const tbb::mutex::scoped_lock first(a);
        turn.Pass();
        turn.Await(2);
        const tbb::queuing_rw_mutex::scoped_lock second(b);  // RACE
      },
      [&] {
        const tbb::queuing_rw_mutex::scoped_lock first(b);
        turn.Pass();
        turn.Await(2);
        if (racy) const tbb::mutex::scoped_lock second(a);  // RACE
      });
}

}  // namespace
