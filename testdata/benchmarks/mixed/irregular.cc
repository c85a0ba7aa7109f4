// Accesses that depend on the data.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "common.h"

namespace benchmarks {
namespace {

double Histogram(Pool& pool, long scale) {
  auto pixels = Filled<uint8_t>(1 << 23, 255);
  std::vector<long> total(256);
  std::mutex mutex;
  for (int r = 0; r < 40 * scale; ++r)
    pool.Run(pixels.size(), [&, p = pixels.data()](long begin, long end) {
      std::vector<uint32_t> local(256);
      for (long i = begin; i < end; ++i) ++local[p[i]];
      std::lock_guard lock(mutex);
      for (int i = 0; i < 256; ++i) total[i] += local[i];
    });
  return total[7];
}

double SparseMatVec(Pool& pool, long scale) {
  const long n = 1 << 17, per_row = 24;
  auto column = Filled<uint32_t>(n * per_row, n - 1);
  auto value = Filled<float>(n * per_row, 3), x = Filled<float>(n, 7), y = x;
  for (int r = 0; r < 80 * scale; ++r)
    pool.Run(n, [&](long begin, long end) {
      for (long i = begin; i < end; ++i) {
        float sum = 0;
        for (long k = i * per_row; k < (i + 1) * per_row; ++k) sum += value[k] * x[column[k]];
        y[i] = sum;
      }
    });
  return Sum(y);
}

double Sort(Pool& pool, long scale) {
  double sum = 0;
  for (int r = 0; r < 4 * scale; ++r) {
    auto keys = Filled<uint32_t>(1 << 20, ~0u);
    pool.Run(keys.size(),
             [&](long begin, long end) { std::sort(&keys[begin], keys.data() + end); });
    sum += keys[1000];
  }
  return sum;
}

double TreeOfStrings(Pool& pool, long scale) {
  std::atomic<long> total = 0;
  pool.Run(40 * scale, [&](long begin, long end) {
    for (long r = begin; r < end; ++r) {
      std::map<uint32_t, std::string> tree;
      for (uint32_t i = 0; i < 30000; ++i) tree[Mix(i + r)] = std::string(20 + i % 30, 'x');
      for (const auto& [key, text] : tree) total.fetch_add(text.size(), std::memory_order_relaxed);
    }
  });
  return total;
}

}  // namespace

Workloads IrregularWorkloads() {
  return {
      {"histogram", "irregular", Histogram},
      {"spmv", "irregular", SparseMatVec},
      {"sort", "irregular", Sort},
      {"tree", "irregular", TreeOfStrings},
  };
}

}  // namespace benchmarks
