// The model's record of OpenMP's teams and tasks.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_TASK_H_
#define RACEGATE_ANNOTATIONS_OPENMP_TASK_H_

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "annotations/openmp/dependences.h"
#include "annotations/openmp/ompt.h"
#include "annotations/support/logical_launch.h"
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

// What is left of a thread's share of a loop that the model hands out in pieces.
struct Pieces {
  uint64_t next = 0;
  uint64_t left = 0;
  uint64_t size = 0;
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
  bool running = false;
  // From its creation or suspension to when it runs, and from its body's end to its completion.
  ForkJoinSignal ready;
  Signal fulfilled;
  unsigned flags = 0;
  bool alone = false;                    // Its team has one thread, but may have had more.
  runtime::Window* suspended = nullptr;  // The windows that it is in, while it is not running.

  runtime::Window* displaced = nullptr;  // Those of the task on top of which it runs a part.

  // The rest is for `--all-schedules`. The children that a task creates from one wait to the next
  // are the windows of a launch, which ends with the last of them.
  std::shared_ptr<LogicalLaunch> launch;
  std::shared_ptr<LogicalLaunch> childrens_launch;
  runtime::Launch* window = nullptr;
  base::Vector<std::pair<uintptr_t, size_t>> scratch;  // Until its window ends.

  // An implicit task's private variables lie below `frame`; null if that is not known.
  const void* frame = nullptr;
  base::Owned<LogicalLaunch> loop;
  Pieces pieces;
  bool in_sections = false;
  bool in_doacross = false;
  bool knows_its_number = false;
  bool allocates_scratch = false;
};

// Null on a thread that is in no task.
Task* CurrentTask();

inline Task* TaskOf(const ToolData* data) {
  return data == nullptr ? nullptr : static_cast<Task*>(data->pointer);
}

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_TASK_H_
