// Finds threads that wait for one another for good. Everything here enters the runtime itself.
//
// A thread that blocks in an interceptor wakes now and then to look. One that waits in the
// program's own code cannot, so a watcher thread looks for it, and lives only while it is needed.

#ifndef RACEGATE_ANALYZER_RUNTIME_DEADLOCK_H_
#define RACEGATE_ANALYZER_RUNTIME_DEADLOCK_H_

#include <ctime>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"

namespace racegate::runtime {

void InitDeadlocks();

// As WaitBegan, for a thread that will call LookForDeadlock itself.
void InterceptedWaitBegan(Caller caller, SyncRef lock, Mode mode);
// As WaitBegan, for a writer behind which new readers must queue. It cannot wake to look, since
// that would let them in.
void PreferredWriterWaitBegan(Caller caller, SyncRef lock);
// The thread has let go of `mutex` to wait on a condition variable. However that wait ends, it does
// not return without the mutex: so it waits for the mutex's holder from the start. It need not
// look: no cycle has only such waits, since the last to begin would have held another's lock.
void ConditionWaitBegan(Caller caller, SyncRef mutex);
void JoinBegan(Caller caller, engine::Epoch thread);
void WaitEnded();

// When a blocked thread should next look.
timespec NextLook(clockid_t clock);
// Reports a deadlock and ends the process, if there is one.
void LookForDeadlock();

void WatchForDeadlocks();
// In the child of a fork.
void ForgetWatcher();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_DEADLOCK_H_
