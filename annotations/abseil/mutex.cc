// Abseil's Mutex, and what is built on it.
//
// A Condition is evaluated with the mutex held, but inside the library's calls, and often by
// another thread than the one that waits for it. So accesses are skipped during those calls.
// Any unlock may be what ends a wait, so a window that has waited follows those that have unlocked.

#include <cstdint>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/abseil/library.h"
#include "annotations/support/fit.h"
#include "annotations/support/lock.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::abseil {
namespace {

using runtime::Caller;
using runtime::Mode;

struct Condition;
struct ConditionVariable;

struct Mutex {
  static constexpr intptr_t kWriterBit = 0x08;
  intptr_t state;  // Atomic.

  // Of a mutex that this thread holds.
  Mode HeldMode() const {
    return ModeFor((__atomic_load_n(&state, __ATOMIC_RELAXED) & kWriterBit) != 0);
  }
};

// absl::Duration and absl::Time.
struct Time {
  int64_t seconds;
  uint32_t fraction;
};

// synchronization_internal::KernelTimeout.
enum class Timeout : uint64_t {};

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

// The library's helpers, such as its allocator, may be checked code, whose spin locks would order
// unrelated threads. Only a wait keeps its edges, since its Condition may read the program's
// atomics.
template <typename Real, typename... Arguments>
auto CallWithoutEdges(Real& real, Arguments... arguments) {
  runtime::BeginIgnoringSync();
  const AtScopeExit end(runtime::EndIgnoringSync);
  return CallLibrary(real, arguments...);
}

// Each of these calls returns with the mutex held, whether or not its condition came true.
template <typename Real, typename... Rest>
auto Lock(Caller caller, Mode mode, Real& real, Mutex* mutex, Rest... rest) {
  if (in_library) return real(mutex, rest...);
  BeforeLock(caller, mutex, mode);
  const AtScopeExit locked([&] {
    if (mutex->HeldMode() != mode) {
      runtime::ReportMisfit(caller, DescribeLibrary("Abseil", "libabsl_synchronization"),
                            "its Mutex has another layout");
    }
    AfterLock(caller, mutex, mode);
    if (sizeof...(rest) > 0) runtime::WokenInWindow(Modelled(mutex));
  });
  return sizeof...(rest) > 0 ? CallLibrary(real, mutex, rest...)
                             : CallWithoutEdges(real, mutex, rest...);
}

template <typename Real>
bool TryLock(Caller caller, Mode mode, Real& real, Mutex* mutex) {
  if (in_library) return real(mutex);
  return AfterTryLock(caller, mutex, mode, CallWithoutEdges(real, mutex));
}

void LetGo(Caller caller, Mutex* mutex) {
  runtime::SignalWindows(Modelled(mutex));
  BeforeUnlock(caller, mutex);
}

template <typename Real>
void Unlock(Caller caller, Real& real, Mutex* mutex) {
  if (!in_library) LetGo(caller, mutex);
  CallWithoutEdges(real, mutex);
}

// Lets go of the mutex for a while, and takes it again in the same mode.
template <typename Real, typename... Arguments>
auto Await(Caller caller, Mutex* mutex, Real& real, Arguments... arguments) {
  if (in_library) return real(arguments...);
  const Mode mode = mutex->HeldMode();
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

// The last thread to leave a barrier may delete it before the others are back in the model. So its
// sync object lies elsewhere, for as long as any thread is inside.
struct OpenBarrier {
  ForkJoinSignal arrivals;
  uint32_t visitors = 0;
};
constinit base::SpinLock barriers_lock;
constinit base::Lazy<base::HashMap<const void*, OpenBarrier*>> open_barriers;

class BarrierVisit {
 public:
  explicit BarrierVisit(const void* barrier) : barrier_(barrier) {
    {
      const std::lock_guard hold(barriers_lock);
      OpenBarrier*& open = (*open_barriers)[barrier];
      if (open == nullptr) open = base::New<OpenBarrier>();
      ++open->visitors;
      open_ = open;
    }
    open_->arrivals.Release();
  }
  BarrierVisit(const BarrierVisit&) = delete;
  BarrierVisit& operator=(const BarrierVisit&) = delete;

  ~BarrierVisit() {
    open_->arrivals.Acquire();
    {
      const std::lock_guard hold(barriers_lock);
      // Once one has left, all have arrived, and a later thread is at a new barrier.
      const auto entry = open_barriers->find(barrier_);
      if (entry != open_barriers->end() && entry->second == open_) open_barriers->erase(entry);
      if (--open_->visitors > 0) return;
    }
    base::Delete(open_);
  }

 private:
  const void* barrier_;
  OpenBarrier* open_;
};

}  // namespace

#define RACEGATE_ABSEIL_LOCK(name, lock, try_lock, unlock, mode)                  \
  RACEGATE_ABSEIL("5Mutex" lock "Ev", void, Lock##name, (Mutex * mutex)) {        \
    Lock(RACEGATE_CALLER(), mode, real_Lock##name, mutex);                        \
  }                                                                               \
  RACEGATE_ABSEIL("5Mutex" try_lock "Ev", bool, TryLock##name, (Mutex * mutex)) { \
    return TryLock(RACEGATE_CALLER(), mode, real_TryLock##name, mutex);           \
  }                                                                               \
  RACEGATE_ABSEIL("5Mutex" unlock "Ev", void, Unlock##name, (Mutex * mutex)) {    \
    Unlock(RACEGATE_CALLER(), real_Unlock##name, mutex);                          \
  }

RACEGATE_ABSEIL_LOCK(Writer, "4Lock", "7TryLock", "6Unlock", Mode::kExclusive)
RACEGATE_ABSEIL_LOCK(Reader, "10ReaderLock", "13ReaderTryLock", "12ReaderUnlock", Mode::kShared)
// Their names from release 20250814 on.
RACEGATE_ABSEIL_LOCK(Exclusive, "4lock", "8try_lock", "6unlock", Mode::kExclusive)
RACEGATE_ABSEIL_LOCK(Shared, "11lock_shared", "15try_lock_shared", "13unlock_shared", Mode::kShared)

RACEGATE_ABSEIL("19ReleasableMutexLock7ReleaseEv", void, AbseilReleaseEarly, (Mutex * *lock)) {
  if (*lock != nullptr && !in_library) LetGo(RACEGATE_CALLER(), *lock);
  CallWithoutEdges(real_AbseilReleaseEarly, lock);
}

RACEGATE_ABSEIL("5Mutex8LockWhenERKNS_9ConditionE", void, AbseilLockWhen,
                (Mutex * mutex, const Condition* condition)) {
  Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLockWhen, mutex, condition);
}

RACEGATE_ABSEIL("5Mutex19LockWhenWithTimeoutERKNS_9ConditionENS_8DurationE", bool,
                AbseilLockWhenWithTimeout, (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLockWhenWithTimeout, mutex, condition,
              time);
}

RACEGATE_ABSEIL("5Mutex20LockWhenWithDeadlineERKNS_9ConditionENS_4TimeE", bool,
                AbseilLockWhenWithDeadline,
                (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kExclusive, real_AbseilLockWhenWithDeadline, mutex,
              condition, time);
}

RACEGATE_ABSEIL("5Mutex14ReaderLockWhenERKNS_9ConditionE", void, AbseilReaderLockWhen,
                (Mutex * mutex, const Condition* condition)) {
  Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLockWhen, mutex, condition);
}

RACEGATE_ABSEIL("5Mutex25ReaderLockWhenWithTimeoutERKNS_9ConditionENS_8DurationE", bool,
                AbseilReaderLockWhenWithTimeout,
                (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLockWhenWithTimeout, mutex,
              condition, time);
}

RACEGATE_ABSEIL("5Mutex26ReaderLockWhenWithDeadlineERKNS_9ConditionENS_4TimeE", bool,
                AbseilReaderLockWhenWithDeadline,
                (Mutex * mutex, const Condition* condition, Time time)) {
  return Lock(RACEGATE_CALLER(), Mode::kShared, real_AbseilReaderLockWhenWithDeadline, mutex,
              condition, time);
}

// Where the headers define this, the pass announces the constructor instead.
RACEGATE_ABSEIL("5MutexD2Ev", void, AbseilDestroy, (Mutex * mutex)) {
  runtime::Forget(Modelled(mutex));
  real_AbseilDestroy(mutex);
}

RACEGATE_ABSEIL("5Mutex5AwaitERKNS_9ConditionE", void, AbseilAwait,
                (Mutex * mutex, const Condition* condition)) {
  Await(RACEGATE_CALLER(), mutex, real_AbseilAwait, mutex, condition);
}

RACEGATE_ABSEIL("5Mutex16AwaitWithTimeoutERKNS_9ConditionENS_8DurationE", bool,
                AbseilAwaitWithTimeout, (Mutex * mutex, const Condition* condition, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilAwaitWithTimeout, mutex, condition, time);
}

RACEGATE_ABSEIL("5Mutex17AwaitWithDeadlineERKNS_9ConditionENS_4TimeE", bool,
                AbseilAwaitWithDeadline, (Mutex * mutex, const Condition* condition, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilAwaitWithDeadline, mutex, condition, time);
}

RACEGATE_ABSEIL("7CondVar4WaitEPNS_5MutexE", void, AbseilWait,
                (ConditionVariable * variable, Mutex* mutex)) {
  Await(RACEGATE_CALLER(), mutex, real_AbseilWait, variable, mutex);
}

RACEGATE_ABSEIL("7CondVar15WaitWithTimeoutEPNS_5MutexENS_8DurationE", bool, AbseilWaitWithTimeout,
                (ConditionVariable * variable, Mutex* mutex, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilWaitWithTimeout, variable, mutex, time);
}

RACEGATE_ABSEIL("7CondVar16WaitWithDeadlineEPNS_5MutexENS_4TimeE", bool, AbseilWaitWithDeadline,
                (ConditionVariable * variable, Mutex* mutex, Time time)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilWaitWithDeadline, variable, mutex, time);
}

// From release 20240116 on, the headers define all those waits by these three.

RACEGATE_ABSEIL(
    "5Mutex14LockWhenCommonERKNS_9ConditionENS_24synchronization_internal13KernelTimeoutEb", bool,
    AbseilLockWhenCommon,
    (Mutex * mutex, const Condition* condition, Timeout timeout, bool write)) {
  return Lock(RACEGATE_CALLER(), ModeFor(write), real_AbseilLockWhenCommon, mutex, condition,
              timeout, write);
}

RACEGATE_ABSEIL("5Mutex11AwaitCommonERKNS_9ConditionENS_24synchronization_internal13KernelTimeoutE",
                bool, AbseilAwaitCommon,
                (Mutex * mutex, const Condition* condition, Timeout timeout)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilAwaitCommon, mutex, condition, timeout);
}

RACEGATE_ABSEIL("7CondVar10WaitCommonEPNS_5MutexENS_24synchronization_internal13KernelTimeoutE",
                bool, AbseilWaitCommon,
                (ConditionVariable * variable, Mutex* mutex, Timeout timeout)) {
  return Await(RACEGATE_CALLER(), mutex, real_AbseilWaitCommon, variable, mutex, timeout);
}

// It takes the notification's mutex, perhaps by a call and perhaps inline.
RACEGATE_ABSEIL("12NotificationD2Ev", void, AbseilEndNotification, (Notification * notification)) {
  CallLibrary(real_AbseilEndNotification, notification);
}

RACEGATE_ABSEIL("12Notification6NotifyEv", void, AbseilNotify, (Notification * notification)) {
  runtime::Release(Atomic(&notification->notified));
  CallLibrary(real_AbseilNotify, notification);
}

RACEGATE_ABSEIL("12Notification19WaitForNotificationEv", void, AbseilWaitForNotification,
                (const Notification* notification)) {
  CallLibrary(real_AbseilWaitForNotification, notification);
  AfterWait(notification, true);
}

RACEGATE_ABSEIL("12Notification30WaitForNotificationWithTimeoutENS_8DurationE", bool,
                AbseilWaitForNotificationWithTimeout,
                (const Notification* notification, Time time)) {
  return AfterWait(notification,
                   CallLibrary(real_AbseilWaitForNotificationWithTimeout, notification, time));
}

RACEGATE_ABSEIL("12Notification31WaitForNotificationWithDeadlineENS_4TimeE", bool,
                AbseilWaitForNotificationWithDeadline,
                (const Notification* notification, Time time)) {
  return AfterWait(notification,
                   CallLibrary(real_AbseilWaitForNotificationWithDeadline, notification, time));
}

RACEGATE_ABSEIL("15BlockingCounterC2Ei", void, AbseilMakeCounter, (void* counter, int count)) {
  runtime::Forget(Modelled(counter));
  real_AbseilMakeCounter(counter, count);
}

RACEGATE_ABSEIL("15BlockingCounter14DecrementCountEv", bool, AbseilDecrement, (void* counter)) {
  runtime::Release(Modelled(counter), runtime::Edge::kForkJoin);
  return CallLibrary(real_AbseilDecrement, counter);
}

RACEGATE_ABSEIL("15BlockingCounter4WaitEv", void, AbseilWaitForCounter, (void* counter)) {
  CallLibrary(real_AbseilWaitForCounter, counter);
  runtime::Acquire(Modelled(counter), runtime::Edge::kForkJoin);
}

RACEGATE_ABSEIL("7Barrier5BlockEv", bool, AbseilBlock, (void* barrier)) {
  const BarrierVisit visit(barrier);
  return CallLibrary(real_AbseilBlock, barrier);
}

// The slow paths of call_once and SpinLock end with an acquire of the header's atomic.

RACEGATE_ABSEIL(
    "13base_internal12SpinLockWaitEPSt6atomicIjEiPKNS_22SpinLockWaitTransitionENS_"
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
