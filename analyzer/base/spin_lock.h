// A lock that never enters the program's interceptors, and is ready when it is zero bytes.

#ifndef RACEGATE_ANALYZER_BASE_SPIN_LOCK_H_
#define RACEGATE_ANALYZER_BASE_SPIN_LOCK_H_

#include <atomic>
#include <mutex>  // IWYU pragma: export

namespace racegate::base {

// Waits a little longer each time, so that a preempted holder gets the processor.
class Backoff {
 public:
  void Pause();

 private:
  unsigned rounds_ = 0;
};

class SpinLock {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the names that std::lock_guard calls.
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      LockContended();
  }
  void unlock() { held_.store(false, std::memory_order_release); }
  // NOLINTEND(readability-identifier-naming)

 private:
  void LockContended();

  std::atomic<bool> held_{false};
};

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_SPIN_LOCK_H_
