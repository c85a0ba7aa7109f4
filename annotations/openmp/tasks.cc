// OpenMP's parallel regions, barriers and tasks.

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations::openmp {
namespace {

// A region's tool data. Workers keep the team for longer: they leave its last barrier only when
// they are needed again.
struct Region {
  std::shared_ptr<Team> team = base::MakeShared<Team>();
  Task* encountering = nullptr;
};

constinit Ompt::GetTaskMemory get_task_memory = nullptr;
constinit thread_local Task* current = nullptr;

void OnParallelBegin(ToolData* task, const void*, ToolData* parallel, unsigned, int, const void*) {
  auto* region = base::New<Region>();
  region->encountering = TaskOf(task);
  region->team->forked.Release();
  parallel->pointer = region;
}

void OnParallelEnd(ToolData* parallel, ToolData*, int, const void*) {
  const base::Owned<Region> region(static_cast<Region*>(std::exchange(parallel->pointer, nullptr)));
  for (const ForkJoinSignal& barrier : region->team->barriers) barrier.Acquire();
  current = region->encountering;
}

Task* NewTask(ToolData* data) {
  auto* task = base::New<Task>();
  task->children = base::MakeShared<Children>();
  data->pointer = task;
  return task;
}

void OnImplicitTask(Endpoint endpoint, ToolData* parallel, ToolData* data, unsigned, unsigned,
                    int) {
  if (endpoint == Endpoint::kEnd) {
    current = nullptr;
    return base::Delete(static_cast<Task*>(std::exchange(data->pointer, nullptr)));
  }
  // A thread's initial task has no region.
  const auto* region = static_cast<const Region*>(parallel->pointer);
  current = NewTask(data);
  current->team = region != nullptr ? region->team : base::MakeShared<Team>();
  current->started = true;
  current->team->forked.Acquire();
}

void BeginSync(SyncKind kind, Task& task) {
  if (kind == SyncKind::kTaskgroup) {
    auto group = base::MakeShared<TaskGroup>();
    group->outer = std::move(task.group);
    task.group = std::move(group);
  } else if (kind != SyncKind::kTaskwait) {
    task.team->barriers[task.barrier].Release();
  }
}

void EndSync(SyncKind kind, Task& task) {
  if (kind == SyncKind::kTaskgroup) {
    task.group->finished.Acquire();
    task.group = task.group->outer;
    return;
  }
  if (kind == SyncKind::kTaskwait) {
    task.children->finished.Acquire();
  } else {
    task.team->barriers[task.barrier].Acquire();
    task.barrier ^= 1;
  }
  task.children->dependences.Clear();
}

// Whether this thread is between the end of a taskgroup's wait and the end of the group.
constinit thread_local bool combining = false;

void OnSyncRegion(SyncKind kind, Endpoint endpoint, ToolData*, ToolData* data, const void*) {
  if (std::exchange(combining, false)) EndIgnoringAccesses();
  Task* task = TaskOf(data);
  if (task == nullptr || kind == SyncKind::kReduction) return;
  endpoint == Endpoint::kBegin ? BeginSync(kind, *task) : EndSync(kind, *task);
}

// After this the runtime combines the group's task reductions, perhaps for the whole team.
void OnSyncRegionWait(SyncKind kind, Endpoint endpoint, ToolData*, ToolData*, const void*) {
  if (kind != SyncKind::kTaskgroup || endpoint != Endpoint::kEnd) return;
  if (!std::exchange(combining, true)) BeginIgnoringAccesses();
}

// The pieces of a large taskloop are created by helper tasks, on behalf of a parent that has moved
// on.
void OnTaskCreate(ToolData* parent_data, const void*, ToolData* data, int, int, const void*) {
  const Task* parent = TaskOf(parent_data);
  const Task* creator = current != nullptr ? current : parent;
  if (creator == nullptr) return;
  Task* task = NewTask(data);
  task->team = creator->team;
  task->barrier = creator->barrier;
  task->group = creator->group;
  task->siblings =
      parent == creator || creator->siblings == nullptr ? creator->children : creator->siblings;
  task->ready.Release();
}

void OnDependences(ToolData* data, const Dependence* list, int count) {
  Task* task = TaskOf(data);
  if (task == nullptr || count <= 0) return;
  const std::span dependences(list, static_cast<size_t>(count));
  if (list->kind == DependenceKind::kSource) {
    task->team->iterations.Find(dependences).Release();
  } else if (list->kind == DependenceKind::kSink) {
    task->team->iterations.Find(dependences).Acquire();
  } else {
    task->dependences = task->siblings->dependences.Add(dependences);
  }
}

// The runtime keeps a task's private variables in memory that it hands out again.
void ForgetTaskMemory() {
  void* address = nullptr;
  size_t size = 0;
  get_task_memory(&address, &size, 0);
  if (size != 0) runtime::ForgetMemory(runtime::Address(address), size);
}

void Complete(ToolData* data) {
  const base::Owned<Task> task(static_cast<Task*>(std::exchange(data->pointer, nullptr)));
  task->fulfilled.Acquire();
  task->dependences.ReleaseAtEnd();
  task->siblings->finished.Release();
  if (task->group != nullptr) task->group->finished.Release();
  task->team->barriers[task->barrier].Release();
}

void Run(Task& task) {
  if (task.siblings != nullptr) task.ready.Acquire();
  if (!std::exchange(task.started, true)) task.dependences.AcquireAtStart();
}

void OnTaskSchedule(ToolData* prior_data, TaskStatus status, ToolData* next_data) {
  Task* prior = TaskOf(prior_data);
  if (prior == nullptr) return;
  switch (status) {
    case TaskStatus::kEarlyFulfill:
      return prior->fulfilled.Release();
    case TaskStatus::kLateFulfill:
      prior->ready.Acquire();
      return Complete(prior_data);
    case TaskStatus::kTaskwaitComplete:  // A taskwait with clauses, announced as a task.
      prior->dependences.AcquireAtStart();
      prior_data->pointer = nullptr;
      return base::Delete(prior);
    case TaskStatus::kComplete:
    case TaskStatus::kCancel:
      ForgetTaskMemory();
      // A cancelled task that never ran still passes on what its predecessors did.
      if (!prior->started) Run(*prior);
      Complete(prior_data);
      break;
    case TaskStatus::kDetach:
      ForgetTaskMemory();
      [[fallthrough]];
    case TaskStatus::kYield:
    case TaskStatus::kSwitch:
      // An implicit task never moves to another thread.
      if (prior->siblings != nullptr) prior->ready.Release();
      break;
  }
  current = TaskOf(next_data);
  if (current != nullptr) Run(*current);
}

}  // namespace

void ListenToTasks(const Ompt& ompt) {
  get_task_memory = ompt.get_task_memory();
  ompt.Listen(Event::kParallelBegin, OnParallelBegin);
  ompt.Listen(Event::kParallelEnd, OnParallelEnd);
  ompt.Listen(Event::kImplicitTask, OnImplicitTask);
  ompt.Listen(Event::kSyncRegion, OnSyncRegion);
  ompt.Listen(Event::kSyncRegionWait, OnSyncRegionWait);
  ompt.Listen(Event::kTaskCreate, OnTaskCreate);
  ompt.Listen(Event::kDependences, OnDependences);
  ompt.Listen(Event::kTaskSchedule, OnTaskSchedule);
}

}  // namespace racegate::annotations::openmp
