// Abseil, of any release.

#include <absl/base/call_once.h>
#include <absl/synchronization/barrier.h>
#include <absl/synchronization/blocking_counter.h>
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#include <racegate/annotations.h>

#include <new>

#include "testdata/programs/itt/threads.h"

namespace {

int value;

SCENARIO(contended_mutex, "race") {
  absl::Mutex mutexes[2];
  const auto count = [](absl::Mutex& mutex) {
    for (int i = 0; i < 1000; ++i) {
      if (i % 2 == 0 || !mutex.TryLock()) mutex.Lock();
      ++value;  // RACE
      mutex.Unlock();
    }
  };
  RunThreads([&] { count(mutexes[0]); }, [&] { count(mutexes[racy]); });
  REQUIRE(racy || value == 2000);
}

SCENARIO(write_under_a_reader_lock, "race") {
  absl::Mutex mutex;
  OneAfterTheOther(
      [&] {
        const absl::ReaderMutexLock lock(&mutex);
        Use(value);  // RACE
      },
      [&] {
        racy ? mutex.ReaderLock() : mutex.Lock();
        value = 1;  // RACE
        racy ? mutex.ReaderUnlock() : mutex.Unlock();
      });
}

SCENARIO(wait_orders_windows, "race") {
  absl::Mutex mutex;
  bool ready = false;
  const racegate::Launch launch("kernel");
  for (int index = 0; index < 2; ++index) {
    const racegate::Window window(launch, index);
    if (index == 0) *Opaque(&value) = 1;  // RACE
    index == 0 || racy ? mutex.Lock() : mutex.LockWhen(absl::Condition(&ready));
    ready = true;
    mutex.Unlock();
    if (index == 1) Use(*Opaque(&value));  // RACE
  }
}

// Each thread evaluates the other's condition as it unlocks.
SCENARIO(await_and_lock_when, "race") {
  absl::Mutex mutex;
  const auto is_odd = +[](int* number) { return *number % 2 == 1; };
  const auto is_even = +[](int* number) { return *number % 2 == 0; };
  RunThreads(
      [&] {
        const absl::MutexLock lock(&mutex);
        for (int i = 0; i < 100; ++i) {
          ++value;
          REQUIRE(mutex.AwaitWithTimeout(absl::Condition(is_even, &value), absl::Minutes(1)));
        }
        ++value;  // RACE
      },
      [&] {
        for (int i = 0; i < 100; ++i) {
          mutex.LockWhen(absl::Condition(is_odd, &value));
          ++value;
          mutex.Unlock();
        }
        if (racy) Use(value);  // RACE
      });
}

SCENARIO(condition_variable, "race") {
  absl::Mutex mutex;
  absl::CondVar changed;
  bool ready = false;
  Turn turn;
  RunThreads(
      [&] {
        const absl::ReaderMutexLock lock(&mutex);
        REQUIRE(changed.WaitWithTimeout(&mutex, absl::Milliseconds(1)));
        turn.Pass();
        while (!ready) changed.Wait(&mutex);
        Use(value);  // RACE
      },
      [&] {
        turn.Await(1);
        if (!racy) value = 1;
        mutex.Lock();
        ready = true;
        changed.Signal();
        mutex.Unlock();
        if (racy) value = 1;  // RACE
      });
}

SCENARIO(notification, "race") {
  absl::Notification done;
  RunThreads(
      [&] {
        if (racy) done.Notify();
        value = 1;  // RACE
        if (!racy) done.Notify();
      },
      [&] {
        done.WaitForNotification();
        Use(value);  // RACE
      },
      [&] {
        while (!done.HasBeenNotified()) usleep(50);
        if (!racy) Use(value);
      });
}

SCENARIO(counter_and_barrier, "race") {
  int cells[2] = {};
  absl::Barrier barrier(2);
  absl::BlockingCounter counter(2);
  const auto work = [&](int self) {
    cells[self] = 1;
    barrier.Block();
    Use(cells[1 - self]);  // RACE
    if (self == 0 || !racy) counter.DecrementCount();
    if (self == 0 && racy) counter.DecrementCount();
  };
  RunThreads([&] { work(0); }, [&] { work(1); },
             [&] {
               counter.Wait();
               cells[0] = 2;  // RACE
             });
}

// The last thread to leave deletes it.
SCENARIO(barrier_on_the_heap, "race") {
  for (int round = 0; round < 20; ++round) {
    int cells[3] = {};
    auto* barrier = new absl::Barrier(3);
    const auto work = [&](int self) {
      if (!racy) cells[self] = 1;
      if (barrier->Block()) delete barrier;
      if (racy) cells[self] = 1;   // RACE
      Use(cells[(self + 1) % 3]);  // RACE
    };
    RunThreads([&] { work(0); }, [&] { work(1); }, [&] { work(2); });
  }
}

SCENARIO(released_early, "race") {
  absl::Mutex mutex;
  const auto count = [&] {
    absl::ReleasableMutexLock lock(&mutex);
    if (!racy) ++value;
    lock.Release();
    if (racy) ++value;  // RACE
  };
  OneAfterTheOther(count, count);
}

SCENARIO(call_once, "race") {
  absl::once_flag once;
  Turn turn;
  const auto initialize = [&] {
    turn.Pass();
    usleep(5000);
    value = 1;  // RACE
  };
  RunThreads([&] { absl::call_once(once, initialize); },
             [&] {
               turn.Await(1);
               if (!racy) absl::call_once(once, initialize);
               Use(value);  // RACE
             });
}

// The corrected twin's second pair of mutexes is new, at the same addresses.
SCENARIO(lock_order, "lock-order") {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  absl::Mutex a;
  absl::Mutex b;
  const auto nest = [](absl::Mutex& outer, absl::Mutex& inner) {
    const absl::MutexLock first(&outer);
    const absl::MutexLock second(&inner);  // RACE
  };
  OneAfterTheOther(
      [&] {
        nest(a, b);
        if (!racy) a.~Mutex(), new (&a) absl::Mutex;
      },
      [&] { nest(b, a); });
}

}  // namespace
