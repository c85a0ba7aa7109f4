// Waits for tasks under racegate's scheduler.
//
// libomp waits for a task that another thread runs in a loop that never yields, and whose state
// never repeats. So the waiting thread first runs tasks and yields by turns, until that loop would
// end at once. With no scheduler, nothing here does anything.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_LIBOMP_TASK_WAITS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_LIBOMP_TASK_WAITS_H_

#include "annotations/openmp/task.h"

namespace racegate::annotations::openmp {

void CountCreated(const Task& task);
// Its clauses come after its creation. If it stands for a taskwait, this waits.
void NoteDependences(const Task& task);
// No step of the scheduler may come between this and libomp's own count.
void CountFinished(const Task& task);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_LIBOMP_TASK_WAITS_H_
