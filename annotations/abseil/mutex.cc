// Debian's prebuilt Abseil: Mutex, and what is built on it.
//
// A Condition is evaluated with the mutex held, but inside the library's calls, and often by
// another thread than the one that waits for it. So accesses are skipped during those calls.
// Any unlock may be what ends a wait, so a window that has waited follows those that have unlocked.

#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/support/interpose.h"
#include "annotations/support/lock.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"

// `name` is what follows absl:: in the mangled name.
#define RACEGATE_ABSEIL(name, result, function, parameters) \
  RACEGATE_INTERPOSE("libabsl", "_ZN4absl7debian3" name, result, function, parameters)
#define RACEGATE_ABSEIL_CONST(name, result, function, parameters) \
  RACEGATE_INTERPOSE("libabsl", "_ZNK4absl7debian3" name, result, function, parameters)

namespace racegate::annotations::abseil {
namespace {

using runtime::Caller;
using runtime::Mode;

struct Condition;
struct ConditionVariable;

struct Mutex {
  static constexpr intptr_t kWriterBit = 0x08;
  intptr_t state;  // Atomic.
};

// absl::Duration and absl::Time.
struct Time {
  int64_t seconds;
  uint32_t fraction;
};

struct Notification {
  Mutex mutex;
  bool notified;  // Atomic. The header reads it too.
};

// The library's functions call each other. Only the outermost call is modelled.
constinit thread_local bool in_library = false;

template <typename Real, typename... Arguments>
auto CallLibrary(Real& real, Arguments... arguments) {
  const IgnoredAccesses ignored;
  const AtScopeExit leave([was_inside = in_library] { in_library = was_inside; });
  in_library = true;
  return real(arguments...);
}

// Each of these calls returns with the mutex held, whether or not its condition came true.
template <typename Real, typename... Rest>
auto Lock(Caller caller, Mode mode, Real& real, Mutex* mutex, Rest... rest) {
  if (in_library) return real(mutex, rest...);
  BeforeLock(caller, mutex, mode);
  const AtScopeExit locked([&] {
    AfterLock(caller, mutex, mode);
    if (sizeof...(rest) > 0) runtime::WokenInWindow(Modelled(mutex));
  });
  return CallLibrary(real, mutex, rest...);
}

template <typename Real>
bool TryLock(Caller caller, Mode mode, Real& real, Mutex* mutex) {
  return AfterTryLock(caller, mutex, mode, CallLibrary(real, mutex));
}

void LetGo(Caller caller, Mutex* mutex) {
  runtime::SignalWindows(Modelled(mutex));
  BeforeUnlock(caller, mutex);
}

template <typename Real>
void Unlock(Caller caller, Real& real, Mutex* mutex) {
  if (!in_library) LetGo(caller, mutex);
  CallLibrary(real, mutex);
}

// Lets go of the mutex for a while, and takes it again in the same mode.
template <typename Real, typename... Arguments>
auto Await(Caller caller, Mutex* mutex, Real& real, Arguments... arguments) {
  if (in_library) return real(arguments...);
  const Mode mode =
      ModeFor((__atomic_load_n(&mutex->state, __ATOMIC_RELAXED) & Mutex::kWriterBit) != 0);
  LetGo(caller, mutex);
  const AtScopeExit locked([&] {
    AfterLock(caller, mutex, mode);
    runtime::WokenInWindow(Modelled(mutex));
  });
  return CallLibrary(real, arguments...);
}

bool AfterWait(const Notification* notification, bool notified) {
  if (notified) runtime::Acquire(Atomic(&notification->notified));
  return notified;
}

}  // namespace

RACEGATE_ABSEIL("5Mutex4LockEv", void, AbseilLock, (Mutex * mutex)) {
  Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLock, mutex);
}

RACEGATE_ABSEIL("5Mutex7TryLockEv", bool, AbseilTryLock, (Mutex * mutex)) {
  return TryLock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilTryLock, mutex);
}

RACEGATE_ABSEIL("5Mutex8LockWhenERKNS0_9ConditionE", void, AbseilLockWhen,
                (Mutex * mutex, const Condition* condition)) {
  Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLockWhen, mutex, condition);
}

RACEGATE_ABSEIL("5Mutex19LockWhenWithTimeoutERKNS0_9ConditionENS0_8DurationE", bool,
                AbseilLockWhenWithTimeout, (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLockWhenWithTimeout, mutex, condition,
              time);
}

RACEGATE_ABSEIL("5Mutex20LockWhenWithDeadlineERKNS0_9ConditionENS0_4TimeE", bool,
                AbseilLockWhenWithDeadline,
                (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLockWhenWithDeadline, mutex,
              condition, time);
}

RACEGATE_ABSEIL("5Mutex6UnlockEv", void, AbseilUnlock, (Mutex * mutex)) {
  Unlock(RACEGATE_CALLER(), real_AbseilUnlock, mutex);
}

RACEGATE_ABSEIL("5Mutex10ReaderLockEv", void, AbseilReaderLock, (Mutex * mutex)) {
  Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLock, mutex);
}

RACEGATE_ABSEIL("5Mutex13ReaderTryLockEv", bool, AbseilReaderTryLock, (Mutex * mutex)) {
  return TryLock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderTryLock, mutex);
}

RACEGATE_ABSEIL("5Mutex14ReaderLockWhenERKNS0_9ConditionE", void, AbseilReaderLockWhen,
                (Mutex * mutex, const Condition* condition)) {
  Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLockWhen, mutex, condition);
}

RACEGATE_ABSEIL("5Mutex25ReaderLockWhenWithTimeoutERKNS0_9ConditionENS0_8DurationE", bool,
                AbseilReaderLockWhenWithTimeout,
                (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLockWhenWithTimeout, mutex,
              condition, time);
}

RACEGATE_ABSEIL("5Mutex26ReaderLockWhenWithDeadlineERKNS0_9ConditionENS0_4TimeE", bool,
                AbseilReaderLockWhenWithDeadline,
                (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLockWhenWithDeadline, mutex,
              condition, time);
}

RACEGATE_ABSEIL("5Mutex12ReaderUnlockEv", void, AbseilReaderUnlock, (Mutex * mutex)) {
  Unlock(RACEGATE_CALLER(), real_AbseilReaderUnlock, mutex);
}

RACEGATE_ABSEIL("5MutexD1Ev", void, AbseilDestroy, (Mutex * mutex)) {
  runtime::Forget(Modelled(mutex));
  real_AbseilDestroy(mutex);
}

RACEGATE_ABSEIL("5MutexD2Ev", void, AbseilDestroyBase, (Mutex * mutex)) {
  runtime::Forget(Modelled(mutex));
  real_AbseilDestroyBase(mutex);
}

RACEGATE_ABSEIL("5Mutex5AwaitERKNS0_9ConditionE", void, AbseilAwait,
                (Mutex * mutex, const Condition* condition)) {
  Await(RACEGATE_CALLER(), mutex, real_AbseilAwait, mutex, condition);
}

RACEGATE_ABSEIL("5Mutex16AwaitWithTimeoutERKNS0_9ConditionENS0_8DurationE", bool,
                AbseilAwaitWithTimeout, (Mutex * mutex, const Condition* condition, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilAwaitWithTimeout, mutex, condition, time);
}

RACEGATE_ABSEIL("5Mutex17AwaitWithDeadlineERKNS0_9ConditionENS0_4TimeE", bool,
                AbseilAwaitWithDeadline, (Mutex * mutex, const Condition* condition, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilAwaitWithDeadline, mutex, condition, time);
}

RACEGATE_ABSEIL("7CondVar4WaitEPNS0_5MutexE", void, AbseilWait,
                (ConditionVariable * variable, Mutex* mutex)) {
  Await(RACEGATE_CALLER(), mutex, real_AbseilWait, variable, mutex);
}

RACEGATE_ABSEIL("7CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE", bool, AbseilWaitWithTimeout,
                (ConditionVariable * variable, Mutex* mutex, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilWaitWithTimeout, variable, mutex, time);
}

RACEGATE_ABSEIL("7CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE", bool, AbseilWaitWithDeadline,
                (ConditionVariable * variable, Mutex* mutex, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilWaitWithDeadline, variable, mutex, time);
}

RACEGATE_ABSEIL("12Notification6NotifyEv", void, AbseilNotify, (Notification * notification)) {
  runtime::Release(Atomic(&notification->notified));
  CallLibrary(real_AbseilNotify, notification);
}

RACEGATE_ABSEIL_CONST("12Notification19WaitForNotificationEv", void, AbseilWaitForNotification,
                      (const Notification* notification)) {
  CallLibrary(real_AbseilWaitForNotification, notification);
  AfterWait(notification, true);
}

RACEGATE_ABSEIL_CONST("12Notification30WaitForNotificationWithTimeoutENS0_8DurationE", bool,
                      AbseilWaitForNotificationWithTimeout,
                      (const Notification* notification, Time time)) {
  return AfterWait(notification,
                   CallLibrary(real_AbseilWaitForNotificationWithTimeout, notification, time));
}

RACEGATE_ABSEIL_CONST("12Notification31WaitForNotificationWithDeadlineENS0_4TimeE", bool,
                      AbseilWaitForNotificationWithDeadline,
                      (const Notification* notification, Time time)) {
  return AfterWait(notification,
                   CallLibrary(real_AbseilWaitForNotificationWithDeadline, notification, time));
}

// A counter begins with a Mutex, whose destructor ends its sync object. absl::Barrier needs no
// model of its own, since the library calls Mutex through the loader too.

RACEGATE_ABSEIL("15BlockingCounter14DecrementCountEv", bool, AbseilDecrement, (void* counter)) {
  runtime::Release(Modelled(counter), runtime::Edge::kForkJoin);
  return CallLibrary(real_AbseilDecrement, counter);
}

RACEGATE_ABSEIL("15BlockingCounter4WaitEv", void, AbseilWaitForCounter, (void* counter)) {
  CallLibrary(real_AbseilWaitForCounter, counter);
  runtime::Acquire(Modelled(counter), runtime::Edge::kForkJoin);
}

// The slow paths of call_once and SpinLock end with an acquire of the header's atomic.

RACEGATE_ABSEIL(
    "13base_internal12SpinLockWaitEPSt6atomicIjEiPKNS1_22SpinLockWaitTransitionENS1_"
    "14SchedulingModeE",
    uint32_t, AbseilSpinWait, (void* word, int count, const void* transitions, int mode)) {
  const uint32_t value = real_AbseilSpinWait(word, count, transitions, mode);
  runtime::Acquire(Atomic(word));
  return value;
}

RACEGATE_ABSEIL("13base_internal8SpinLock8SlowLockEv", void, AbseilSlowSpinLock, (void* word)) {
  real_AbseilSlowSpinLock(word);
  runtime::Acquire(Atomic(word));
}

}  // namespace racegate::annotations::abseil
