// What the workloads of this folder share.

#ifndef RACEGATE_TESTDATA_BENCHMARKS_MIXED_COMMON_H_
#define RACEGATE_TESTDATA_BENCHMARKS_MIXED_COMMON_H_

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "../command_line.h"

namespace benchmarks {

Workloads KernelWorkloads();
Workloads IrregularWorkloads();
Workloads SyncWorkloads();

// Splits [0, n) into one window per thread, as a kernel scheduler does.
class Pool {
 public:
  Pool(int threads, bool overlap) : threads_(threads), overlap_(overlap) {
    for (int t = 0; t < threads_; ++t) workers_.emplace_back([this, t] { Work(t); });
  }
  ~Pool() {
    {
      std::lock_guard lock(mutex_);
      stop_ = true;
    }
    wake_.notify_all();
    for (auto& worker : workers_) worker.join();
  }
  void Run(long n, std::function<void(long, long)> kernel) {
    std::unique_lock lock(mutex_);
    kernel_ = std::move(kernel);
    n_ = n;
    pending_ = threads_;
    ++round_;
    wake_.notify_all();
    done_.wait(lock, [this] { return pending_ == 0; });
  }

 private:
  void Work(int t) {
    for (long seen = 0;; ++seen) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return stop_ || round_ != seen; });
      if (stop_) return;
      const long n = n_;
      lock.unlock();
      kernel_(std::max(0L, n * t / threads_ - overlap_), n * (t + 1) / threads_);
      lock.lock();
      if (--pending_ == 0) done_.notify_one();
    }
  }
  const int threads_;
  const bool overlap_;
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  std::function<void(long, long)> kernel_;
  long n_ = 0, round_ = 0;
  int pending_ = 0;
  bool stop_ = false;
  std::vector<std::thread> workers_;
};

inline uint32_t Mix(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x45d9f3bu;
  return x ^ (x >> 15);
}

template <typename T>
std::vector<T> Filled(size_t n, uint32_t mask) {
  std::vector<T> v(n);
  for (size_t i = 0; i < n; ++i) v[i] = static_cast<T>(Mix(i) & mask);
  return v;
}

template <typename T>
double Sum(const std::vector<T>& v) {
  return std::accumulate(v.begin(), v.end(), 0.0);
}

}  // namespace benchmarks

#endif  // RACEGATE_TESTDATA_BENCHMARKS_MIXED_COMMON_H_
