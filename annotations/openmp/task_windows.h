// Tasks as windows. Those that a task creates until it next waits are the windows of one launch,
// and so is what the creator does meanwhile. The model's signals order them.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_TASK_WINDOWS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_TASK_WINDOWS_H_

#include <atomic>
#include <cstdint>

#include "analyzer/runtime/api/windows.h"

namespace racegate::annotations::openmp {

struct Task;

// The launch ends once its creator has left it, and its tasks have completed.
struct Fork {
  explicit Fork(runtime::Launch* begun) : launch(begun) {}
  ~Fork() { runtime::EndLaunch(launch); }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;

  runtime::Launch* const launch;
  // One of its tasks did not wait for its own, so a taskwait does not end it.
  std::atomic<bool> has_orphans{false};
};

// The creator may defer the task. `origin` is where.
void AddToFork(Task& task, Task& creator, uintptr_t frame, uintptr_t origin);
void LeaveFork(Task& creator);
// At the end of a taskwait.
void JoinFork(Task& creator);

// The tasks of a taskgroup or of a share have forks of their own. These nest.
void BeginForkScope(Task& creator);
void EndForkScope(Task& creator);
// At a barrier, or at the end of the task.
void LeaveAllForks(Task& creator);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_TASK_WINDOWS_H_
