// Unusual synchronization.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "common.h"

namespace benchmarks {
namespace {

// Each thread runs one fence, and long afterwards still counts with relaxed atomics.
uint64_t RelaxedAfterFence(long scale) {
  std::vector<std::atomic<int>> bins(1 << 20);
  OnBoth([&](int thread) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    Random random(thread);
    for (long i = 0; i < 1500000L * scale; ++i) {
      bins[random.Below(bins.size())].fetch_add(1, std::memory_order_relaxed);
    }
  });
  uint64_t digest = 0;
  for (const auto& bin : bins) digest = digest * 31 + bin.load(std::memory_order_relaxed);
  return digest;
}

// Transfers between random pairs of accounts, each with its own mutex.
uint64_t LockPairs(long scale) {
  struct Account {
    std::mutex mutex;
    long balance = 0;
  };
  std::vector<Account> accounts(2000);
  OnBoth([&](int thread) {
    Random random(thread);
    for (long i = 0; i < 400000L * scale; ++i) {
      Account& from = accounts[random.Below(accounts.size())];
      Account& to = accounts[random.Below(accounts.size())];
      if (&from == &to) continue;
      std::scoped_lock lock(from.mutex, to.mutex);
      --from.balance;
      ++to.balance;
    }
  });
  uint64_t digest = 0;
  for (const Account& account : accounts) digest = digest * 31 + account.balance;
  return digest;
}

// A one-pass prefix sum: each window adds up its tile, and then waits for the window before. All
// of them read a bias that the first one wrote.
uint64_t WindowChain(long scale) {
  const long n = 4000L * scale, tile = Opaque(8192);
  const auto values = Filled<uint32_t>(tile + n, 1000);
  std::vector<uint64_t> prefix(n + 1);
  std::vector<std::atomic<bool>> ready(n + 1);
  uint64_t bias = 0;
  ready[0] = true;
  Windows("scan", n, [&](long i) {
    uint64_t sum = 0;
    for (long k = 0; k < tile; ++k) sum = sum * 3 + values[i + k];
    ready[i].wait(false);
    if (i == 0) bias = sum;
    prefix[i + 1] = prefix[i] + sum + bias;
    ready[i + 1] = true;
    ready[i + 1].notify_all();
  });
  return Digest(prefix);
}

// Each window needs the results for five keys, which a growing thread_local cache remembers.
uint64_t ThreadLocalCache(long scale) {
  const auto values = Filled<uint32_t>(Opaque(12288), 1000);
  std::vector<uint64_t> out(15000L * scale);
  Windows("smooth", out.size(), [&](long i) {
    thread_local std::unordered_map<long, uint64_t> cache;
    for (long key = std::max(0L, i - 4); key <= i; ++key) {
      const auto [entry, is_new] = cache.try_emplace(key);
      if (is_new) {
        uint64_t result = key;
        for (const uint32_t value : values) result = result * 3 + value;
        entry->second = result;
      }
      out[i] += entry->second;
    }
  });
  return Digest(out);
}

}  // namespace

Workloads SyncWorkloads() {
  return {
      {"fence_relaxed", "sync", RelaxedAfterFence},
      {"lock_pairs", "sync", LockPairs},
      {"window_chain", "sync", WindowChain},
      {"local_cache", "sync", ThreadLocalCache},
  };
}

}  // namespace benchmarks
