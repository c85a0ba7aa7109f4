// The process's lock graph, and the records of its cycles. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_LOCK_ORDER_H_
#define RACEGATE_ANALYZER_RUNTIME_LOCK_ORDER_H_

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/runtime/os_thread.h"
#include "analyzer/runtime/sync_object.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// The thread has taken `wanted`, which is not yet among those it holds. No page may be locked.
void NoteNesting(Thread& thread, const engine::LockUse& wanted, bool can_block);

// These two may be called with a page locked.
void EndLockInGraph(engine::LockId lock);
// An object that was presumed a lock is a signal. No cycle through it is reported.
void DisproveLock(Thread& thread, SyncObject& object);

// For a stopped world: reports what is left, including the cycles through presumed locks.
void FinishLockOrder(const base::Vector<OsThread*>& os_threads);

// In the child of a fork.
void ForgetLockOrder();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_LOCK_ORDER_H_
