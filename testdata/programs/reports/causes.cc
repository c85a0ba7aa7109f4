// One finding for each cause, and what the report says is missing.

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "testdata/harness/scenario.h"

namespace {

struct Settings {
  volatile long width, height, depth, stride, format;
};
Settings settings;
char snapshot[sizeof settings];
std::mutex settings_lock;

[[gnu::noinline]] void Configure() {
  settings.width = 1;  // RACE: one_copy, a_copy_joins_no_other_race, the_others_hold_a_lock
  settings.height = 1;
  settings.depth = 1;
  settings.stride = 1;
  settings.format = 1;  // RACE: one_copy, one_missing_edge
}

[[gnu::noinline]] void Snapshot() { std::memcpy(Opaque(snapshot), &settings, sizeof settings); }

// Runs the two on threads of their own, in this order. They are ordered only if not `racy`.
template <typename First, typename Second>
void InTurn(bool racy, const First& first, const Second& second) {
  if (!racy) return RunThreads(first), RunThreads(second);
  Turn turn;
  RunThreads([&] { first(), turn.Pass(); }, [&] { turn.Await(1), second(); });
}

// RACY-COUNT: 1
// RACY-REPORT: races with 5 statements
// RACY-REPORT: with the same cause:
SCENARIO(one_copy, "race") { InTurn(racy, Configure, Snapshot); }

// RACY-COUNT: 2
SCENARIO(a_copy_joins_no_other_race, "race") {
  InTurn(racy, Configure, [] {
    Snapshot();
    settings.width = 2;
  });
}

// RACY-COUNT: 1
// RACY-REPORT: 5 pairs of statements race on this object
SCENARIO(one_missing_edge, "race") { InTurn(racy, Configure, Configure); }

// RACY-COUNT: 2
// RACY-NOT: with the same cause
SCENARIO(unrelated_fields_stay_apart, "race") {
  const auto set_width = [] { settings.width = 1; };    // RACE
  const auto set_height = [] { settings.height = 1; };  // RACE
  InTurn(racy, set_width, set_width);
  InTurn(racy, set_height, set_height);
}

// RACY-REPORT: holds no lock; the 5 others hold '(anonymous namespace)::settings_lock'
SCENARIO(the_others_hold_a_lock, "race") {
  const auto configure = [] {
    const std::lock_guard hold(settings_lock);
    Configure();
  };
  InTurn(racy, configure, Snapshot);
}

// RACY-REPORT: the two accesses hold different locks
SCENARIO(different_locks, "race") {
  static std::mutex other;
  const auto set = [](std::mutex& lock) {
    const std::lock_guard hold(lock);
    settings.width = 1;  // RACE
  };
  InTurn(true, [&] { set(settings_lock); }, [&] { set(racy ? other : settings_lock); });
}

// RACY-REPORT: only for reading
SCENARIO(writers_share_a_lock, "race") {
  static std::shared_mutex lock;
  const auto set = [&] {
    racy ? lock.lock_shared() : lock.lock();
    settings.width = 1;  // RACE
    racy ? lock.unlock_shared() : lock.unlock();
  };
  InTurn(true, set, set);
}

std::atomic<int> rows_done;
volatile int rows[2];

template <std::memory_order kStore, std::memory_order kLoad>
void HandOver(int awaited) {
  RunThreads(
      [] {
        for (int row = 0; row < 2; ++row) {
          rows[row] = 1;  // RACE: relaxed_store, relaxed_load, both_relaxed
          rows_done.store(row + 1, kStore);
        }
      },
      [&] {
        while (rows_done.load(kLoad) < awaited) {
        }
        Use(rows[1]);
      });
}

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr auto kRelease = std::memory_order_release;
constexpr auto kAcquire = std::memory_order_acquire;

// RACY-REPORT: rows_done' that thread 1 writes, but the store at
// RACY-REPORT: is relaxed, and so releases nothing
SCENARIO(relaxed_store, "race") {
  racy ? HandOver<kRelaxed, kAcquire>(2) : HandOver<kRelease, kAcquire>(2);
}

// RACY-REPORT: is relaxed, and so acquires nothing
SCENARIO(relaxed_load, "race") {
  racy ? HandOver<kRelease, kRelaxed>(2) : HandOver<kRelease, kAcquire>(2);
}

// RACY-REPORT: are both relaxed
SCENARIO(both_relaxed, "race") {
  racy ? HandOver<kRelaxed, kRelaxed>(2) : HandOver<kRelease, kAcquire>(2);
}

// RACY-REPORT: had not yet seen a release that follows thread 1's access
SCENARIO(released_too_early, "race") {
  RunThreads(
      [&] {
        if (racy) rows_done.store(1, kRelease);
        rows[0] = 1;  // RACE
        if (!racy) rows_done.store(1, kRelease);
      },
      [] {
        while (rows_done.load(kAcquire) == 0) {
        }
        Use(rows[0]);  // RACE
      });
}

// RACY-REPORT: but went on before a signal that covers thread 1's access
SCENARIO(signalled_too_early, "race") {
  static std::mutex mutex;
  static std::condition_variable progress;
  static bool completed;
  // Held from before the writer starts, so that the reader really waits.
  std::unique_lock lock(mutex);
  std::thread writer([] {
    if (!racy) rows[1] = 1;
    {
      const std::lock_guard announcing(mutex);
      completed = true;
      progress.notify_all();
    }
    if (racy) rows[1] = 1;  // RACE
  });
  progress.wait(lock, [] { return completed; });
  lock.unlock();
  Use(rows[1]);  // RACE
  writer.join();
}

}  // namespace
