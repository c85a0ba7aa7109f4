// Races in bulk data that has been used piecemeal for long, so that its accesses go through
// logs, and its statements stand for each other.

#include <algorithm>
#include <mutex>
#include <vector>

#include "testdata/programs/sync/handover.h"

namespace {

unsigned Scramble(unsigned number) { return (number * 0x9e3779b1) >> 8; }

struct Node {
  Node* next;
  long value;
};

}  // namespace

// RACY-REPORT: heap block of 16 bytes
SCENARIO(node_of_a_long_list, "race") {
  static Node* head;
  std::mutex mutex;
  InTurn(
      [&] {
        const std::lock_guard hold(mutex);
        Node* list = nullptr;
        for (long i = 0; i < 20'000; ++i) list = new Node{list, i};
        __atomic_store_n(&head, list, __ATOMIC_RELAXED);
      },
      [&] {
        std::unique_lock hold(mutex, std::defer_lock);
        if (!racy) hold.lock();
        Use(__atomic_load_n(&head, __ATOMIC_RELAXED)->value);
      });
}

// RACY-REPORT: 4 bytes
SCENARIO(element_of_a_sorted_array, "race") {
  std::vector<unsigned> keys(200'000);
  for (unsigned i = 0; i < keys.size(); ++i) keys[i] = Scramble(i);
  const auto middle = keys.begin() + 100'001;
  InTurn([&] { std::sort(keys.begin(), middle); },
         [&] { std::sort(middle - (racy ? 1 : 0), keys.end()); });
}

SCENARIO(counter_among_many_under_locks, "race") {
  constexpr unsigned kCounters = 4096;
  static long counters[kCounters];
  static std::mutex mutexes[64];
  const auto count = [] {
    for (unsigned i = 0; i < 20 * kCounters; ++i) {
      const unsigned index = Scramble(i) % kCounters;
      const std::lock_guard hold(mutexes[index % 64]);
      ++counters[index];
    }
  };
  RunThreads(count, count);
  const auto count_one = [](unsigned lock) {
    const std::lock_guard hold(mutexes[lock]);
    ++counters[1000];  // RACE
  };
  InTurn([&] { count_one(1); }, [&] { count_one(racy ? 2 : 1); });
}

// The size that a sized delete is given does not cover the bytes that race.
SCENARIO(block_that_is_deleted_as_its_base, "race") {
  auto* block = static_cast<long*>(operator new(20 * sizeof(long)));
  Turn turn;
  RunThreads(
      [&] {
        if (racy) block[19] = 1;  // RACE
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        operator delete(Opaque(block), sizeof(long));  // RACE
      });
}

namespace {

// Stores to each place, and lets the third thread run after the one at `pause`.
__attribute__((noinline)) void Scatter(const std::vector<int*>& places, size_t pause, Turn& turn) {
  for (size_t i = 0; i < places.size(); ++i) {
    *places[i] = 1;  // RACE
    if (i != pause) continue;
    turn.Pass();
    turn.Await(3);
  }
}

}  // namespace

// The third thread's race comes while the second is in the middle of its scattered stores.
SCENARIO(scattered_statement_stands_for_no_other_once_it_has_raced, "race") {
  static int table[65536];
  static int cells[4];
  Turn turn;
  RunThreads(
      [&] {
        Opaque(cells);
        cells[racy ? 0 : 2] = 1;  // RACE
        cells[racy ? 1 : 3] = 1;  // RACE
        __atomic_thread_fence(__ATOMIC_RELEASE);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        std::vector<int*> places(3000, &cells[0]);
        for (unsigned i = 0; i + 1 < places.size(); ++i)
          places[i] = &table[Scramble(i * i * i) % 65536];
        Scatter(places, places.size() - 2, turn);
        Opaque(cells);
        cells[0] = 2;  // RACE
      },
      [&] {
        turn.Await(2);
        Scatter({&cells[1]}, 1, turn);
        __atomic_thread_fence(__ATOMIC_RELEASE);
        turn.Pass();
      });
}
