#include "annotations/openmp/libomp_task_waits.h"

#include <sched.h>

#include "analyzer/runtime/api/process.h"
#include "annotations/openmp/ompt.h"
#include "annotations/support/interpose.h"

namespace racegate::annotations::openmp {

namespace {

constinit Original<int(void*)> thread_number{"libomp", "__kmpc_global_thread_num"};
constinit Original<int(void*, int, int)> run_one_task{"libomp", "__kmpc_omp_taskyield"};

template <typename Condition>
void RunTasksWhile(const Condition& condition) {
  if (!runtime::HasScheduler()) return;
  // A yield runs no task in a team of one thread, which may yet have some that wait for an event.
  constexpr int kMostRounds = 1 << 18;
  for (int round = 0; round < kMostRounds && condition(); ++round) {
    run_one_task(nullptr, thread_number(nullptr), 0);
    if (condition()) sched_yield();
  }
}

void AwaitGroup() {
  if (const Task* task = CurrentTask(); task != nullptr && task->group != nullptr)
    RunTasksWhile([&] { return task->group->unfinished > 0; });
}

void Count(const Task& task, int change) {
  if (!runtime::HasScheduler() || (task.flags & kTaskwaitTask) != 0) return;
  task.siblings->unfinished += change;
  if (task.group != nullptr) task.group->unfinished += change;
  task.dependences.CountUnfinished(change);
}

}  // namespace

void CountCreated(const Task& task) { Count(task, 1); }
void CountFinished(const Task& task) { Count(task, -1); }

void NoteDependences(const Task& task) {
  if ((task.flags & kTaskwaitTask) != 0) {
    RunTasksWhile([&] { return task.dependences.HasUnfinishedPredecessors(); });
  } else if (runtime::HasScheduler()) {
    task.dependences.CountUnfinished(1);
  }
}

RACEGATE_LIBOMP("__kmpc_omp_taskwait", int, OmpAwaitChildren, (void* location, int thread)) {
  if (const Task* task = CurrentTask())
    RunTasksWhile([&] { return task->children->unfinished > 0; });
  return real_OmpAwaitChildren(location, thread);
}

RACEGATE_LIBOMP("__kmpc_end_taskgroup", void, OmpEndTaskGroup, (void* location, int thread)) {
  AwaitGroup();
  real_OmpEndTaskGroup(location, thread);
}

// It ends the group that reduction(task, ...) implies.
RACEGATE_LIBOMP("__kmpc_task_reduction_modifier_fini", void, OmpEndTeamReduction,
                (void* location, int thread, int worksharing)) {
  AwaitGroup();
  real_OmpEndTeamReduction(location, thread, worksharing);
}

}  // namespace racegate::annotations::openmp
