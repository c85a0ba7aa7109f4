#include "annotations/tbb/running_task.h"

#include <sched.h>

#include <cstdint>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::tbb {
namespace {

// A task that has signalled its waiter returns within microseconds. One that runs on for this long,
// about a second, has another waiter, as when two prebuilt task_groups share a context.
constexpr int kMostPauses = 7000;

struct alignas(64) Shard {
  base::SpinLock lock;
  uint64_t started = 0;
  RunningTask* first = nullptr;
};
constexpr size_t kShards = 64;
constinit Shard shards[kShards];

Shard& ShardOf(const void* group) {
  return shards[base::Mix(0, runtime::Address(group)) % kShards];
}

constinit thread_local Activity activity;

// Not inlined: a suspended task may go on on another thread, and compilers keep a thread's address.
[[gnu::noinline]] Activity Exchange(const Activity& next) { return std::exchange(activity, next); }

}  // namespace

RunningTask::RunningTask(const Task* task, const ExecutionData* slot)
    : task_(task),
      group_(task->group),
      context_(slot->context),
      slot_(slot),
      outer_(Exchange({this})),
      in_waiters_windows_(outer_.windows != nullptr && *outer_.windows != nullptr &&
                          (group_ == outer_.awaited[0] || group_ == outer_.awaited[1])),
      launch_(LaunchOf(group_)) {
  if (in_waiters_windows_) runtime::ResumeWindows(*outer_.windows);
  outer_window_ = runtime::InnermostWindow();
  if (launch_.owner != runtime::Owner::kNone)
    outer_owner_ = runtime::SetAllocatingFor(launch_.owner);
  Shard& shard = ShardOf(group_);
  const std::lock_guard guard(shard.lock);
  serial_ = shard.started++;
  next_ = shard.first;
  if (next_ != nullptr) next_->previous_ = this;
  shard.first = this;
}

RunningTask::~RunningTask() {
  EndWindow();  // If the task threw.
  if (launch_.owner != runtime::Owner::kNone) runtime::SetAllocatingFor(outer_owner_);
  runtime::EndContinuationsAbove(outer_window_);
  if (in_waiters_windows_) *outer_.windows = runtime::SuspendWindows();
  Exchange(outer_);
  if (uses_slot_) runtime::Release(Modelled(slot_));
  runtime::Release(Modelled(group_), runtime::Edge::kForkJoin);
  Shard& shard = ShardOf(group_);
  const std::lock_guard guard(shard.lock);
  (previous_ != nullptr ? previous_->next_ : shard.first) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

[[gnu::noinline]] RunningTask* RunningTask::Current() { return activity.task; }

bool RunningTask::AnyEnding(const void* group, uint64_t started_before) {
  Shard& shard = ShardOf(group);
  const std::lock_guard guard(shard.lock);
  for (const RunningTask* task = shard.first; task != nullptr; task = task->next_) {
    if (task->group_ == group && task->serial_ < started_before && !task->waiting_) return true;
  }
  return false;
}

void RunningTask::Join(const void* group) {
  const uint64_t started = [&] {
    const std::lock_guard guard(ShardOf(group).lock);
    return ShardOf(group).started;
  }();
  base::Backoff backoff;
  for (int i = 0; i < kMostPauses && AnyEnding(group, started); ++i) {
    // Under the scheduler, no other thread moves while this one pauses.
    if (runtime::HasScheduler()) {
      sched_yield();
    } else {
      backoff.Pause();
    }
  }
  runtime::Acquire(Modelled(group), runtime::Edge::kForkJoin);
}

void RunningTask::UseSlot() {
  if (uses_slot_) return;
  uses_slot_ = true;
  runtime::Acquire(Modelled(slot_));
}

bool RunningTask::BeginWindow() {
  if (launch_.owner != runtime::Owner::kNone) runtime::SetAllocatingFor(runtime::Owner::kNone);
  return window.is_open = runtime::BeginLibraryWindow(launch_.launch, runtime::Address(this));
}

void RunningTask::EndWindow() {
  if (launch_.owner != runtime::Owner::kNone) runtime::SetAllocatingFor(launch_.owner);
  const OpenWindow ended = std::exchange(window, {});
  if (!ended.is_open) return;
  if (ended.scratch_size != 0) runtime::EndScratch(ended.scratch, ended.scratch_size);
  // From inside any continuation that it has left open, which follows the rest of it.
  if (launch_.IsOfTaskGroup()) runtime::Release(Modelled(group_));
  runtime::EndLibraryWindow(launch_.launch, runtime::Address(this));
  // The waiter's continuation goes on to destroy the function.
  if (launch_.IsOfTaskGroup() && in_waiters_windows_) runtime::Acquire(Modelled(group_));
}

Waiting::Waiting(const void* group, const void* other_group)
    : windows_(runtime::SuspendWindows()),
      outer_(Exchange({nullptr, {group, other_group}, &windows_})) {
  if (outer_.task != nullptr) outer_.task->waiting_ = true;
}

Waiting::~Waiting() {
  if (outer_.task != nullptr) outer_.task->waiting_ = false;
  Exchange(outer_);
  runtime::ResumeWindows(windows_);
}

}  // namespace racegate::annotations::tbb
