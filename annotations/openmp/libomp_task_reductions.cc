// Task reductions: the runtime gives each thread a copy of the variable, which the tasks that the
// thread runs use in turn.

#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations::openmp {
namespace {

// libomp's kmp_taskred_input_t.
struct Item {
  const void* variable;
  const void* original;
  size_t size;
  void* functions[3];
  uint32_t flags;
};

// Of variables and of their copies, since a task names either.
constinit base::SpinLock sizes_lock;
constinit base::Lazy<base::HashMap<const void*, size_t>> sizes;

void NoteSizes(const Item* items, int count) {
  const std::lock_guard guard(sizes_lock);
  for (const Item& item : std::span(items, static_cast<size_t>(count)))
    (*sizes)[item.variable] = item.size;
}

size_t SizeOfCopy(const void* variable, const void* copy) {
  const std::lock_guard guard(sizes_lock);
  const size_t size = (*sizes)[variable];
  return (*sizes)[copy] = size;
}

}  // namespace

RACEGATE_LIBOMP("__kmpc_taskred_init", void*, OmpBeginGroupReduction,
                (int thread, int count, const Item* items)) {
  NoteSizes(items, count);
  return real_OmpBeginGroupReduction(thread, count, items);
}

// For reduction(task, ...), the first thread to arrive initializes every thread's copy.
RACEGATE_LIBOMP("__kmpc_taskred_modifier_init", void*, OmpBeginTeamReduction,
                (void* location, int thread, int worksharing, int count, const Item* items)) {
  NoteSizes(items, count);
  const IgnoredAccesses ignored;
  return real_OmpBeginTeamReduction(location, thread, worksharing, count, items);
}

RACEGATE_LIBOMP("__kmpc_task_reduction_get_th_data", void*, OmpFindCopy,
                (int thread, void* group, const void* variable)) {
  void* copy = real_OmpFindCopy(thread, group, variable);
  Task* task = CurrentTask();
  if (task != nullptr && runtime::InnermostWindow() != nullptr) {
    const auto& [address, size] =
        task->scratch.emplace_back(runtime::Address(copy), SizeOfCopy(variable, copy));
    runtime::DeclareScratch(address, size);
  }
  return copy;
}

}  // namespace racegate::annotations::openmp
