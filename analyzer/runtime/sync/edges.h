// Edges through objects that nobody holds. For a thread inside a Scope that has flushed, and an
// object whose page is locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_EDGES_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_EDGES_H_

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// A Scope for one synchronization: it has flushed, and is false if the thread ignores those.
class SyncScope {
 public:
  __attribute__((always_inline)) SyncScope() {
    if (!*this) return;
    Flush(*scope_);
    ++scope_->totals.syncs;
  }
  explicit operator bool() const { return scope_ && scope_->ignoring_sync == 0; }
  Thread& operator*() const { return *scope_; }
  Thread* operator->() const { return &*scope_; }

 private:
  Scope scope_;
};

// Outside a Scope. What lies under a model or an annotation is not seen, so its own calls are where
// another thread may run.
inline void AboutToHandOver(Caller caller, SyncRef object) {
  if (object.space == Space::kModel || object.space == Space::kAnnotation)
    events::AboutTo({records::Operation::kHandOver, caller, object.address});
}

// `claimed` marks an edge that is to be checked against the real ones.
void ReleaseSignal(Thread& thread, SyncObject& object, Edge edge);
void AcquireSignal(Thread& thread, SyncObject& object, Edge edge, bool claimed);
void ArriveAt(Thread& thread, SyncObject& object);
void DepartFrom(Thread& thread, SyncObject& object, bool claimed);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_EDGES_H_
