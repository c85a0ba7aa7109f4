// Notes what a thread is blocked on. Everything here enters the runtime itself.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_WAITS_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_WAITS_H_

#include <cstdint>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

// As WaitBegan, for a thread that wakes now and then to look for a deadlock itself.
void InterceptedWaitBegan(Caller caller, SyncRef lock, Mode mode);
// As WaitBegan, for a writer behind which new readers must queue. It cannot wake to look, since
// that would let them in.
void PreferredWriterWaitBegan(Caller caller, SyncRef lock);
// The thread has let go of `mutex` to wait on a condition variable. However that wait ends, it does
// not return without the mutex: so it waits for the mutex's holder from the start. It need not
// look: no cycle has only such waits, since the last to begin would have held another's lock.
void ConditionWaitBegan(Caller caller, SyncRef mutex);
// Before a wait, or a signal. Neither orders anything, but a report can point to them.
void UseCondition(Caller caller, const volatile void* condition, bool signals);
void JoinBegan(Caller caller, engine::Epoch thread);
void WaitEnded();

// Around a wait that has no deadline, and from which the thread cannot wake to look. It may be part
// of one of those above.
void EndlessWaitBegan(const Step& step);
void EndlessWaitEnded();
// Has a deadlock looked for, if all threads but so many are in such waits.
void WatchIfAllWait(uint32_t ending_threads);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_WAITS_H_
