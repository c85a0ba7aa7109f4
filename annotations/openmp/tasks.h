// The model of OpenMP's parallel regions, barriers and tasks. The adapters of libomp and libgomp
// tell it what their runtime does. A `frame` is where the frames of the program's code will begin.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_TASKS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_TASKS_H_

#include <cstdint>
#include <memory>

#include "analyzer/base/containers.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"

namespace racegate::annotations::openmp {

struct Region {
  // Workers may keep the team for longer than the region lasts.
  std::shared_ptr<Team> team;
  Task* encountering;
  bool has_windows;  // False if the program has chosen to run it on one thread.
};

// On the encountering thread, before the team starts and after its last barrier.
Region BeginRegion(Task* encountering, bool has_windows, uintptr_t frame, uintptr_t origin);
void EndRegion(const Region& region);

// A thread's initial task has no region.
base::Owned<Task> BeginImplicitTask(const Region* region, unsigned threads, unsigned index,
                                    uintptr_t frame);

// Around a barrier, a taskwait or a whole taskgroup.
void BeginSync(SyncKind kind, Task& task);
void EndSync(SyncKind kind, Task& task);

// The task is no window yet, and its creator has not released `ready`.
base::Owned<Task> NewExplicitTask(const Task& creator, std::shared_ptr<Children> siblings,
                                  unsigned flags);

// A child that runs to its end at once, and is no window, is part of its creator's windows.
bool RunsInsideCreator(const Task& task);

// The thread starts or resumes the task.
void Run(Task& task, uintptr_t frame);

// Ends the task's window, and releases to all that wait for it. A detached task does so twice.
void Finish(Task& task, uintptr_t frame);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_TASKS_H_
