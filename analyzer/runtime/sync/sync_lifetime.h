// The making and the end of sync objects. For a POSIX object both are writes to its first byte, and
// each use is an atomic read of it. A lock must not be held at either.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_SYNC_LIFETIME_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_SYNC_LIFETIME_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// These enter the runtime themselves.

// A use of a POSIX object, other than taking or releasing a lock.
void UseObject(Caller caller, const volatile void* object);
// Reports a call on an object that was destroyed and not made again.
void CheckNotDestroyed(Caller caller, SyncRef object);

// The rest is for use inside a Scope.

// The site of a POSIX call on the object, or Site{} if that is no access.
engine::Site SiteOfSyncCall(Thread& thread, Caller caller, SyncRef object,
                            records::AccessKind kind);

// In the child of a fork, which may well initialize the locks that were held.
void AbandonHeldLocks(const base::Vector<OsThread*>& os_threads);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_SYNC_LIFETIME_H_
