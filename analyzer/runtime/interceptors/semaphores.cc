// POSIX semaphores and barriers.

#include <pthread.h>
#include <semaphore.h>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/sync/sync_lifetime.h"

namespace racegate::runtime {

namespace {

template <typename RealWait, typename... Arguments>
int WaitOnSemaphore(Caller caller, RealWait real_wait, sem_t* semaphore, Arguments... arguments) {
  UseObject(caller, semaphore);
  const int result = real_wait(semaphore, arguments...);
  if (result == 0) Acquire(Posix(semaphore));
  return result;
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
  UseObject(RACEGATE_CALLER(), semaphore);
  Release(Posix(semaphore));
  return RACEGATE_REAL(sem_post)(semaphore);
}

RACEGATE_INTERCEPTOR(int, sem_wait, sem_t* semaphore) {
  return WaitOnSemaphore(RACEGATE_CALLER(), RACEGATE_REAL(sem_wait), semaphore);
}

RACEGATE_INTERCEPTOR(int, sem_trywait, sem_t* semaphore) {
  return WaitOnSemaphore(RACEGATE_CALLER(), RACEGATE_REAL(sem_trywait), semaphore);
}

RACEGATE_INTERCEPTOR(int, sem_timedwait, sem_t* semaphore, const timespec* until) {
  return WaitOnSemaphore(RACEGATE_CALLER(), RACEGATE_REAL(sem_timedwait), semaphore, until);
}

RACEGATE_INTERCEPTOR(int, sem_clockwait, sem_t* semaphore, clockid_t clock, const timespec* until) {
  return WaitOnSemaphore(RACEGATE_CALLER(), RACEGATE_REAL(sem_clockwait), semaphore, clock, until);
}

RACEGATE_INTERCEPTOR(int, sem_getvalue, sem_t* semaphore, int* value) {
  return WaitOnSemaphore(RACEGATE_CALLER(), RACEGATE_REAL(sem_getvalue), semaphore, value);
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
  UseObject(RACEGATE_CALLER(), barrier);
  Arrive(Posix(barrier));
  const int result = RACEGATE_REAL(pthread_barrier_wait)(barrier);
  Depart(Posix(barrier));
  return result;
}

}  // namespace racegate::runtime
