// What the workloads of this folder share.

#ifndef RACEGATE_TESTDATA_BENCHMARKS_EVERYDAY_COMMON_H_
#define RACEGATE_TESTDATA_BENCHMARKS_EVERYDAY_COMMON_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "../command_line.h"

#ifdef __RACEGATE__
#include <racegate/annotations.h>
#else
namespace racegate {
struct Launch {
  explicit Launch(const char*) {}
};
struct Window {
  Window(const Launch&, long) {}
};
}  // namespace racegate
#endif

namespace benchmarks {

Workloads KernelWorkloads();
Workloads CallsWorkloads();
Workloads ScatteredWorkloads();
Workloads SyncWorkloads();

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed * 0x9e3779b97f4a7c15u + 1) {}
  uint32_t Next() { return (state_ = state_ * 6364136223846793005u + 1442695040888963407u) >> 32; }
  uint32_t Below(uint32_t bound) { return uint64_t{Next()} * bound >> 32; }

 private:
  uint64_t state_;
};

// Hides a size from the optimizer, as if it came from a file.
inline long Opaque(long value) {
  volatile long hidden = value;
  return hidden;
}

template <typename T>
std::vector<T> Filled(size_t n, uint32_t bound) {
  Random random(n);
  std::vector<T> v(n);
  for (T& element : v) element = static_cast<T>(random.Below(bound));
  return v;
}

template <typename T>
uint64_t Digest(const std::vector<T>& v) {
  uint64_t digest = 0;
  for (const T& element : v) digest = digest * 31 + static_cast<int64_t>(element);
  return digest;
}

// Runs work(0) and work(1) at once.
template <typename Work>
void OnBoth(Work work) {
  std::thread other(work, 1);
  work(0);
  other.join();
}

template <typename Work>
uint64_t SumOfBoth(Work work) {
  uint64_t results[2];
  OnBoth([&](int thread) { results[thread] = work(thread); });
  return results[0] + results[1];
}

// Gives each thread half of [0, n).
template <typename Kernel>
void Halves(long n, Kernel kernel) {
  OnBoth([&](int thread) { thread ? kernel(n / 2 - overlap, n) : kernel(0, n / 2); });
}

// Runs n marked windows, in order, each on whichever thread is free.
template <typename Kernel>
void Windows(const char* name, long n, Kernel kernel) {
  racegate::Launch launch(name);
  std::atomic<long> next = 0;
  OnBoth([&](int) {
    for (long i; (i = next.fetch_add(1, std::memory_order_relaxed)) < n;) {
      racegate::Window window(launch, i);
      kernel(i);
    }
  });
}

}  // namespace benchmarks

#endif  // RACEGATE_TESTDATA_BENCHMARKS_EVERYDAY_COMMON_H_
