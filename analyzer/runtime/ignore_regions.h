// Ignore regions that are never ended, and so hide all the rest of their thread. For use inside a
// Scope, with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_IGNORE_REGIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_IGNORE_REGIONS_H_

#include "analyzer/base/containers.h"
#include "analyzer/runtime/os_thread.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

void CheckRegionsAtThreadEnd(Thread& thread);
// For a stopped world, on the thread that exits.
void CheckRegionsAtExit(const base::Vector<OsThread*>& os_threads);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_IGNORE_REGIONS_H_
