// Schedulers spread a kernel's windows over threads, and mark them for racegate.

#ifndef RACEGATE_TESTDATA_KERNELS_SCHEDULER_H_
#define RACEGATE_TESTDATA_KERNELS_SCHEDULER_H_

#include <racegate/annotations.h>

#include <memory>

#include "testdata/kernels/kernel.h"

namespace kernels {

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Returns when every window has run.
  void Schedule(Kernel& kernel) {
    racegate::Launch launch(kernel.name());
    RunAll({kernel, kernel.split(), launch});
  }

 protected:
  struct Job {
    void RunWindow(int index) const {
      racegate::Window mark(launch, index);
      kernel.run(split.window(index));
    }

    Kernel& kernel;
    Split split;
    racegate::Launch& launch;
  };

  virtual void RunAll(const Job& job) = 0;
};

// The calling thread is one of the `threads`.
std::unique_ptr<Scheduler> MakePoolScheduler(int threads);
std::unique_ptr<Scheduler> MakeTbbScheduler(int threads);

}  // namespace kernels

#endif  // RACEGATE_TESTDATA_KERNELS_SCHEDULER_H_
