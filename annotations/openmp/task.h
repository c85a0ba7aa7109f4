// The model's record of OpenMP's teams and tasks.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_TASK_H_
#define RACEGATE_ANNOTATIONS_OPENMP_TASK_H_

#include <array>
#include <memory>

#include "annotations/openmp/dependences.h"
#include "annotations/openmp/ompt.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::openmp {

struct Team {
  ForkJoinSignal forked;
  // Barriers take turns: a thread may reach the next before another has left this one, but not the
  // one after that.
  std::array<ForkJoinSignal, 2> barriers;
  Iterations iterations;
};

struct TaskGroup {
  std::shared_ptr<TaskGroup> outer;
  ForkJoinSignal finished;
};

// What a task's children share. It outlives a parent that does not wait for them.
struct Children {
  ForkJoinSignal finished;
  SiblingDependences dependences;
};

// Only the thread that runs a task uses its record.
struct Task {
  std::shared_ptr<Team> team;
  unsigned barrier = 0;  // The index of the next one.
  std::shared_ptr<TaskGroup> group;
  std::shared_ptr<Children> siblings;  // Null for an implicit task.
  std::shared_ptr<Children> children;
  TaskDependences dependences;
  bool started = false;
  // From its creation or suspension to when it runs, and from its body's end to its completion.
  ForkJoinSignal ready;
  Signal fulfilled;
};

inline Task* TaskOf(const ToolData* data) {
  return data == nullptr ? nullptr : static_cast<Task*>(data->pointer);
}

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_TASK_H_
