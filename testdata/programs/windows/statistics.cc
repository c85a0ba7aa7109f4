// Peaks and totals, which order no windows, and what is really handed over.

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "testdata/programs/windows/workers.h"

namespace {

constexpr int kWindows = 4;
char cells[kWindows];
std::atomic<long> in_use;
std::atomic<long> peak;

OUT_OF_LINE void WriteCell(int index) { Opaque(cells)[index] = 1; }

// Each window calls `count` before and after its work.
template <typename Count>
void RunCounted(const Count& count) {
  RunWindows(kWindows, [&](int index) {
    count(2 * index + 1);
    WriteCell(racy ? index / 2 : index);
    count(2 * index + 2);
  });
}

// RACY-REPORT: WriteCell
SCENARIO(peak_of_a_count, "race") {
  RunCounted([](long bytes) {
    const long now = in_use += bytes;
    for (long old = peak; now > old && !peak.compare_exchange_weak(old, now);) {
    }
    in_use -= bytes;
  });
  REQUIRE(peak == 2 * kWindows);
}

// RACY-REPORT: WriteCell
SCENARIO(peak_by_a_load_and_a_store, "race") {
  RunCounted([](long bytes) {
    if (bytes > peak) peak = bytes;
  });
}

// RACY-REPORT: WriteCell
SCENARIO(floating_point_total, "race") {
  static std::atomic<double> total;
  RunCounted([](long amount) {
    double old = total;
    while (!total.compare_exchange_weak(old, old + static_cast<double>(amount))) {
    }
  });
}

// RACY-REPORT: WriteCell
SCENARIO(peak_that_another_window_waits_for, "race") {
  RunWindows(2, [](int index) {
    while (peak < index) sched_yield();
    if (!racy) WriteCell(0);
    for (long old = peak; old <= index && !peak.compare_exchange_weak(old, index + 1);) {
    }
    if (racy) WriteCell(0);
  });
}

// RACY-REPORT: WriteCell
SCENARIO(locks_made_of_compare_exchanges, "race") {
  RunWindows(kWindows, [](int) {
    long old = peak;
    while (!peak.compare_exchange_weak(old, old | 1) || (old & 1) != 0) {
    }
    WriteCell(0);
    peak = 0;
  });
  in_use = 1;
  RunWindows(kWindows, [](int) {
    long left = 0;
    do left = in_use;
    while (left == 0 || !in_use.compare_exchange_weak(left, left - 1));
    if (!racy) WriteCell(0);
    ++in_use;
    if (racy) WriteCell(0);
  });
}

// CLEAN-NOTE: hand-over
SCENARIO(table_that_is_built_under_a_lock, "race") {
  static std::mutex mutex;
  static bool built;
  RunWindows(kWindows, [](int) {
    mutex.lock();
    if (!*Opaque(&built) || racy) Opaque(cells)[1] = 1;  // RACE
    built = true;
    mutex.unlock();
    Use(Opaque(cells)[1]);  // RACE
  });
}

// CLEAN-NOTE: hand-over
SCENARIO(cache_entry_that_is_built_before_the_lock, "race") {
  static std::mutex mutex;
  static std::map<int, int*> cache;
  RunWindows(kWindows, [](int) {
    int* built = Opaque(new int(0));
    *built = 1;
    mutex.lock();
    int* entry = cache.try_emplace(3, built).first->second;
    mutex.unlock();
    if (racy) *Opaque(entry) = 2;  // RACE
    Use(*Opaque(entry));
  });
}

}  // namespace
