// Takes the accesses out of a MissQueue. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_QUEUED_MISSES_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_QUEUED_MISSES_H_

#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// For a miss that a stub could not queue. Gathers it after those that wait, and opens the queue.
void GatherAndOpenQueue(Thread& thread, const Source& source, uintptr_t address);

// For an open queue, before its stack context's streams are drained in the same way.
void DrainQueue(Thread& thread, StackContext& stack_context, Drain how);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_QUEUED_MISSES_H_
