// Resumes an untied task at once and on the same thread, as OpenMP allows.
//
// Such a task is compiled into parts, each of which submits the task again. If libomp ran the next
// part on another thread, and that one returned first, it would announce nothing of its end.

#include <cstdint>
#include <utility>

#include "annotations/openmp/ompt.h"

namespace racegate::annotations::openmp {

namespace {

// The start of kmp_task_t, which compiled code lays out.
struct CompiledTask {
  void* shared_variables;
  int (*run)(int thread, CompiledTask* task);
  int32_t part;  // 0 until it has begun.
};

struct Resumption {
  const CompiledTask* task;
  bool has_more;
};

constinit thread_local Resumption* innermost = nullptr;

}  // namespace

RACEGATE_LIBOMP("__kmpc_omp_task", int, OmpSubmitTask,
                (void* location, int thread, CompiledTask* task)) {
  if (task->part == 0) return real_OmpSubmitTask(location, thread, task);
  // A part returns right after this call, so the loop below keeps the stack flat.
  if (innermost != nullptr && innermost->task == task) {
    innermost->has_more = true;
    return 0;
  }
  Resumption resumption{task, true};
  Resumption* const outer = std::exchange(innermost, &resumption);
  while (std::exchange(resumption.has_more, false)) task->run(thread, task);
  innermost = outer;
  return 0;
}

}  // namespace racegate::annotations::openmp
