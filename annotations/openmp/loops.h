// Under `--all-schedules`, the chunks of a worksharing loop, or the sections, that one thread runs
// are the windows of a launch. Chunks on different threads are unordered in any case.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_

#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"

namespace racegate::annotations::openmp {

void ListenToLoops(const Ompt& ompt);

// For where a loop must have ended, since a cancelled one does not say so.
void EndLoop(Task& task);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_
