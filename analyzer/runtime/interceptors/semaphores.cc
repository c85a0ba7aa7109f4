// POSIX semaphores and barriers.

#include <pthread.h>
#include <semaphore.h>

#include <cstring>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/sync/sync_lifetime.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

namespace {

// sem_open maps one that other processes share, by a call that is not intercepted.
bool IsPrivate(const sem_t* semaphore) {
  constexpr size_t kSharedOffset = 8;
  int shared = 0;
  std::memcpy(&shared, semaphore->__size + kSharedOffset, sizeof shared);
  return shared == 0;
}

int TakeInTurn(const Step& step, sem_t* semaphore, Moment deadline) {
  for (Woken woken = Woken::kByWake;; woken = AwaitWake({step, deadline})) {
    pthread_testcancel();
    const int saved_errno = errno;
    if (RACEGATE_REAL(sem_trywait)(semaphore) == 0) return 0;
    if (woken != Woken::kByWake) {
      errno = woken == Woken::kByDeadline ? ETIMEDOUT : EINTR;
      return -1;
    }
    errno = saved_errno;
  }
}

// `use(step)` returns 0 if it has seen the posts so far.
template <typename Use>
int UseSemaphore(Caller caller, sem_t* semaphore, const Use& use) {
  const Step step{records::Operation::kSemaphoreWait, caller, Address(semaphore)};
  events::AboutTo(step);
  UseObject(caller, semaphore);
  const int result = use(step);
  if (result == 0) Acquire(Posix(semaphore));
  return result;
}

// `until` may be null.
template <typename RealWait>
int WaitOnSemaphore(Caller caller, sem_t* semaphore, clockid_t clock, const timespec* until,
                    const RealWait& real_wait) {
  return UseSemaphore(caller, semaphore, [&](const Step& step) {
    if (!IsPrivate(semaphore) || !IsValidTime(until)) return real_wait();
    if (events::IsScheduled()) return TakeInTurn(step, semaphore, events::DeadlineAt(clock, until));
    // A wait that does not block must not start the search for a deadlock.
    pthread_testcancel();
    const int saved_errno = errno;
    if (RACEGATE_REAL(sem_trywait)(semaphore) == 0) return 0;
    errno = saved_errno;
    return Await(step, until == nullptr, real_wait);
  });
}

// The real wait's part, for a thread that IsScheduledOn the barrier. It counts in libc's own
// fields, and leaves them as libc's destruction expects.
int MeetInTurn(const Step& step, pthread_barrier_t* barrier) {
  struct Fields {
    uint32_t arrived;
    uint32_t round;
    uint32_t count;
  };
  auto& fields = *reinterpret_cast<Fields*>(barrier);
  if (++fields.arrived < fields.count) {
    for (const uint32_t round = fields.round; fields.round == round;) AwaitWake({step});
    return 0;
  }
  fields.arrived = 0;
  ++fields.round;
  events::Wake(barrier);
  return PTHREAD_BARRIER_SERIAL_THREAD;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, sem_init, sem_t* semaphore, int shared, unsigned value) {
  Initialize(RACEGATE_CALLER(), Posix(semaphore));
  return RACEGATE_REAL(sem_init)(semaphore, shared, value);
}

RACEGATE_INTERCEPTOR(int, sem_destroy, sem_t* semaphore) {
  Destroy(RACEGATE_CALLER(), Posix(semaphore));
  return RACEGATE_REAL(sem_destroy)(semaphore);
}

RACEGATE_INTERCEPTOR(int, sem_post, sem_t* semaphore) {
  events::AboutTo({records::Operation::kSemaphorePost, RACEGATE_CALLER(), Address(semaphore)});
  UseObject(RACEGATE_CALLER(), semaphore);
  Release(Posix(semaphore));
  return UnlockAndWake(semaphore, [&] { return RACEGATE_REAL(sem_post)(semaphore); });
}

RACEGATE_INTERCEPTOR(int, sem_wait, sem_t* semaphore) {
  return WaitOnSemaphore(RACEGATE_CALLER(), semaphore, CLOCK_MONOTONIC, nullptr,
                         [&] { return RACEGATE_REAL(sem_wait)(semaphore); });
}

RACEGATE_INTERCEPTOR(int, sem_trywait, sem_t* semaphore) {
  return UseSemaphore(RACEGATE_CALLER(), semaphore,
                      [&](const Step&) { return RACEGATE_REAL(sem_trywait)(semaphore); });
}

RACEGATE_INTERCEPTOR(int, sem_timedwait, sem_t* semaphore, const timespec* until) {
  return WaitOnSemaphore(RACEGATE_CALLER(), semaphore, CLOCK_REALTIME, until, [&] {
    return RACEGATE_REAL(sem_timedwait)(semaphore, RealDeadline(CLOCK_REALTIME, until).Get());
  });
}

RACEGATE_INTERCEPTOR(int, sem_clockwait, sem_t* semaphore, clockid_t clock, const timespec* until) {
  return WaitOnSemaphore(RACEGATE_CALLER(), semaphore, clock, until, [&] {
    return RACEGATE_REAL(sem_clockwait)(semaphore, clock, RealDeadline(clock, until).Get());
  });
}

RACEGATE_INTERCEPTOR(int, sem_getvalue, sem_t* semaphore, int* value) {
  return UseSemaphore(RACEGATE_CALLER(), semaphore,
                      [&](const Step&) { return RACEGATE_REAL(sem_getvalue)(semaphore, value); });
}

RACEGATE_INTERCEPTOR(int, pthread_barrier_init, pthread_barrier_t* barrier,
                     const pthread_barrierattr_t* attributes, unsigned count) {
  Initialize(RACEGATE_CALLER(), Posix(barrier));
  CreateBarrier(Posix(barrier), count);
  return RACEGATE_REAL(pthread_barrier_init)(barrier, attributes, count);
}

RACEGATE_INTERCEPTOR(int, pthread_barrier_destroy, pthread_barrier_t* barrier) {
  AwaitDepartures(Posix(barrier));
  Destroy(RACEGATE_CALLER(), Posix(barrier));
  return RACEGATE_REAL(pthread_barrier_destroy)(barrier);
}

RACEGATE_INTERCEPTOR(int, pthread_barrier_wait, pthread_barrier_t* barrier) {
  const Step step{records::Operation::kBarrier, RACEGATE_CALLER(), Address(barrier)};
  events::AboutTo(step);
  UseObject(step.caller, barrier);
  Arrive(Posix(barrier));
  const int result =
      IsScheduledOn(barrier) ? MeetInTurn(step, barrier) : Await(step, /*is_endless=*/true, [&] {
        return RACEGATE_REAL(pthread_barrier_wait)(barrier);
      });
  Depart(Posix(barrier));
  return result;
}

}  // namespace racegate::runtime
