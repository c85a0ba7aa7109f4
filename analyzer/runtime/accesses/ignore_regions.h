// Ignore regions that are never ended, and so hide all the rest of their thread. For use inside a
// Scope, with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_IGNORE_REGIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_IGNORE_REGIONS_H_

#include "analyzer/base/containers.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

void CheckRegionsAtThreadEnd(Thread& thread);
// For a stopped world, on the thread that exits.
void CheckRegionsAtExit(const base::Vector<OsThread*>& os_threads);

// In the child of a fork: they are the parent's to end.
void ForgetRegions(Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_IGNORE_REGIONS_H_
