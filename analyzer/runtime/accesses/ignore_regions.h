// Keeps ignore regions from hiding more than the code inside them: a signal handler, or all the
// rest of their thread. For use inside a Scope, with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_IGNORE_REGIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_IGNORE_REGIONS_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Around a signal handler that begins with `handler_depth` others under way. The second also stands
// for deeper ones that a jump has left, and needs a thread that has flushed.
void SuspendIgnoring(Thread& thread, uint32_t handler_depth);
void ResumeIgnoring(Thread& thread, uint32_t handler_depth);

void CheckRegionsAtThreadEnd(Thread& thread);
// For a stopped world, on the thread that exits.
void CheckRegionsAtExit(const base::Vector<OsThread*>& os_threads);

// In the child of a fork: they are the parent's to end.
void ForgetRegions(Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_IGNORE_REGIONS_H_
