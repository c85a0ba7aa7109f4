// What condition variables need of their mutexes. For use outside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_MUTEXES_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_MUTEXES_H_

#include <pthread.h>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

// After the real lock, and before the real unlock.
void MutexLocked(Caller caller, pthread_mutex_t* mutex, Wait wait);
void MutexUnlocking(Caller caller, pthread_mutex_t* mutex);

// The real lock, for a thread that IsScheduledOn the mutex.
int LockMutexInTurn(Caller caller, pthread_mutex_t* mutex, Moment deadline);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_MUTEXES_H_
