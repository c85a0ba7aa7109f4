// Short stretches between synchronizations.

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "common.h"

namespace benchmarks {
namespace {

double LockedMap(Pool& pool, long scale) {
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<uint32_t, long> counts;
  };
  std::vector<Shard> shards(256);
  pool.Run(6000000L * scale, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      const uint32_t key = Mix(i) & 0xffff;
      Shard& shard = shards[key & 255];
      std::lock_guard lock(shard.mutex);
      ++shard.counts[key];
    }
  });
  return shards[7].counts[7];
}

double SmallLaunches(Pool& pool, long scale) {
  auto data = Filled<float>(1 << 14, 15);
  for (int r = 0; r < 10000 * scale; ++r)
    pool.Run(data.size(), [x = data.data()](long begin, long end) {
      for (long i = begin; i < end; ++i) x[i] = x[i] * 0.5f + 1.f;
    });
  return Sum(data);
}

double AtomicHandoff(Pool& pool, long scale) {
  struct alignas(64) Cell {
    std::atomic<bool> busy = false;
    long count = 0;
  };
  std::vector<Cell> cells(1024);
  pool.Run(6000000L * scale, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      Cell& cell = cells[Mix(i) & 1023];
      while (cell.busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
      ++cell.count;
      cell.busy.store(false, std::memory_order_release);
    }
  });
  return cells[7].count;
}

}  // namespace

Workloads SyncWorkloads() {
  return {
      {"locked_map", "sync", LockedMap},
      {"small_launches", "sync", SmallLaunches},
      {"atomic_handoff", "sync", AtomicHandoff},
  };
}

}  // namespace benchmarks
