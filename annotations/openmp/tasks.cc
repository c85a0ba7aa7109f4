#include "annotations/openmp/tasks.h"

#include <memory>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/openmp/loops.h"
#include "annotations/openmp/task_windows.h"
#include "annotations/support/names.h"

namespace racegate::annotations::openmp {
namespace {

constinit KernelName team_name("omp parallel");

base::Owned<Task> NewTask() {
  auto task = base::MakeOwned<Task>();
  task->children = base::MakeShared<Children>();
  return task;
}

void ReleaseToWaiters(const Task& task) {
  task.dependences.ReleaseAtEnd();
  task.siblings->finished.Release();
  if (task.group != nullptr) task.group->finished.Release();
}

}  // namespace

Region BeginRegion(Task* encountering, bool has_windows, uintptr_t frame, uintptr_t origin) {
  Region region{base::MakeShared<Team>(), encountering, has_windows};
  if (has_windows) {
    region.team->launch =
        runtime::BeginLibraryLaunch({runtime::LaunchKind::kTeam, team_name.Id(), frame, origin});
    if (region.team->launch != nullptr) region.team->owner = runtime::NewOwner();
  }
  region.team->forked.Release();
  return region;
}

void EndRegion(const Region& region) {
  runtime::EndLaunch(region.team->launch);
  for (const ForkJoinSignal& barrier : region.team->barriers) barrier.Acquire();
  NoteRunning(region.encountering);
}

base::Owned<Task> BeginImplicitTask(const Region* region, unsigned threads, unsigned index,
                                    uintptr_t frame) {
  base::Owned<Task> task = NewTask();
  task->team = region != nullptr ? region->team : base::MakeShared<Team>();
  task->started = true;
  task->has_windows = region != nullptr && region->has_windows;
  task->alone = threads == 1;
  if (task->team->launch != nullptr)
    task->member = base::MakeOwned<TeamMember>(frame, threads, index == 0);
  NoteRunning(task.get());
  task->team->forked.Acquire();
  BeginMemberWindow(*task);
  return task;
}

void BeginSync(SyncKind kind, Task& task) {
  if (kind == SyncKind::kTaskgroup) {
    auto group = base::MakeShared<TaskGroup>();
    group->outer = std::move(task.group);
    task.group = std::move(group);
    BeginForkScope(task);
  } else if (kind != SyncKind::kTaskwait) {
    EndMemberWindow(task);
    task.team->barriers[task.barrier].Release();
  }
}

void EndSync(SyncKind kind, Task& task) {
  if (kind == SyncKind::kTaskgroup) {
    EndForkScope(task);
    task.group->finished.Acquire();
    task.group = task.group->outer;
    return;
  }
  if (kind == SyncKind::kTaskwait) {
    JoinFork(task);
    task.children->finished.Acquire();
  } else {
    task.team->barriers[task.barrier].Acquire();
    task.barrier ^= 1;
    if (kind != SyncKind::kLastBarrier) BeginMemberWindow(task);
  }
  task.children->dependences.Clear();
}

base::Owned<Task> NewExplicitTask(const Task& creator, std::shared_ptr<Children> siblings,
                                  unsigned flags) {
  base::Owned<Task> task = NewTask();
  task->team = creator.team;
  task->barrier = creator.barrier;
  task->group = creator.group;
  task->siblings = std::move(siblings);
  task->flags = flags;
  task->alone = creator.alone;
  task->has_windows = creator.has_windows;
  return task;
}

bool RunsInsideCreator(const Task& task) {
  return !task.started && task.creators_fork == nullptr && (task.flags & kUndeferredTask) != 0;
}

void Run(Task& task, uintptr_t frame) {
  runtime::ResumeWindows(std::exchange(task.suspended, nullptr));
  if (!task.started && task.creators_fork != nullptr)
    task.is_window = runtime::BeginLibraryWindow(task.creators_fork->launch, frame);
  if (task.siblings != nullptr) task.ready.Acquire();
  if (!std::exchange(task.started, true)) task.dependences.AcquireAtStart();
}

void Finish(Task& task, uintptr_t frame) {
  for (const auto& [address, size] : std::exchange(task.scratch, {}))
    runtime::EndScratch(address, size);
  // It does not wait for its own tasks. So their launch must outlast its window, and its
  // continuation must release for itself.
  const std::shared_ptr<Fork> unjoined = task.fork;
  if (unjoined != nullptr) {
    ReleaseToWaiters(task);
    if (task.creators_fork != nullptr) task.creators_fork->has_orphans = true;
  }
  LeaveAllForks(task);
  ReleaseToWaiters(task);
  if (std::exchange(task.is_window, false))
    runtime::EndLibraryWindow(task.creators_fork->launch, frame);
  task.creators_fork = nullptr;
  task.team->barriers[task.barrier].Release();
}

}  // namespace racegate::annotations::openmp
