// Headers of later versions, whose functions the pass knows by name but not by form.

#include "testdata/harness/scenario.h"

// NOLINTBEGIN(readability-identifier-naming): the names are the libraries'.
namespace arm_compute {

struct Window {
  int dimensions[18];
};
struct ThreadInfo {
  int thread_id;
  int num_threads;
};

struct Kernel {
  virtual const char* name() const { return "kernel"; }
  virtual void run(const Window& window, const ThreadInfo& info) { run_op(info, window); }
  virtual void run_op(const ThreadInfo& info, const Window&) { Use(info.thread_id); }
};

}  // namespace arm_compute

namespace tbb::detail::d9 {

template <typename Body>
void parallel_for(int count, Body body) {
  for (int i = 0; i < count; ++i) body(i);
}

}  // namespace tbb::detail::d9

extern "C" {
using Task = void (*)(void* context, size_t index);
void pthreadpool_parallelize_1d(void*, Task task, void* context, size_t, int) { task(context, 0); }
void pthreadpool_parallelize_1d_weighted(void*, Task task, void* context, const float*) {
  task(context, 0);
}
}
// NOLINTEND(readability-identifier-naming)

namespace {

// Inside a window that is known, any other function is only a helper.
// RACY-REPORT: does not fit Arm Compute Library
SCENARIO(kernel_of_another_form, "unchecked") {
  arm_compute::Kernel kernel;
  racy ? Opaque(&kernel)->run_op({0, 1}, {}) : Opaque(&kernel)->run({}, {0, 1});
}

// RACY-REPORT: does not fit oneTBB
SCENARIO(loop_of_another_form, "unchecked") {
  if (racy) tbb::detail::d9::parallel_for(2, [](int index) { Use(index); });
}

// RACY-REPORT: does not fit pthreadpool
SCENARIO(tiles_of_another_form, "unchecked") {
  const Task task = [](void*, size_t index) { Use(index); };
  racy ? pthreadpool_parallelize_1d_weighted(nullptr, task, nullptr, nullptr)
       : pthreadpool_parallelize_1d(nullptr, task, nullptr, 1, 0);
}

}  // namespace
