// POSIX condition variables.

#include <pthread.h>

#include <cerrno>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/interceptors/mutexes.h"
#include "analyzer/runtime/modules/glibc.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/sync/sync_lifetime.h"
#include "analyzer/runtime/sync/waits.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

namespace {

struct ConditionWait {
  Caller caller;
  pthread_cond_t* condition;
  pthread_mutex_t* mutex;
};

void Relocked(void* data) {
  const auto& wait = *static_cast<ConditionWait*>(data);
  MutexLocked(wait.caller, wait.mutex, Wait::kBlocking);
}

// The real wait's part, for a thread that IsScheduledOn the variable.
int WaitInTurn(const Step& step, pthread_mutex_t* mutex, Moment deadline) {
  pthread_testcancel();
  if (const int error =
          UnlockAndWake(mutex, [&] { return RACEGATE_REAL(pthread_mutex_unlock)(mutex); }))
    return error;
  const Woken woken = AwaitWake({step, deadline});
  if (const int error = LockMutexInTurn(step.caller, mutex, kNever)) return error;
  if (woken == Woken::kBySignal) pthread_testcancel();
  return woken == Woken::kByDeadline ? ETIMEDOUT : 0;
}

// The mutex is held again on every way out, cancellation included. `until` may be null.
template <typename RealWait>
int WaitOnCondition(ConditionWait wait, clockid_t clock, const timespec* until,
                    const RealWait& real_wait) {
  const auto [caller, condition, mutex] = wait;
  const Step step{records::Operation::kConditionWait, caller, Address(condition)};
  events::AboutTo(step);
  // Only the start of a wait uses it: it may be destroyed as soon as its waiters have been woken.
  UseObject(caller, condition);
  UseCondition(caller, condition, /*signals=*/false);
  MutexUnlocking(caller, mutex);
  ConditionWaitBegan(caller, Posix(mutex));
  int result = 0;
  pthread_cleanup_push(Relocked, &wait);
  result = IsScheduledOn(condition) && IsValidTime(until)
               ? WaitInTurn(step, mutex, events::DeadlineAt(clock, until))
               : Await(step, until == nullptr, real_wait);
  pthread_cleanup_pop(result != EPERM && result != ENOTRECOVERABLE);
  result == 0 ? WokenInWindow(Posix(condition)) : WaitEnded();
  return result;
}

void Notify(Caller caller, pthread_cond_t* condition, uint32_t most) {
  events::AboutTo({records::Operation::kNotify, caller, Address(condition)});
  UseCondition(caller, condition, /*signals=*/true);
  SignalWindows(Posix(condition));
  events::Wake(condition, most);
}

}  // namespace

RACEGATE_INTERCEPTOR(int, pthread_cond_init, pthread_cond_t* condition,
                     const pthread_condattr_t* attributes) {
  Initialize(RACEGATE_CALLER(), Posix(condition));
  return RACEGATE_REAL(pthread_cond_init)(condition, attributes);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_signal, pthread_cond_t* condition) {
  Notify(RACEGATE_CALLER(), condition, 1);
  return RACEGATE_REAL(pthread_cond_signal)(condition);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_broadcast, pthread_cond_t* condition) {
  Notify(RACEGATE_CALLER(), condition, UINT32_MAX);
  return RACEGATE_REAL(pthread_cond_broadcast)(condition);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_wait, pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return WaitOnCondition({RACEGATE_CALLER(), condition, mutex}, CLOCK_MONOTONIC, nullptr,
                         [&] { return RACEGATE_REAL(pthread_cond_wait)(condition, mutex); });
}

RACEGATE_INTERCEPTOR(int, pthread_cond_timedwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
                     const timespec* until) {
  return WaitOnCondition({RACEGATE_CALLER(), condition, mutex}, ClockOf(condition), until, [&] {
    return RACEGATE_REAL(pthread_cond_timedwait)(condition, mutex,
                                                 RealDeadline(ClockOf(condition), until).Get());
  });
}

RACEGATE_INTERCEPTOR(int, pthread_cond_clockwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
                     clockid_t clock, const timespec* until) {
  return WaitOnCondition({RACEGATE_CALLER(), condition, mutex}, clock, until, [&] {
    return RACEGATE_REAL(pthread_cond_clockwait)(condition, mutex, clock,
                                                 RealDeadline(clock, until).Get());
  });
}

}  // namespace racegate::runtime
