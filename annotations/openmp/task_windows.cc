#include "annotations/openmp/task_windows.h"

#include <memory>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/library_windows.h"
#include "annotations/openmp/task.h"
#include "annotations/support/names.h"

namespace racegate::annotations::openmp {
namespace {

constinit KernelName task_name("omp task");

}  // namespace

void AddToFork(Task& task, Task& creator, uintptr_t frame, uintptr_t origin) {
  if (creator.fork == nullptr && !creator.fork_was_refused) {
    runtime::Launch* launch =
        runtime::BeginLibraryLaunch({runtime::LaunchKind::kTasks, task_name.Id(), frame, origin});
    creator.fork_was_refused = launch == nullptr;
    if (launch != nullptr) creator.fork = base::MakeShared<Fork>(launch);
    runtime::BeginContinuation(launch);
  }
  task.creators_fork = creator.fork;
}

void LeaveFork(Task& creator) {
  creator.fork_was_refused = false;
  if (creator.fork == nullptr) return;
  runtime::EndContinuation(creator.fork->launch);
  creator.fork = nullptr;
}

void JoinFork(Task& creator) {
  if (creator.fork == nullptr || !creator.fork->has_orphans) LeaveFork(creator);
}

void BeginForkScope(Task& creator) {
  creator.outer_forks.push_back(std::move(creator.fork));
  creator.fork_was_refused = false;
}

void EndForkScope(Task& creator) {
  LeaveFork(creator);
  creator.fork = std::move(creator.outer_forks.back());
  creator.outer_forks.pop_back();
}

void LeaveAllForks(Task& creator) {
  LeaveFork(creator);
  for (size_t i = creator.outer_forks.size(); i-- > 0;) {
    creator.fork = std::move(creator.outer_forks[i]);
    LeaveFork(creator);
  }
}

}  // namespace racegate::annotations::openmp
