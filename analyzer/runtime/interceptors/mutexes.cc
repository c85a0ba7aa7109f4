// POSIX mutexes, condition variables, reader-writer locks and spin locks.

#include <pthread.h>

#include <bit>
#include <cerrno>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/deadlocks/deadlock.h"
#include "analyzer/runtime/memory/own_allocator.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/sync/locks.h"
#include "analyzer/runtime/sync/sync_lifetime.h"
#include "analyzer/runtime/sync/waits.h"

namespace racegate::runtime {

namespace {

// std::mutex makes no call when it is built, and code that is not instrumented hides the write. So
// a mutex in use carries a mark in a field that only robust ones need, and building it wipes that.
constexpr uintptr_t kInUse = 1;
// One that the allocator takes must not order the program when it takes it outside malloc and free
// either, as at the end of a thread.
constexpr uintptr_t kInUseByAllocator = 2;

// For whoever holds the mutex.
bool BelongsToAllocator(const pthread_mutex_t* mutex) {
  return Address(mutex->__data.__list.__prev) == kInUseByAllocator;
}

void MutexUnlocking(Caller caller, pthread_mutex_t* mutex) {
  if (!BelongsToAllocator(mutex)) Unlocking(caller, Posix(mutex));
}

void MutexLocked(Caller caller, pthread_mutex_t* mutex, Wait wait) {
  constexpr int kRobustBit = 16;
  if (!IsActive()) return;
  if ((mutex->__data.__kind & kRobustBit) != 0) return LockedRobust(caller, Posix(mutex), wait);
  if (auto*& mark = mutex->__data.__list.__prev; Address(mark) != kInUse) [[unlikely]] {
    const bool is_allocators = BelongsToAllocator(mutex) || IsAllocatorsCall(caller);
    mark = std::bit_cast<__pthread_list_t*>(is_allocators ? kInUseByAllocator : kInUse);
    if (is_allocators) return WaitEnded();
    Forget(Posix(mutex));
  }
  Locked(caller, Posix(mutex), Mode::kExclusive, wait);
}

int AfterMutex(Caller caller, pthread_mutex_t* mutex, Wait wait, int result) {
  if (result == 0 || result == EOWNERDEAD) MutexLocked(caller, mutex, wait);
  if (result == EINVAL) CheckNotDestroyed(caller, Posix(mutex));
  if (result == EBUSY || result == ETIMEDOUT) UseObject(caller, mutex);
  return result;
}

int AfterLock(Caller caller, const volatile void* lock, Mode mode, Wait wait, int result) {
  result == 0 ? Locked(caller, Posix(lock), mode, wait) : UseObject(caller, lock);
  return result;
}

// Waits in slices, between which it looks for a deadlock. The real-time clock is the only one that
// every kind of mutex takes.
template <typename TimedLock>
__attribute__((noinline)) int WaitFor(Caller caller, const volatile void* lock, Mode mode,
                                      const TimedLock& timed_lock) {
  InterceptedWaitBegan(caller, Posix(lock), mode);
  for (;; LookForDeadlock()) {
    const timespec until = NextLook(CLOCK_REALTIME);
    const int result = timed_lock(&until);
    if (result == ETIMEDOUT) continue;
    if (result != 0) WaitEnded();
    return result;
  }
}

int LockRw(Caller caller, pthread_rwlock_t* lock, Mode mode, int (*try_lock)(pthread_rwlock_t*),
           int (*timed_lock)(pthread_rwlock_t*, const timespec*)) {
  int result = try_lock(lock);
  if (result == EBUSY && mode == Mode::kExclusive &&
      lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP) {
    PreferredWriterWaitBegan(caller, Posix(lock));
    result = RACEGATE_REAL(pthread_rwlock_wrlock)(lock);
    if (result != 0) WaitEnded();
  } else if (result == EBUSY) {
    result =
        WaitFor(caller, lock, mode, [&](const timespec* until) { return timed_lock(lock, until); });
  }
  return AfterLock(caller, lock, mode, Wait::kBlocking, result);
}

struct ConditionWait {
  Caller caller;
  pthread_mutex_t* mutex;
};

void Relocked(void* data) {
  const auto& wait = *static_cast<ConditionWait*>(data);
  MutexLocked(wait.caller, wait.mutex, Wait::kBlocking);
}

// The mutex is held again on every way out, cancellation included.
template <typename RealWait>
int WaitOnCondition(Caller caller, pthread_cond_t* condition, pthread_mutex_t* mutex,
                    const RealWait& real_wait) {
  ConditionWait wait{caller, mutex};
  // Only the start of a wait uses it: it may be destroyed as soon as its waiters have been woken.
  UseObject(caller, condition);
  MutexUnlocking(caller, mutex);
  ConditionWaitBegan(caller, Posix(mutex));
  int result = 0;
  pthread_cleanup_push(Relocked, &wait);
  result = real_wait();
  pthread_cleanup_pop(result != EPERM && result != ENOTRECOVERABLE);
  result == 0 ? WokenInWindow(Posix(condition)) : WaitEnded();
  return result;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, pthread_mutex_init, pthread_mutex_t* mutex,
                     const pthread_mutexattr_t* attributes) {
  Initialize(RACEGATE_CALLER(), Posix(mutex));
  return RACEGATE_REAL(pthread_mutex_init)(mutex, attributes);
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_destroy, pthread_mutex_t* mutex) {
  Destroy(RACEGATE_CALLER(), Posix(mutex));
  return RACEGATE_REAL(pthread_mutex_destroy)(mutex);
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_lock, pthread_mutex_t* mutex) {
  const Caller caller = RACEGATE_CALLER();
  shadow.PrefetchAttached(Address(mutex) % engine::kAddressLimit);
  int result = IsActive() ? RACEGATE_REAL(pthread_mutex_trylock)(mutex)
                          : RACEGATE_REAL(pthread_mutex_lock)(mutex);
  // Checking lengthens each critical section, but it is still far shorter than a sleep.
  constexpr int kMostSpins = 60;
  base::Backoff backoff;
  for (int spins = 0; result == EBUSY && spins < kMostSpins; ++spins) {
    backoff.Pause();
    // Relaxed: only the call takes the mutex.
    if (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) == 0)
      result = RACEGATE_REAL(pthread_mutex_trylock)(mutex);
  }
  if (result == EBUSY) {
    result = WaitFor(caller, mutex, Mode::kExclusive, [mutex](const timespec* until) {
      return RACEGATE_REAL(pthread_mutex_timedlock)(mutex, until);
    });
  }
  return AfterMutex(caller, mutex, Wait::kBlocking, result);
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_trylock, pthread_mutex_t* mutex) {
  return AfterMutex(RACEGATE_CALLER(), mutex, Wait::kMayGiveUp,
                    RACEGATE_REAL(pthread_mutex_trylock)(mutex));
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_timedlock, pthread_mutex_t* mutex, const timespec* until) {
  return AfterMutex(RACEGATE_CALLER(), mutex, Wait::kMayGiveUp,
                    RACEGATE_REAL(pthread_mutex_timedlock)(mutex, until));
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_clocklock, pthread_mutex_t* mutex, clockid_t clock,
                     const timespec* until) {
  return AfterMutex(RACEGATE_CALLER(), mutex, Wait::kMayGiveUp,
                    RACEGATE_REAL(pthread_mutex_clocklock)(mutex, clock, until));
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  // Relaxed: its holder reads its own value, and nobody else may call this.
  if (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) == 0) KnownUnlocked(Posix(mutex));
  MutexUnlocking(RACEGATE_CALLER(), mutex);
  return RACEGATE_REAL(pthread_mutex_unlock)(mutex);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_init, pthread_cond_t* condition,
                     const pthread_condattr_t* attributes) {
  Initialize(RACEGATE_CALLER(), Posix(condition));
  return RACEGATE_REAL(pthread_cond_init)(condition, attributes);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_signal, pthread_cond_t* condition) {
  SignalWindows(Posix(condition));
  return RACEGATE_REAL(pthread_cond_signal)(condition);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_broadcast, pthread_cond_t* condition) {
  SignalWindows(Posix(condition));
  return RACEGATE_REAL(pthread_cond_broadcast)(condition);
}

RACEGATE_INTERCEPTOR(int, pthread_cond_wait, pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return WaitOnCondition(RACEGATE_CALLER(), condition, mutex,
                         [&] { return RACEGATE_REAL(pthread_cond_wait)(condition, mutex); });
}

RACEGATE_INTERCEPTOR(int, pthread_cond_timedwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
                     const timespec* until) {
  return WaitOnCondition(RACEGATE_CALLER(), condition, mutex, [&] {
    return RACEGATE_REAL(pthread_cond_timedwait)(condition, mutex, until);
  });
}

RACEGATE_INTERCEPTOR(int, pthread_cond_clockwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
                     clockid_t clock, const timespec* until) {
  return WaitOnCondition(RACEGATE_CALLER(), condition, mutex, [&] {
    return RACEGATE_REAL(pthread_cond_clockwait)(condition, mutex, clock, until);
  });
}

RACEGATE_INTERCEPTOR(int, pthread_rwlock_init, pthread_rwlock_t* lock,
                     const pthread_rwlockattr_t* attributes) {
  Initialize(RACEGATE_CALLER(), Posix(lock));
  return RACEGATE_REAL(pthread_rwlock_init)(lock, attributes);
}

RACEGATE_INTERCEPTOR(int, pthread_rwlock_destroy, pthread_rwlock_t* lock) {
  Destroy(RACEGATE_CALLER(), Posix(lock));
  return RACEGATE_REAL(pthread_rwlock_destroy)(lock);
}

// The four ways to take a reader-writer lock in one mode.
#define RACEGATE_INTERCEPT_RWLOCK(rw, mode)                                                   \
  RACEGATE_INTERCEPTOR(int, pthread_rwlock_##rw##lock, pthread_rwlock_t* lock) {              \
    if (!IsActive()) {                                                                        \
      return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kBlocking,                        \
                       RACEGATE_REAL(pthread_rwlock_##rw##lock)(lock));                       \
    }                                                                                         \
    return LockRw(RACEGATE_CALLER(), lock, mode, RACEGATE_REAL(pthread_rwlock_try##rw##lock), \
                  RACEGATE_REAL(pthread_rwlock_timed##rw##lock));                             \
  }                                                                                           \
  RACEGATE_INTERCEPTOR(int, pthread_rwlock_try##rw##lock, pthread_rwlock_t* lock) {           \
    return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kMayGiveUp,                         \
                     RACEGATE_REAL(pthread_rwlock_try##rw##lock)(lock));                      \
  }                                                                                           \
  RACEGATE_INTERCEPTOR(int, pthread_rwlock_timed##rw##lock, pthread_rwlock_t* lock,           \
                       const timespec* until) {                                               \
    return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kMayGiveUp,                         \
                     RACEGATE_REAL(pthread_rwlock_timed##rw##lock)(lock, until));             \
  }                                                                                           \
  RACEGATE_INTERCEPTOR(int, pthread_rwlock_clock##rw##lock, pthread_rwlock_t* lock,           \
                       clockid_t clock, const timespec* until) {                              \
    return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kMayGiveUp,                         \
                     RACEGATE_REAL(pthread_rwlock_clock##rw##lock)(lock, clock, until));      \
  }

RACEGATE_INTERCEPT_RWLOCK(rd, Mode::kShared)
RACEGATE_INTERCEPT_RWLOCK(wr, Mode::kExclusive)

RACEGATE_INTERCEPTOR(int, pthread_rwlock_unlock, pthread_rwlock_t* lock) {
  Unlocking(RACEGATE_CALLER(), Posix(lock));
  return RACEGATE_REAL(pthread_rwlock_unlock)(lock);
}

RACEGATE_INTERCEPTOR(int, pthread_spin_init, pthread_spinlock_t* lock, int shared) {
  Initialize(RACEGATE_CALLER(), Posix(lock));
  return RACEGATE_REAL(pthread_spin_init)(lock, shared);
}

RACEGATE_INTERCEPTOR(int, pthread_spin_destroy, pthread_spinlock_t* lock) {
  Destroy(RACEGATE_CALLER(), Posix(lock));
  return RACEGATE_REAL(pthread_spin_destroy)(lock);
}

RACEGATE_INTERCEPTOR(int, pthread_spin_lock, pthread_spinlock_t* lock) {
  constexpr int kTriesBetweenLooks = 1000;
  const Caller caller = RACEGATE_CALLER();
  int result = IsActive() ? RACEGATE_REAL(pthread_spin_trylock)(lock)
                          : RACEGATE_REAL(pthread_spin_lock)(lock);
  if (result == EBUSY) {
    base::Backoff backoff;
    result = WaitFor(caller, lock, Mode::kExclusive, [&](const timespec*) {
      for (int i = 0; i < kTriesBetweenLooks; ++i, backoff.Pause()) {
        if (RACEGATE_REAL(pthread_spin_trylock)(lock) == 0) return 0;
      }
      return ETIMEDOUT;
    });
  }
  return AfterLock(caller, lock, Mode::kExclusive, Wait::kBlocking, result);
}

RACEGATE_INTERCEPTOR(int, pthread_spin_trylock, pthread_spinlock_t* lock) {
  return AfterLock(RACEGATE_CALLER(), lock, Mode::kExclusive, Wait::kMayGiveUp,
                   RACEGATE_REAL(pthread_spin_trylock)(lock));
}

RACEGATE_INTERCEPTOR(int, pthread_spin_unlock, pthread_spinlock_t* lock) {
  Unlocking(RACEGATE_CALLER(), Posix(lock));
  return RACEGATE_REAL(pthread_spin_unlock)(lock);
}

}  // namespace racegate::runtime
