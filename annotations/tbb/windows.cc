#include "annotations/tbb/windows.h"

#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/support/logical_launch.h"
#include "annotations/support/signal.h"
#include "annotations/tbb/running_task.h"

namespace racegate::annotations::tbb {
namespace {

using abi::Hook;

// The algorithm or task_group that is about to hand the library a task.
struct Launching {
  const char* name = nullptr;
  const WaitContext* group = nullptr;  // Only a task_group's is known.
};
constinit thread_local Launching launching;

// By their groups. That of a task_group lasts from its first task to the next wait.
constinit base::SpinLock launches_lock;
constinit base::Lazy<base::HashMap<const void*, LogicalLaunch>> launches;

void BeginWindow(uintptr_t scratch = 0, uint64_t scratch_size = 0) {
  RunningTask* task = RunningTask::Current();
  if (task == nullptr) return;
  {
    const std::lock_guard guard(launches_lock);
    const auto launch = launches->find(task->group());
    if (launch == launches->end()) return;
    task->window = {launch->second.BeginWindow(task), scratch, scratch_size};
  }
  runtime::DeclareScratch(scratch, scratch_size);
}

// A function may be spawned by one window and awaited by another, so both edges lie inside its own.
void BeginGroupFunction() {
  BeginWindow();
  RunningTask* task = RunningTask::Current();
  if (task == nullptr) return;
  task->window.awaited = true;
  runtime::Acquire(Modelled(task->task()));
  runtime::Forget(Modelled(task->task()));
}

// A table has a header of two words, and two words in each slot.
uint64_t LocalTableSize(uint64_t log_slots) {
  return 2 * sizeof(void*) * (1 + (uint64_t{1} << log_slots));
}

}  // namespace

void BeforeWindowCall(const HookedCall& call) {
  if (call.hook == Hook::kGroupRun) {
    const WaitContext& tasks = reinterpret_cast<const TaskGroup*>(call.first)->tasks;
    launching = {"tbb::task_group", tasks.version == WaitContext::kVersion ? &tasks : nullptr};
  }
  if (!runtime::AllSchedules()) return;
  switch (call.hook) {
    case Hook::kLoop:
      launching = {"tbb::parallel_for"};
      break;
    case Hook::kReduction:
      launching = {"tbb::parallel_reduce"};
      break;
    case Hook::kLoopChunk:
      return BeginWindow();
    case Hook::kReductionChunk:  // Chunks that run one after another share a body.
      return BeginWindow(call.first, call.third);
    case Hook::kGroupFunction:
      return BeginGroupFunction();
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
      launching = {};
      break;
    default:
      if (RunningTask* task = RunningTask::Current()) task->EndWindow();
  }
}

const void* NoteSpawn(const void* group) {
  const Launching announced = std::exchange(launching, {});
  if (announced.group != nullptr) group = announced.group;
  if (announced.name != nullptr && runtime::AllSchedules()) {
    const std::lock_guard guard(launches_lock);
    launches->try_emplace(group, announced.name, __builtin_frame_address(0));
  }
  return group;
}

void NoteJoin(const void* group) {
  if (!runtime::AllSchedules()) return;
  const std::lock_guard guard(launches_lock);
  launches->erase(group);
}

}  // namespace racegate::annotations::tbb
