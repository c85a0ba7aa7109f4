#include "annotations/tbb/windows.h"

#include <atomic>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/support/names.h"
#include "annotations/support/signal.h"
#include "annotations/tbb/fit.h"
#include "annotations/tbb/running_task.h"

namespace racegate::annotations::tbb {
namespace {

using abi::Hook;
using runtime::LaunchKind;
using runtime::Owner;

constinit KernelName loop_name("tbb::parallel_for");
constinit KernelName reduction_name("tbb::parallel_reduce");
constinit KernelName group_name("tbb::task_group");

// The algorithm or task_group that is about to hand the library a task.
struct Launching {
  KernelName* name = nullptr;
  runtime::Caller caller{};
  const WaitContext* group = nullptr;  // Only a task_group's is known.
  Owner owner = Owner::kNone;          // A loop's, which is copying its body.
  Owner outer_owner = Owner::kNone;
};
constinit thread_local Launching launching;
constinit thread_local bool awaits_one_task = false;

// By their groups. That of a task_group lasts from its first task to the next wait.
constinit base::SpinLock launches_lock;
constinit base::Lazy<base::HashMap<const void*, GroupLaunch>> launches;
// Relaxed: a launch begins before its first task is spawned.
constinit std::atomic<size_t> launch_count{0};

void AnnounceLoop(KernelName& name, runtime::Caller caller) {
  const Owner owner = runtime::NewOwner();
  launching = {&name, caller, nullptr, owner, runtime::SetAllocatingFor(owner)};
}

Launching TakeAnnouncement() {
  if (launching.owner != Owner::kNone) runtime::SetAllocatingFor(launching.outer_owner);
  return std::exchange(launching, {});
}

// Chunks that run one after another share a body.
void BeginChunk(const HookedCall& call) {
  RunningTask* task = RunningTask::Current();
  if (task == nullptr) return ReportMisfit("it ran a task that the model did not see spawned");
  if (!task->BeginWindow()) return;
  if (call.hook == Hook::kLoopChunk) return runtime::DeclareWindowScratch(call.first, call.third);
  task->window.scratch = call.first;
  task->window.scratch_size = call.third;
  runtime::DeclareScratch(call.first, call.third);
}

// A function may be spawned by one window and awaited by another, so both edges lie inside its own.
void BeginGroupFunction() {
  RunningTask* task = RunningTask::Current();
  if (task == nullptr || !task->launch().IsOfTaskGroup()) return;
  task->BeginWindow();
  runtime::Acquire(Modelled(task->task()));
  runtime::Forget(Modelled(task->task()));
}

// A table has a header of two words, and two words in each slot.
uint64_t LocalTableSize(uint64_t log_slots) {
  return 2 * sizeof(void*) * (1 + (uint64_t{1} << log_slots));
}

}  // namespace

GroupLaunch LaunchOf(const void* group) {
  if (launch_count.load(std::memory_order_relaxed) == 0) return {};
  const std::lock_guard guard(launches_lock);
  const auto found = launches->find(group);
  return found != launches->end() ? found->second : GroupLaunch{};
}

void BeforeWindowCall(const HookedCall& call) {
  switch (call.hook) {
    case Hook::kGroupRun:
      launching = {&group_name, call.caller,
                   WaitContextAt(reinterpret_cast<const void*>(call.first))};
      if (launching.group == nullptr) ReportMisfit("its task groups have another layout");
      break;
    case Hook::kLoop:
      return AnnounceLoop(loop_name, call.caller);
    case Hook::kReduction:
      return AnnounceLoop(reduction_name, call.caller);
    case Hook::kLoopChunk:
    case Hook::kReductionChunk:
      return BeginChunk(call);
    case Hook::kGroupFunction:
      return BeginGroupFunction();
    case Hook::kTaskWait:
      awaits_one_task = true;
      break;
    default:
      break;
  }
}

// Thread-specific storage is scratch for the program's own windows too.
void AfterWindowCall(const HookedCall& call, uintptr_t result, uint64_t referent_size) {
  switch (call.hook) {
    case Hook::kLocal:
      if (!*reinterpret_cast<const bool*>(call.second))
        runtime::DeclareScratch(result, referent_size);
      break;
    case Hook::kLocalTable:
      return runtime::DeclareScratchBytes(result, LocalTableSize(call.second));
    case Hook::kLoop:
    case Hook::kReduction:
    case Hook::kGroupRun:
      TakeAnnouncement();
      break;
    case Hook::kTaskWait:
      awaits_one_task = false;
      break;
    default:
      if (RunningTask* task = RunningTask::Current()) task->EndWindow();
  }
}

const void* NoteSpawn(const void* group, bool waits_at_once) {
  const Launching announced = TakeAnnouncement();
  if (announced.group != nullptr) group = announced.group;
  GroupLaunch known = LaunchOf(group);
  if (announced.name != nullptr && known.launch == nullptr) {
    const bool is_loop = announced.owner != Owner::kNone;
    runtime::Launch* begun = runtime::BeginLibraryLaunch(
        {is_loop ? LaunchKind::kChunks : LaunchKind::kTasks, announced.name->Id(),
         runtime::Address(__builtin_frame_address(0)), static_cast<uintptr_t>(announced.caller),
         announced.owner});
    if (begun == nullptr) return group;
    {
      const std::lock_guard guard(launches_lock);
      known = launches->try_emplace(group, begun, announced.owner).first->second;
      launch_count = launches->size();
    }
    if (known.launch != begun) {
      runtime::EndLaunch(begun);  // Another thread was first.
    } else if (!is_loop && !waits_at_once) {
      runtime::BeginContinuation(begun);
    }
  }
  if (known.IsOfTaskGroup()) runtime::NoteSpawner(known.launch);
  return group;
}

bool TakeWaitForOneTask() { return std::exchange(awaits_one_task, false); }

void NoteJoin(const void* group) {
  if (launch_count.load(std::memory_order_relaxed) == 0) return;
  runtime::Launch* launch = nullptr;
  if (const std::lock_guard guard(launches_lock); const auto entry = launches->extract(group)) {
    launch = entry.mapped().launch;
    launch_count = launches->size();
  }
  runtime::EndLaunch(launch);
}

}  // namespace racegate::annotations::tbb
