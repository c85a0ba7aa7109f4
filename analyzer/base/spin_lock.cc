#include "analyzer/base/spin_lock.h"

#include <sched.h>
#include <sys/syscall.h>

#include <ctime>

#include "analyzer/base/system_call.h"

namespace racegate::base {

void Backoff::Pause() {
  constexpr unsigned kSpins = 200;
  constexpr unsigned kYields = 50;
  ++rounds_;
  if (rounds_ < kSpins) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __builtin_arm_yield();
#endif
    return;
  }
  // Through libc, so that racegate's scheduler learns of a wait outside the runtime.
  sched_yield();
  if (rounds_ >= kSpins + kYields) {
    // Yielding alone never lets a holder of lower priority run.
    const timespec nap{.tv_sec = 0, .tv_nsec = 100'000};
    SystemCall(SYS_nanosleep, &nap, nullptr);
  }
}

void SpinLock::LockContended() {
  Backoff backoff;
  do {
    // Relaxed: only the exchange takes the lock.
    while (held_.load(std::memory_order_relaxed)) backoff.Pause();
  } while (held_.exchange(true, std::memory_order_acquire));
}

}  // namespace racegate::base
