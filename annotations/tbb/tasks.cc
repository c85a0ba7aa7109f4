// oneTBB's scheduler: a task starts after its spawn, and a wait ends after its tasks.
//
// From its spawn to its start a task has the model's virtual table, which gives the real one back.

#include <cstdint>
#include <utility>

#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"
#include "annotations/tbb/fit.h"
#include "annotations/tbb/library.h"
#include "annotations/tbb/running_task.h"
#include "annotations/tbb/windows.h"

namespace racegate::annotations::tbb {
namespace {

using runtime::Edge;

// The group of the tasks that were enqueued with no context.
constexpr char kEnqueued = 0;

void Watch(Task* task, const void* group);

template <auto kMethod>
Task* Start(Task* task, ExecutionData* slot) {
  task->vtable = std::exchange(task->real_vtable, nullptr);
  runtime::Acquire(Modelled(task), Edge::kForkJoin);
  const RunningTask running(task, slot);
  task->group = nullptr;
  // The window of a task_group's function acquires it once more, from inside.
  if (!running.launch().IsOfTaskGroup()) runtime::Forget(Modelled(task));
  Task* next = (task->vtable->*kMethod)(task, slot);
  if (next != nullptr) Watch(next, running.group());
  return next;
}

constexpr TaskVtable kWatchedVtable = {{}, Start<&TaskVtable::execute>, Start<&TaskVtable::cancel>};

// The library spawns a watched task again when a more urgent one overtakes it.
void Watch(Task* task, const void* group) {
  runtime::Release(Modelled(task), Edge::kForkJoin);
  if (task->vtable == &kWatchedVtable) return;
  if (task->group != nullptr || task->real_vtable != nullptr)
    return ReportMisfit("its tasks have another layout");
  task->group = group;
  task->real_vtable = task->vtable;
  task->vtable = &kWatchedVtable;
}

void WatchSpawned(Task* task, const GroupContext* context) {
  const RunningTask* parent = RunningTask::Current();
  const void* group = parent != nullptr && parent->context() == context ? parent->group() : context;
  Watch(task, NoteSpawn(group, /*waits_at_once=*/false));
}

// Only flow graphs submit tasks. A critical one picks a graph's next task by priority.
const void* GroupOfSubmitted(const Task* task, const GroupContext* context, bool critical) {
  if (critical) return context;
  const WaitContext* tasks = WaitContextAt(static_cast<const GraphTask*>(task)->graph + 1);
  if (tasks != nullptr && GraphContextAfter(tasks) == context) return tasks;
  ReportMisfit("its flow graphs have another layout");
  return context;
}

// Runs `wait`, which rethrows a task's exception.
template <typename Wait>
void WaitFor(WaitContext* tasks, const GroupContext* context, Wait wait) {
  // Tasks count it down outside their windows, which the end of their launch joins, if it ends.
  const bool ends_launch = !TakeWaitForOneTask();
  const AtScopeExit join([&] {
    if (ends_launch) runtime::BeginSharedWork();
    runtime::Acquire(Atomic(&tasks->pending));
    if (ends_launch) runtime::EndSharedWork();
    for (const void* group : {static_cast<const void*>(tasks), static_cast<const void*>(context)}) {
      RunningTask::Join(group);
      NoteJoin(group);
    }
  });
  const Waiting waiting(tasks, context);
  wait();
}

struct SuspendPoint;
using SuspendCallback = void (*)(void* argument, SuspendPoint* point);

struct Suspension {
  SuspendCallback callback;
  void* argument;
  SuspendPoint* point;
};

void RunSuspendCallback(void* argument, SuspendPoint* point) {
  auto& suspension = *static_cast<Suspension*>(argument);
  suspension.point = point;
  suspension.callback(suspension.argument, point);
  runtime::Release(Modelled(point), Edge::kForkJoin);
}

}  // namespace

RACEGATE_TBB("5spawnERNS0_2d14taskERNS2_18task_group_contextE", void, TbbSpawn,
             (Task * task, GroupContext* context)) {
  WatchSpawned(task, context);
  real_TbbSpawn(task, context);
}

RACEGATE_TBB("5spawnERNS0_2d14taskERNS2_18task_group_contextEt", void, TbbSpawnOnSlot,
             (Task * task, GroupContext* context, uint16_t slot)) {
  WatchSpawned(task, context);
  real_TbbSpawnOnSlot(task, context, slot);
}

RACEGATE_TBB("6submitERNS0_2d14taskERNS2_18task_group_contextEPNS1_5arenaEm", void, TbbSubmit,
             (Task * task, GroupContext* context, Arena* arena, uintptr_t critical)) {
  Watch(task, GroupOfSubmitted(task, context, critical != 0));
  real_TbbSubmit(task, context, arena, critical);
}

RACEGATE_TBB("7enqueueERNS0_2d14taskEPNS2_15task_arena_baseE", void, TbbEnqueue,
             (Task * task, Arena* arena)) {
  Watch(task, &kEnqueued);
  real_TbbEnqueue(task, arena);
}

RACEGATE_TBB("7enqueueERNS0_2d14taskERNS2_18task_group_contextEPNS2_15task_arena_baseE", void,
             TbbEnqueueInGroup, (Task * task, GroupContext* context, Arena* arena)) {
  WatchSpawned(task, context);
  real_TbbEnqueueInGroup(task, context, arena);
}

RACEGATE_TBB("16execute_and_waitERNS0_2d14taskERNS2_18task_group_contextERNS2_12wait_contextES6_",
             void, TbbExecuteAndWait,
             (Task * task, GroupContext* task_context, WaitContext* tasks, GroupContext* context)) {
  Watch(task, NoteSpawn(tasks, /*waits_at_once=*/true));
  const AtScopeExit forget([&] { runtime::Forget(Modelled(tasks)); });
  WaitFor(tasks, context, [&] { real_TbbExecuteAndWait(task, task_context, tasks, context); });
}

RACEGATE_TBB("4waitERNS0_2d112wait_contextERNS2_18task_group_contextE", void, TbbWait,
             (WaitContext * tasks, GroupContext* context)) {
  WaitFor(tasks, context, [&] { real_TbbWait(tasks, context); });
}

RACEGATE_TBB("4waitERNS0_2d115task_arena_baseE", void, TbbWaitForArena, (Arena * arena)) {
  {
    const Waiting waiting;
    real_TbbWaitForArena(arena);
  }
  runtime::Acquire(Modelled(&kEnqueued), Edge::kForkJoin);
}

RACEGATE_TBB("7destroyERNS0_2d118task_group_contextE", void, TbbDestroyContext,
             (GroupContext * context)) {
  NoteJoin(context);
  // A task_group whose tasks have all finished may end with no wait.
  NoteJoin(WaitContextBefore(context));
  runtime::Forget(Modelled(context));
  real_TbbDestroyContext(context);
}

// From oneTBB 2022 on, a thread counts its tasks in a vertex of its own, whose code is in the
// library, to spare the shared one. Tasks may use either, and the shared one's atomics are seen.
RACEGATE_TBB("27get_thread_reference_vertexEPNS0_2d126wait_tree_vertex_interfaceE", void*,
             TbbThreadVertex, (void* shared)) {
  void* own = real_TbbThreadVertex(shared);
  return runtime::IsActive() ? shared : own;
}

// With no argument, this is this_task_arena::current_thread_index().
RACEGATE_TBB("14execution_slotEPKNS0_2d114execution_dataE", uint16_t, TbbSlotIndex,
             (const ExecutionData* slot)) {
  const uint16_t index = real_TbbSlotIndex(slot);
  if (slot != nullptr) return index;
  if (RunningTask* task = RunningTask::Current()) task->UseSlot();
  runtime::IdentifyWorker(index + 1);
  return index;
}

RACEGATE_TBB("7suspendEPFvPvPNS1_18suspend_point_typeEES2_", void, TbbSuspend,
             (SuspendCallback callback, void* argument)) {
  Suspension suspension{callback, argument, nullptr};
  const AtScopeExit resumed([&] { runtime::Acquire(Modelled(suspension.point), Edge::kForkJoin); });
  const Waiting waiting;
  real_TbbSuspend(RunSuspendCallback, &suspension);
}

RACEGATE_TBB("6resumeEPNS1_18suspend_point_typeE", void, TbbResume, (SuspendPoint * point)) {
  runtime::Release(Modelled(point), Edge::kForkJoin);
  real_TbbResume(point);
}

}  // namespace racegate::annotations::tbb
