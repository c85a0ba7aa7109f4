// Tells the model of libomp's parallel regions, barriers and tasks.

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/openmp/libomp_task_waits.h"
#include "annotations/openmp/loops.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"
#include "annotations/openmp/task_windows.h"
#include "annotations/openmp/tasks.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations::openmp {
namespace {

// A region's tool data.
struct NestedRegion : Region {
  NestedRegion* outer;
};

// The innermost that this thread began. The tool data at a region's end cannot be trusted: by then
// libomp may have given a nested region's team to another thread.
constinit thread_local NestedRegion* innermost_region = nullptr;

constinit Ompt::GetTaskMemory get_task_memory = nullptr;
constinit Ompt::GetTaskInfo get_task_info = nullptr;
// The task being created has an `if` clause that is false.
constinit thread_local bool creating_undeferred = false;
// The region about to begin has a `num_threads` clause that names the number one; and it is one.
constinit thread_local bool may_choose_one_thread = false;
constinit thread_local bool choosing_one_thread = false;

// Where a task's own frames will begin. The runtime's frames in between hold no checked data.
#define RACEGATE_TASK_FRAME() (runtime::Address(__builtin_frame_address(0)) + 64)

void OnParallelBegin(ToolData* task, const void*, ToolData* parallel, unsigned, unsigned flags,
                     const void* code) {
  const bool has_windows =
      !std::exchange(choosing_one_thread, false) && (flags & kInvokedByProgram) == 0;
  innermost_region = base::New<NestedRegion>(
      BeginRegion(TaskOf(task), has_windows, RACEGATE_TASK_FRAME(), runtime::Address(code)),
      innermost_region);
  parallel->pointer = innermost_region;
}

void OnParallelEnd(ToolData*, ToolData*, int, const void*) {
  const base::Owned<NestedRegion> region(innermost_region);
  if (region == nullptr) return;
  innermost_region = region->outer;
  EndRegion(*region);
}

void OnImplicitTask(Endpoint endpoint, ToolData* parallel, ToolData* data, unsigned threads,
                    unsigned index, int) {
  if (endpoint == Endpoint::kEnd) {
    if (Task* task = TaskOf(data)) EndMemberWindow(*task);
    NoteRunning(nullptr);
    return base::Delete(static_cast<Task*>(std::exchange(data->pointer, nullptr)));
  }
  const auto* region = static_cast<const NestedRegion*>(parallel->pointer);
  data->pointer = BeginImplicitTask(region, threads, index, RACEGATE_TASK_FRAME()).release();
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

// A team of one thread announces every task as undeferred.
bool MayBeDeferred(const Task& task, const Task& creator) {
  if ((task.flags & kUndeferredTask) == 0) return true;
  return creator.alone && !creating_undeferred && (creator.flags & kFinalTask) == 0;
}

// The pieces of a large taskloop are created by helper tasks, on behalf of a parent that has moved
// on.
void OnTaskCreate(ToolData* parent_data, const void*, ToolData* data, unsigned flags, int,
                  const void* code) {
  const Task* parent = TaskOf(parent_data);
  Task* creator = CurrentTask();
  if (creator == nullptr) return;
  const bool is_own = parent == creator || creator->siblings == nullptr;
  Task* task =
      NewExplicitTask(*creator, is_own ? creator->children : creator->siblings, flags).release();
  data->pointer = task;
  if (task->has_windows && (flags & kTaskwaitTask) == 0 && MayBeDeferred(*task, *creator))
    AddToFork(*task, *creator, RACEGATE_TASK_FRAME(), runtime::Address(code));
  CountCreated(*task);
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
    NoteDependences(*task);
  }
}

// The runtime keeps a task's private variables in memory that it hands out again.
void ForgetTaskMemory() {
  void* address = nullptr;
  size_t size = 0;
  get_task_memory(&address, &size, 0);
  if (size != 0) runtime::ForgetMemory(runtime::Address(address), size);
}

base::Owned<Task> Complete(ToolData* data, uintptr_t frame) {
  base::Owned<Task> task(static_cast<Task*>(std::exchange(data->pointer, nullptr)));
  task->fulfilled.Acquire();
  Finish(*task, frame);
  return task;
}

void OnTaskSchedule(ToolData* prior_data, TaskStatus status, ToolData* next_data) {
  Task* prior = TaskOf(prior_data);
  Task* next = TaskOf(next_data);
  if (prior == nullptr) return;
  const uintptr_t frame = RACEGATE_TASK_FRAME();
  base::Owned<Task> completed;
  switch (status) {
    case TaskStatus::kEarlyFulfill:
      return prior->fulfilled.Release();
    case TaskStatus::kLateFulfill:
      prior->ready.Acquire();
      return CountFinished(*Complete(prior_data, frame));
    case TaskStatus::kTaskwaitComplete:  // A taskwait with clauses, announced as a task.
      prior->dependences.AcquireAtStart();
      prior_data->pointer = nullptr;
      return base::Delete(prior);
    case TaskStatus::kComplete:
    case TaskStatus::kCancel:
      ForgetTaskMemory();
      // A cancelled task that never ran still passes on what its predecessors did.
      if (!prior->started) Run(*prior, frame);
      completed = Complete(prior_data, frame);
      break;
    case TaskStatus::kDetach:
      // Whoever fulfils its event completes it, so its window has to release now.
      ForgetTaskMemory();
      prior->ready.Release();
      Finish(*prior, frame);
      break;
    case TaskStatus::kYield:
    case TaskStatus::kSwitch:
      if (next == nullptr || !RunsInsideCreator(*next))
        prior->suspended = runtime::SuspendWindows();
      break;
  }
  next = TaskOf(next_data);  // Null if it is the one that has just completed.
  NoteRunning(next);
  if (next != nullptr) Run(*next, frame);
  if (completed != nullptr) CountFinished(*completed);
}

}  // namespace

Task* CurrentTask() {
  ToolData* data = nullptr;
  if (get_task_info != nullptr) get_task_info(0, nullptr, &data, nullptr, nullptr, nullptr);
  return TaskOf(data);
}

RACEGATE_LIBOMP("__kmpc_omp_task_begin_if0", void, OmpBeginUndeferredTask,
                (void* location, int thread, void* task)) {
  creating_undeferred = true;
  real_OmpBeginUndeferredTask(location, thread, task);
  creating_undeferred = false;
}

RACEGATE_LIBOMP("__kmpc_push_num_threads", void, OmpAskForThreads,
                (void* location, int thread, int count)) {
  choosing_one_thread = std::exchange(may_choose_one_thread, false) && count == 1;
  real_OmpAskForThreads(location, thread, count);
}

RACEGATE_EXPORT void __racegate_may_choose_one_thread() { may_choose_one_thread = true; }

RACEGATE_LIBOMP("__kmpc_taskloop", void, OmpTaskLoop,
                (void* location, int thread, void* task, int deferred, uint64_t* lower,
                 uint64_t* upper, int64_t step, int no_group, int schedule, uint64_t grain,
                 void* duplicate)) {
  const bool before = std::exchange(creating_undeferred, deferred == 0);
  real_OmpTaskLoop(location, thread, task, deferred, lower, upper, step, no_group, schedule, grain,
                   duplicate);
  creating_undeferred = before;
}

void ListenToTasks(const Ompt& ompt) {
  get_task_memory = ompt.get_task_memory();
  get_task_info = ompt.get_task_info();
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
