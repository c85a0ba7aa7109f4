// What the interceptors of blocking calls share. Under a scheduler the real call is never left to
// block: the thread tries it, and waits in the scheduler until it is worth trying again.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_BLOCKING_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_BLOCKING_H_

#include <pthread.h>

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <optional>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/sync/waits.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

// Whether the scheduler has this thread's waits on the object. Another process may end a wait on
// shared memory, so that one stays with the kernel.
inline bool IsScheduledOn(const volatile void* object) {
  if (!events::IsScheduled()) [[likely]]
    return false;
  const Scope thread;
  return thread && !BackingAt(Address(object));
}

// Runs `call`, which may be a cancellation point. If the thread is cancelled there, no destructor
// of the runtime runs, and `if_cancelled` does.
template <typename RealCall, typename Cleanup>
auto Cancellable(const RealCall& call, Cleanup if_cancelled) {
  decltype(call()) result{};
  pthread_cleanup_push([](void* cleanup) { (*static_cast<Cleanup*>(cleanup))(); }, &if_cancelled);
  result = call();
  pthread_cleanup_pop(0);
  return result;
}

// Runs `wait`, during which the thread counts towards a deadlock if `is_endless`.
template <typename RealWait>
auto Await(const Step& step, bool is_endless, const RealWait& wait) {
  if (!is_endless || !IsActive()) return wait();
  EndlessWaitBegan(step);
  const auto result = Cancellable(wait, [] { EndlessWaitEnded(); });
  EndlessWaitEnded();
  return result;
}

inline Woken AwaitWake(const Blocking& blocking) {
  return Await(blocking.step, blocking.deadline == kNever, [&] { return events::Block(blocking); });
}

inline bool IsValidTime(const timespec* time) {
  return time == nullptr || (time->tv_nsec >= 0 && time->tv_nsec < 1'000'000'000);
}

// A deadline at which a real call gives up at once.
inline constexpr timespec kLongAgo{};

// For a thread that IsScheduledOn the lock. `try_lock` returns EBUSY or ETIMEDOUT while it is held.
template <typename TryLock>
int LockInTurn(Caller caller, SyncRef lock, Mode mode, Moment deadline, const TryLock& try_lock) {
  const Step step{records::Operation::kLock, caller, lock.address};
  events::AboutTo(step);
  for (;;) {
    if (const int result = try_lock(); result != EBUSY && result != ETIMEDOUT) return result;
    if (deadline == kNever) InterceptedWaitBegan(caller, lock, mode);
    const Woken woken = events::Block({step, deadline});
    WaitEnded();
    if (woken == Woken::kByDeadline) return ETIMEDOUT;
  }
}

// Runs a real call that may free the lock, and wakes those that wait for it.
template <typename RealUnlock>
__attribute__((always_inline)) inline int UnlockAndWake(const volatile void* lock,
                                                        const RealUnlock& unlock) {
  const int result = unlock();
  events::Wake(lock);
  return result;
}

// The futex call's wait and wake, for any thread. They return what the kernel would.
long FutexWait(Caller caller, const void* word, int operation, uint32_t expected,
               const timespec* time, uint32_t bits);
long FutexWake(Caller caller, const void* word, int operation, uint32_t most, uint32_t bits);

// A deadline for a real call. The program has taken it from its own clock, which is not the
// kernel's under a scheduler.
class RealDeadline {
 public:
  // `until` may be null.
  RealDeadline(clockid_t clock, const timespec* until);
  const timespec* Get() const { return moved_ ? &*moved_ : given_; }

 private:
  const timespec* given_;
  std::optional<timespec> moved_;
};

// For a thread that IsScheduled. Returns as nanosleep does.
int SleepFor(Caller caller, const timespec& length, timespec* left);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_BLOCKING_H_
