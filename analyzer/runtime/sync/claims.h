// Checks annotations against the code under them. For use inside a Scope.
//
// Data that only an annotation orders may well be ordered by something out of sight: a system call,
// assembly, a library. It is a finding only if the hand-over itself was seen: the releaser's next
// atomic write went to the variable that the acquirer read last, and that variable is part of the
// object or was read inside the announced wait. Had those been a release and an acquire, they would
// have ordered the data.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_CLAIMS_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_CLAIMS_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// What is known of the real synchronization under this thread's annotations.
struct Claims {
  // The latest annotated acquire that ordered more than the real edges had.
  engine::LockUse latest{};
  uintptr_t latest_atomic = 0;  // The variable by which it seems to have been handed over.

  uintptr_t last_atomic_read = 0;
  uintptr_t prepared = 0;  // The annotated object for which it has waited since before that read.
  uintptr_t just_released = 0;  // An annotated object, until the next atomic write.
  uint64_t last_handover = 0;

  base::Vector<engine::LockUse> open_prepares;
};

// Call before the thread joins the object's clock.
void NoteClaimedAcquire(Thread& thread, const SyncObject& object, const engine::LockUse& use);
// The thread's first atomic write since an annotated release.
void NoteHandover(Thread& thread, uintptr_t variable);

records::Relation ClassifyClaim(const Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_CLAIMS_H_
