// The standard library's synchronization, part of which is inside its prebuilt binary.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <future>
#include <iostream>
#include <locale>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <utility>
#if __cplusplus >= 202002L
#include <barrier>
#include <latch>
#include <semaphore>
#endif

#include "testdata/programs/sync/handover.h"

namespace {

constexpr std::chrono::seconds kMinute(60);

// Its destructor follows every other owner's use of it.
struct LastWord {
  ~LastWord() { Consume(); }
};

std::exception_ptr NewException() {
  try {
    throw LastWord();
  } catch (...) {
    return std::current_exception();
  }
}

template <typename Drop, typename DropLast>
void DropInTurn(Drop drop, DropLast drop_last) {
  InTurn([&] { racy ? (drop(), Produce()) : (Produce(), drop()); }, drop_last);
}

template <typename Handler>
void Catch(std::exception_ptr& exception, Handler handler) {
  try {
    std::rethrow_exception(std::exchange(exception, nullptr));
  } catch (const LastWord&) {
    handler();
  }
}

}  // namespace

// RACY-REPORT: Produce
SCENARIO(shared_pointer, "race") {
  auto first = std::make_shared<LastWord>();
  auto second = first;
  DropInTurn([&] { first.reset(); }, [&] { second.reset(); });
}

SCENARIO(weak_pointer_dropped_elsewhere, "none") {
  auto owner = std::make_shared<int>();
  std::weak_ptr<int> watcher = owner;
  InTurn([&] { Use(watcher.expired()), watcher.reset(); }, [&] { owner.reset(); });
}

SCENARIO(weak_pointer_outlives_its_object, "none") {
  auto owner = std::make_shared<int>();
  std::weak_ptr<int> watcher = owner;
  InTurn([&] { *Opaque(owner.get()) = 1, owner.reset(); }, [&] { watcher.reset(); });
}

#ifdef __cpp_lib_atomic_shared_ptr
// RACY-REPORT: Produce
SCENARIO(atomic_shared_pointer, "race") {
  std::atomic<std::shared_ptr<int>> shared;
  InTurn([&] { Use(shared.load() == nullptr); }, [&] { shared.store(nullptr); });
  HandOver([&] { shared.store(std::make_shared<int>()); }, [&] { Use(*shared.load()); });
}
#endif

// RACY-REPORT: Produce
SCENARIO(exception_pointer, "race") {
  std::exception_ptr first = NewException();
  std::exception_ptr second = first;
  DropInTurn([&] { first = nullptr; }, [&] { second = nullptr; });
}

// RACY-REPORT: Produce
SCENARIO(handler_ends_first, "race") {
  std::exception_ptr first = NewException();
  std::exception_ptr second = first;
  InTurn([&] { Catch(first, [] { racy ? void() : Produce(); }), racy ? Produce() : void(); },
         [&] { second = nullptr; });
}

// RACY-REPORT: Produce
SCENARIO(handler_ends_last, "race") {
  std::exception_ptr first = NewException();
  std::exception_ptr second = first;
  Turn turn;
  RunThreads(
      [&] {
        turn.Await(1);
        if (!racy) Produce();
        first = nullptr;
        if (racy) Produce();
        turn.Pass();
      },
      [&] { Catch(second, [&] { turn.Pass(), turn.Await(2); }); });
}

// RACY-REPORT: Produce
SCENARIO(promise, "race") {
  std::promise<int> promise;
  std::future<int> future = promise.get_future();
  HandOver([&] { std::promise<int>(std::move(promise)).set_value(1); }, [&] { Use(future.get()); });
}

// RACY-REPORT: Produce
SCENARIO(promise_of_nothing, "race") {
  std::promise<void> promise;
  const std::shared_future<void> future = promise.get_future();
  HandOver([&] { promise.set_value(); }, [&] { future.wait_for(kMinute); });
}

// RACY-REPORT: Produce
SCENARIO(promise_kept_at_thread_exit, "race") {
  std::promise<std::unique_ptr<int>> promise;
  auto future = promise.get_future();
  Turn turn;
  std::thread thread([&turn, promise = std::move(promise)]() mutable {
    promise.set_value_at_thread_exit(std::make_unique<int>());
    Produce();
    turn.Pass();
  });
  turn.Await(1);
  if (racy) Consume();
  Use(*future.get());
  Consume();
  thread.join();
}

// RACY-REPORT: Produce
SCENARIO(async, "race") {
  Turn turn;
  auto future = std::async(std::launch::async, [&] { turn.Await(1), Produce(); });
  turn.Pass();
  if (racy) Consume();
  future.get();
  Consume();
}

SCENARIO(async_that_throws, "none") {
  for (int round = 0; round < 50; ++round) {
    try {
      std::async(std::launch::async, [] { throw std::make_shared<int>(7); }).get();
    } catch (const std::shared_ptr<int>& code) {
      REQUIRE(*code == 7);
    }
  }
}

// RACY-REPORT: Produce
SCENARIO(notify_at_thread_exit, "race") {
  std::mutex mutex;
  std::condition_variable condition;
  Turn turn;
  std::thread thread([&] {
    std::notify_all_at_thread_exit(condition, std::unique_lock<std::mutex>(mutex));
    Produce();
    turn.Pass();
  });
  turn.Await(1);
  if (racy) Consume();
  mutex.lock(), Consume(), mutex.unlock();
  thread.join();
}

SCENARIO(notified_while_it_is_destroyed, "race") {
  std::mutex mutex;
  auto* condition = new std::condition_variable;
  InTurn(
      [&] {
        mutex.lock();
        if (!racy) condition->notify_one();
        mutex.unlock();
        if (racy) condition->notify_all();  // RACE
      },
      [&] {
        mutex.lock(), mutex.unlock();
        delete condition;  // RACE
      });
}

// RACY-REPORT: Produce
SCENARIO(call_once, "race") {
  std::once_flag once;
  InTurn([&] { racy ? (std::call_once(once, [] {}), Produce()) : std::call_once(once, Produce); },
         [&] { std::call_once(once, [] {}), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(call_once_that_throws, "race") {
  std::once_flag once;
  InTurn(
      [&] {
        try {
          std::call_once(once, [] { racy ? void() : Produce(), throw 1; });
        } catch (int) {
          if (racy) Produce();
        }
      },
      [&] { std::call_once(once, Consume); });
}

// RACY-REPORT: Produce
SCENARIO(call_once_of_another_flag, "race") {
  std::once_flag flags[2];
  InTurn([&] { std::call_once(flags[0], Produce); },
         [&] { std::call_once(flags[racy ? 1 : 0], [] {}), Consume(); });
}

#if __cplusplus >= 202002L
// RACY-REPORT: Produce
SCENARIO(atomic_wait, "race") {
  std::atomic<int> flag;
  HandOver([&] { flag = 1, flag.notify_one(); }, [&] { flag.wait(0); });
}

// RACY-REPORT: Produce
SCENARIO(latch, "race") {
  std::latch latch(1);
  HandOver([&] { latch.count_down(); }, [&] { latch.wait(); });
}

// RACY-REPORT: Produce
SCENARIO(barrier, "race") {
  std::barrier barrier(2);
  HandOver([&] { (void)barrier.arrive(); }, [&] { barrier.arrive_and_wait(); });
}

// RACY-REPORT: Produce
SCENARIO(counting_semaphore, "race") {
  std::counting_semaphore<4> semaphore(0);
  HandOver([&] { semaphore.release(); }, [&] { REQUIRE(semaphore.try_acquire_for(kMinute)); });
}
#endif

// RACY-REPORT: Produce
SCENARIO(timed_mutex, "race") {
  std::timed_mutex mutex;
  HandOver([&] { mutex.lock(), mutex.unlock(); },
           [&] { REQUIRE(mutex.try_lock_for(kMinute)), mutex.unlock(); });
}

// RACY-REPORT: Produce
SCENARIO(shared_timed_mutex, "race") {
  std::shared_timed_mutex mutex;
  HandOver([&] { mutex.lock(), mutex.unlock(); },
           [&] { REQUIRE(mutex.try_lock_shared_for(kMinute)), mutex.unlock_shared(); });
}

#if __cplusplus >= 201703L
// RACY-REPORT: Produce
SCENARIO(write_under_a_shared_lock, "race") {
  std::shared_mutex mutex;
  InTurn(
      [&] {
        racy ? mutex.lock_shared() : mutex.lock();
        Produce();
        racy ? mutex.unlock_shared() : mutex.unlock();
      },
      [&] { mutex.lock_shared(), Consume(), mutex.unlock_shared(); });
}
#endif

// RACY-REPORT: Produce
SCENARIO(write_under_a_timed_shared_lock, "race") {
  std::shared_timed_mutex mutex;
  InTurn(
      [&] {
        REQUIRE(racy ? mutex.try_lock_shared_for(kMinute) : mutex.try_lock_for(kMinute));
        Produce();
        racy ? mutex.unlock_shared() : mutex.unlock();
      },
      [&] { mutex.lock_shared(), Consume(), mutex.unlock_shared(); });
}

SCENARIO(cycle_of_timed_mutexes, "lock-order") {
  std::timed_mutex plain;
  std::recursive_timed_mutex recursive;
  InTurn(
      [&] {
        REQUIRE(recursive.try_lock_for(kMinute));
        recursive.lock(), recursive.unlock();
        plain.lock();  // RACE
        plain.unlock(), recursive.unlock();
      },
      [&] {
        plain.lock();
        racy ? recursive.lock() : REQUIRE(recursive.try_lock_for(kMinute));  // RACE
        recursive.unlock(), plain.unlock();
      });
}

// RACY-REPORT: Produce
SCENARIO(facet, "race") {
  struct Facet : std::numpunct<char>, LastWord {};
  auto first = std::make_unique<std::locale>(std::locale::classic(), new Facet);
  auto second = std::make_unique<std::locale>(*first);
  DropInTurn([&] { first.reset(); }, [&] { second.reset(); });
}

SCENARIO(standard_streams_and_facets, "none") {
  const auto print = [] {
    std::cout << "text " << 1 << '\n' << std::flush;
    Use(std::use_facet<std::ctype<char>>(std::locale()).narrow('a', ' '));
  };
  InTurn(print, print);
}
