// POSIX mutexes, reader-writer locks and spin locks.

#include "analyzer/runtime/interceptors/mutexes.h"

#include <pthread.h>

#include <bit>
#include <cerrno>

#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/deadlocks/deadlock.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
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

}  // namespace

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

int LockMutexInTurn(Caller caller, pthread_mutex_t* mutex, Moment deadline) {
  return LockInTurn(caller, Posix(mutex), Mode::kExclusive, deadline, [mutex] {
    // Only the timed call says that the thread already holds a mutex that checks for errors.
    constexpr int kTypeBits = 3;
    return (mutex->__data.__kind & kTypeBits) == PTHREAD_MUTEX_ERRORCHECK
               ? RACEGATE_REAL(pthread_mutex_timedlock)(mutex, &kLongAgo)
               : RACEGATE_REAL(pthread_mutex_trylock)(mutex);
  });
}

namespace {

void AboutToTry(Caller caller, const volatile void* lock) {
  events::AboutTo({records::Operation::kLock, caller, Address(lock)});
}

void AboutToUnlock(Caller caller, const volatile void* lock) {
  events::AboutTo({records::Operation::kUnlock, caller, Address(lock)});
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

using TimedRwLock = int (*)(pthread_rwlock_t*, const timespec*);

int LockRwInTurn(Caller caller, pthread_rwlock_t* lock, Mode mode, TimedRwLock timed_lock,
                 Moment deadline) {
  const int result =
      LockInTurn(caller, Posix(lock), mode, deadline, [&] { return timed_lock(lock, &kLongAgo); });
  return AfterLock(caller, lock, mode, deadline == kNever ? Wait::kBlocking : Wait::kMayGiveUp,
                   result);
}

int LockRw(Caller caller, pthread_rwlock_t* lock, Mode mode, int (*try_lock)(pthread_rwlock_t*),
           TimedRwLock timed_lock) {
  // Only the kernel's wait makes readers queue behind a writer.
  if (IsScheduledOn(lock) && lock->__data.__flags != PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP)
    return LockRwInTurn(caller, lock, mode, timed_lock, kNever);
  AboutToTry(caller, lock);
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
  if (IsScheduledOn(mutex))
    return AfterMutex(caller, mutex, Wait::kBlocking, LockMutexInTurn(caller, mutex, kNever));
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
  AboutToTry(RACEGATE_CALLER(), mutex);
  return AfterMutex(RACEGATE_CALLER(), mutex, Wait::kMayGiveUp,
                    RACEGATE_REAL(pthread_mutex_trylock)(mutex));
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_timedlock, pthread_mutex_t* mutex, const timespec* until) {
  return AfterMutex(
      RACEGATE_CALLER(), mutex, Wait::kMayGiveUp,
      IsScheduledOn(mutex) && IsValidTime(until)
          ? LockMutexInTurn(RACEGATE_CALLER(), mutex, events::DeadlineAt(CLOCK_REALTIME, until))
          : RACEGATE_REAL(pthread_mutex_timedlock)(mutex,
                                                   RealDeadline(CLOCK_REALTIME, until).Get()));
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_clocklock, pthread_mutex_t* mutex, clockid_t clock,
                     const timespec* until) {
  return AfterMutex(
      RACEGATE_CALLER(), mutex, Wait::kMayGiveUp,
      IsScheduledOn(mutex) && IsValidTime(until)
          ? LockMutexInTurn(RACEGATE_CALLER(), mutex, events::DeadlineAt(clock, until))
          : RACEGATE_REAL(pthread_mutex_clocklock)(mutex, clock, RealDeadline(clock, until).Get()));
}

RACEGATE_INTERCEPTOR(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  AboutToUnlock(RACEGATE_CALLER(), mutex);
  // Relaxed: its holder reads its own value, and nobody else may call this.
  if (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) == 0) KnownUnlocked(Posix(mutex));
  MutexUnlocking(RACEGATE_CALLER(), mutex);
  return UnlockAndWake(mutex, [&] { return RACEGATE_REAL(pthread_mutex_unlock)(mutex); });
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
    AboutToTry(RACEGATE_CALLER(), lock);                                                      \
    return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kMayGiveUp,                         \
                     RACEGATE_REAL(pthread_rwlock_try##rw##lock)(lock));                      \
  }                                                                                           \
  RACEGATE_INTERCEPTOR(int, pthread_rwlock_timed##rw##lock, pthread_rwlock_t* lock,           \
                       const timespec* until) {                                               \
    if (IsScheduledOn(lock) && IsValidTime(until)) {                                          \
      return LockRwInTurn(RACEGATE_CALLER(), lock, mode,                                      \
                          RACEGATE_REAL(pthread_rwlock_timed##rw##lock),                      \
                          events::DeadlineAt(CLOCK_REALTIME, until));                         \
    }                                                                                         \
    return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kMayGiveUp,                         \
                     RACEGATE_REAL(pthread_rwlock_timed##rw##lock)(                           \
                         lock, RealDeadline(CLOCK_REALTIME, until).Get()));                   \
  }                                                                                           \
  RACEGATE_INTERCEPTOR(int, pthread_rwlock_clock##rw##lock, pthread_rwlock_t* lock,           \
                       clockid_t clock, const timespec* until) {                              \
    if (IsScheduledOn(lock) && IsValidTime(until)) {                                          \
      return LockRwInTurn(RACEGATE_CALLER(), lock, mode,                                      \
                          RACEGATE_REAL(pthread_rwlock_timed##rw##lock),                      \
                          events::DeadlineAt(clock, until));                                  \
    }                                                                                         \
    return AfterLock(RACEGATE_CALLER(), lock, mode, Wait::kMayGiveUp,                         \
                     RACEGATE_REAL(pthread_rwlock_clock##rw##lock)(                           \
                         lock, clock, RealDeadline(clock, until).Get()));                     \
  }

RACEGATE_INTERCEPT_RWLOCK(rd, Mode::kShared)
RACEGATE_INTERCEPT_RWLOCK(wr, Mode::kExclusive)

RACEGATE_INTERCEPTOR(int, pthread_rwlock_unlock, pthread_rwlock_t* lock) {
  AboutToUnlock(RACEGATE_CALLER(), lock);
  Unlocking(RACEGATE_CALLER(), Posix(lock));
  return UnlockAndWake(lock, [&] { return RACEGATE_REAL(pthread_rwlock_unlock)(lock); });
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
  if (IsScheduledOn(lock)) {
    return AfterLock(caller, lock, Mode::kExclusive, Wait::kBlocking,
                     LockInTurn(caller, Posix(lock), Mode::kExclusive, kNever,
                                [&] { return RACEGATE_REAL(pthread_spin_trylock)(lock); }));
  }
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
  AboutToTry(RACEGATE_CALLER(), lock);
  return AfterLock(RACEGATE_CALLER(), lock, Mode::kExclusive, Wait::kMayGiveUp,
                   RACEGATE_REAL(pthread_spin_trylock)(lock));
}

RACEGATE_INTERCEPTOR(int, pthread_spin_unlock, pthread_spinlock_t* lock) {
  AboutToUnlock(RACEGATE_CALLER(), lock);
  Unlocking(RACEGATE_CALLER(), Posix(lock));
  return UnlockAndWake(lock, [&] { return RACEGATE_REAL(pthread_spin_unlock)(lock); });
}

}  // namespace racegate::runtime
