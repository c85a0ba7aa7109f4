// A thread pool that meets at a barrier, and input data.

#ifndef RACEGATE_TESTDATA_BENCHMARKS_WORKLOAD_H_
#define RACEGATE_TESTDATA_BENCHMARKS_WORKLOAD_H_

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#ifdef WORKLOAD_MARKS
#include <racegate/annotations.h>
#endif

namespace benchmarks {

class Pool {
 public:
  using Body = std::function<void(long begin, long end)>;

  Pool(int threads, bool overlap) : threads_(threads), overlap_(overlap) {
    pthread_barrier_init(&barrier_, nullptr, threads);
    workers_.reserve(threads);
    for (int worker = 1; worker < threads; ++worker) {
      workers_.emplace_back([this, worker] {
        for (Meet(); body_ != nullptr; Meet()) RunWindow(worker);
      });
    }
  }

  ~Pool() {
    body_ = nullptr;
    Meet();
    for (std::thread& worker : workers_) worker.join();
    pthread_barrier_destroy(&barrier_);
  }

  // Gives each thread one window of [0, count), and waits for them all.
  void Launch(long count, const Body& body) {
    count_ = count;
    body_ = &body;
#ifdef WORKLOAD_MARKS
    racegate::Launch launch("workload");
    launch_ = &launch;
#endif
    Meet();
    RunWindow(0);
  }

 private:
  void Meet() { pthread_barrier_wait(&barrier_); }

  void RunWindow(int worker) {
    RunBody(worker);
    Meet();
  }

  void RunBody(int worker) {
#ifdef WORKLOAD_MARKS
    const racegate::Window window(*launch_, worker);
#endif
    const long end = count_ * (worker + 1) / threads_ + (overlap_ ? 1 : 0);
    (*body_)(count_* worker / threads_, std::min(end, count_));
  }

  const int threads_;
  const bool overlap_;
  pthread_barrier_t barrier_;
  long count_ = 0;
#ifdef WORKLOAD_MARKS
  racegate::Launch* launch_ = nullptr;
#endif
  const Body* body_ = nullptr;  // Null tells the workers to end.
  std::vector<std::thread> workers_;
};

inline uint32_t Scramble(uint64_t index) {
  index *= 0x9e3779b97f4a7c15;
  return ((index ^ (index >> 29)) * 0xd6e8feb86659fd93) >> 32;
}

// Whole numbers below `limit`, so that a checksum does not depend on how sums are rounded.
template <typename T>
std::vector<T> Noise(long count, uint32_t limit) {
  std::vector<T> values(count);
  for (long i = 0; i < count; ++i) values[i] = static_cast<T>(Scramble(i + count) % limit);
  return values;
}

template <typename T>
double Checksum(const std::vector<T>& values) {
  double sum = 0;
  for (size_t i = 0; i < values.size(); i += 61)
    sum += static_cast<double>(values[i]) * (i % 7 + 1);
  return sum;
}

}  // namespace benchmarks

#endif  // RACEGATE_TESTDATA_BENCHMARKS_WORKLOAD_H_
