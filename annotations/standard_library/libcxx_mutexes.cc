// libc++'s shared and timed mutexes, each of which begins with a POSIX one that guards its state.
//
// The calls with a time limit are in the headers, and the pass announces them. Where it has not,
// only that inner mutex is seen to be taken.

#include "analyzer/runtime/api/sync.h"
#include "annotations/standard_library/libcxx.h"
#include "annotations/support/lock.h"

namespace racegate::annotations {

namespace {

using runtime::Caller;
using runtime::Mode;

template <typename TryLock, typename Lock>
void LockLibcxxMutex(Caller caller, void* mutex, Mode mode, TryLock& try_lock, Lock& lock) {
  if (!WithoutEdges([&] { return try_lock(mutex); })) {
    BeforeLock(caller, mutex, mode);
    WithoutEdges([&] { lock(mutex); });
  }
  AfterLock(caller, mutex, mode);
}

}  // namespace

#define RACEGATE_LIBCXX_CONSTRUCTOR(name, type)                                         \
  RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__1" type "C1Ev", void, Make##name, (void* mutex)) { \
    runtime::Forget(Modelled(mutex));                                                   \
    real_Make##name(mutex);                                                             \
  }

#define RACEGATE_LIBCXX_LOCK(name, type, lock, try_lock, unlock, mode, is_timed)             \
  RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__1" type try_lock, bool, TryLock##name, (void* mutex)) { \
    return AfterTryLock(RACEGATE_CALLER(), mutex, mode,                                      \
                        WithoutEdges([&] { return real_TryLock##name(mutex); }));            \
  }                                                                                          \
  RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__1" type lock, void, Lock##name, (void* mutex)) {        \
    LockLibcxxMutex(RACEGATE_CALLER(), mutex, mode, real_TryLock##name, real_Lock##name);    \
  }                                                                                          \
  RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__1" type unlock, void, Unlock##name, (void* mutex)) {    \
    if (is_timed) runtime::Release(runtime::Posix(mutex));                                   \
    runtime::CheckHeldAs(RACEGATE_CALLER(), Modelled(mutex), mode);                          \
    BeforeUnlock(RACEGATE_CALLER(), mutex);                                                  \
    WithoutEdges([&] { real_Unlock##name(mutex); });                                         \
  }

#define RACEGATE_LIBCXX_MUTEX(name, type, is_timed)                                         \
  RACEGATE_LIBCXX_CONSTRUCTOR(name, type)                                                   \
  RACEGATE_LIBCXX_LOCK(name, type, "4lockEv", "8try_lockEv", "6unlockEv", Mode::kExclusive, \
                       is_timed)

#define RACEGATE_LIBCXX_SHARED_MUTEX(name, type, is_timed)                              \
  RACEGATE_LIBCXX_MUTEX(name, type, is_timed)                                           \
  RACEGATE_LIBCXX_LOCK(name##ForReader, type, "11lock_sharedEv", "15try_lock_sharedEv", \
                       "13unlock_sharedEv", Mode::kShared, is_timed)

RACEGATE_LIBCXX_MUTEX(Timed, "11timed_mutex", true)
RACEGATE_LIBCXX_MUTEX(RecursiveTimed, "21recursive_timed_mutex", true)
RACEGATE_LIBCXX_SHARED_MUTEX(Shared, "19__shared_mutex_base", false)
RACEGATE_LIBCXX_SHARED_MUTEX(SharedTimed, "18shared_timed_mutex", true)

}  // namespace racegate::annotations
