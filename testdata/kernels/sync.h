// A home-made lock and barrier, announced through the legacy ITT notifications.

#ifndef RACEGATE_TESTDATA_KERNELS_SYNC_H_
#define RACEGATE_TESTDATA_KERNELS_SYNC_H_

#include <legacy/ittnotify.h>
#include <sched.h>

#include <atomic>

namespace kernels {

class SpinLock {
 public:
  explicit SpinLock(const char* name) {
    __itt_sync_set_name(this, "SpinLock", name, __itt_attr_mutex);
  }

  void lock() {
    __itt_notify_sync_prepare(this);
    while (held_.exchange(true, std::memory_order_acquire)) sched_yield();
    __itt_notify_sync_acquired(this);
  }

  void unlock() {
    __itt_notify_sync_releasing(this);
    held_.store(false, std::memory_order_release);
  }

 private:
  std::atomic<bool> held_ = false;
};

class Barrier {
 public:
  Barrier(const char* name, int threads) : threads_(threads) {
    __itt_sync_set_name(this, "Barrier", name, __itt_attr_barrier);
  }

  void Wait() {
    __itt_notify_sync_releasing(this);
    __itt_notify_sync_prepare(this);
    // Relaxed is enough: the round cannot end before this thread has arrived.
    const unsigned round = round_.load(std::memory_order_relaxed);
    if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 == threads_) {
      arrived_.store(0, std::memory_order_relaxed);  // Published by the next store.
      round_.store(round + 1, std::memory_order_release);
    } else {
      while (round_.load(std::memory_order_acquire) == round) sched_yield();
    }
    __itt_notify_sync_acquired(this);
  }

 private:
  const int threads_;
  std::atomic<int> arrived_ = 0;
  std::atomic<unsigned> round_ = 0;
};

}  // namespace kernels

#endif  // RACEGATE_TESTDATA_KERNELS_SYNC_H_
