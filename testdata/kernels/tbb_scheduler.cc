// A scheduler on oneTBB, whose threads steal windows from each other.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <memory>

#include "testdata/kernels/scheduler.h"

namespace kernels {
namespace {

class TbbScheduler : public Scheduler {
 public:
  explicit TbbScheduler(int threads)
      : limit_(tbb::global_control::max_allowed_parallelism, threads), arena_(threads) {}

 private:
  void RunAll(const Job& job) override {
    arena_.execute(
        [&] { tbb::parallel_for(0, job.split.count(), [&](int index) { job.RunWindow(index); }); });
  }

  tbb::global_control limit_;  // Allows more threads than the machine has cores.
  tbb::task_arena arena_;
};

}  // namespace

std::unique_ptr<Scheduler> MakeTbbScheduler(int threads) {
  return std::make_unique<TbbScheduler>(threads);
}

}  // namespace kernels
