// Race-free workloads with far more threads than processors.

#include <atomic>
#include <barrier>
#include <cstdint>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "command_line.h"

namespace benchmarks {
namespace {

constexpr int kThreads = 128;

template <typename Work>
void OnAll(Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
}

// Each thread reads its neighbour's cells and a shared step, and then rewrites its own.
uint64_t Stencil(long scale) {
  constexpr int kCells = 64;
  std::barrier barrier(kThreads);
  std::vector<uint64_t> cells(kThreads * kCells, 1), next = cells;
  uint64_t step = 0;
  OnAll([&](int thread) {
    const int own = thread * kCells, neighbour = (thread + 1) % kThreads * kCells;
    for (long round = 0; round < 200 * scale; ++round) {
      for (int i = 0; i < kCells; ++i) next[own + i] = cells[neighbour + i] + step;
      barrier.arrive_and_wait();
      for (int i = 0; i < kCells; ++i) cells[own + i] = next[own + i];
      if (thread == 0) ++step;
      barrier.arrive_and_wait();
    }
  });
  return cells[5];
}

// One access in a hundred is a write.
uint64_t SharedTable(long scale) {
  std::shared_mutex mutex;
  std::vector<uint64_t> table(256, 1);
  std::atomic<uint64_t> found = 0;
  OnAll([&](int thread) {
    uint64_t count = 0;
    for (long i = 0; i < 5000 * scale; ++i) {
      if (i % 100 == 99) {
        const std::unique_lock lock(mutex);
        ++table[(i * 7 + thread) % 256];
      } else {
        const std::shared_lock lock(mutex);
        count += table[(i * 13 + thread) % 256] > 0;
      }
    }
    found += count;
  });
  return found + table[3];
}

// Nothing is ordered after the end of a detached thread, so each keeps its slot in the clocks.
uint64_t DetachedThreads(long scale) {
  constexpr int kAtOnce = 8;
  // Static, since a thread may still be in its release when this returns.
  static std::counting_semaphore<> room(kAtOnce);
  static std::atomic<uint64_t> sum;
  for (long i = 0; i < 10000 * scale; ++i) {
    room.acquire();
    std::thread([i] {
      sum.fetch_add(i, std::memory_order_relaxed);
      room.release();
    }).detach();
  }
  for (int i = 0; i < kAtOnce; ++i) room.acquire();
  return sum;
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  return Main(argc, argv,
              {Workloads{
                  {"barrier", "threads", Stencil},
                  {"shared_mutex", "threads", SharedTable},
                  {"detached", "threads", DetachedThreads},
              }});
}
