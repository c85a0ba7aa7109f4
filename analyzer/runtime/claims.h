// Checks annotations against the code under them. For use inside a Scope.
//
// Data that only an annotation orders may well be ordered by something out of sight: a system call,
// assembly, a library. It is a finding only if the hand-over itself was seen: the releaser's next
// atomic write went to the variable that the acquirer read last, and that variable is part of the
// object or was read inside the announced wait. Had those been a release and an acquire, they would
// have ordered the data.

#ifndef RACEGATE_ANALYZER_RUNTIME_CLAIMS_H_
#define RACEGATE_ANALYZER_RUNTIME_CLAIMS_H_

#include <cstdint>

#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/sync_object.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// Call before the thread joins the object's clock.
void NoteClaimedAcquire(Thread& thread, const SyncObject& object, const engine::LockUse& use);
// The thread's first atomic write since an annotated release.
void NoteHandover(Thread& thread, uintptr_t variable);

records::Relation ClassifyClaim(const Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CLAIMS_H_
