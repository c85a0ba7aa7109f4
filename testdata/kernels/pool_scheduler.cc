// A pool whose threads take the windows in turn, and meet at a barrier before and after a launch.

#include <legacy/ittnotify.h>

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "testdata/kernels/scheduler.h"
#include "testdata/kernels/sync.h"

namespace kernels {
namespace {

class PoolScheduler : public Scheduler {
 public:
  explicit PoolScheduler(int threads) : threads_(threads), barrier_("pool", threads) {
    workers_.reserve(threads - 1);
    for (int worker = 1; worker < threads; ++worker) {
      workers_.emplace_back([this, worker] { Work(worker); });
    }
  }

  ~PoolScheduler() override {
    job_ = nullptr;
    barrier_.Wait();
    for (std::thread& worker : workers_) worker.join();
  }

 private:
  void RunAll(const Job& job) override {
    job_ = &job;
    barrier_.Wait();
    RunShare(0);
  }

  void Work(int worker) {
    const std::string name = "worker " + std::to_string(worker);
    __itt_thr_name_set(name.data(), static_cast<int>(name.size()));
    for (barrier_.Wait(); job_ != nullptr; barrier_.Wait()) RunShare(worker);
  }

  void RunShare(int worker) {
    for (int index = worker; index < job_->split.count(); index += threads_) job_->RunWindow(index);
    barrier_.Wait();
  }

  const int threads_;
  Barrier barrier_;
  const Job* job_ = nullptr;  // Written only between launches. Null tells the workers to end.
  std::vector<std::thread> workers_;
};

}  // namespace

std::unique_ptr<Scheduler> MakePoolScheduler(int threads) {
  return std::make_unique<PoolScheduler>(threads);
}

}  // namespace kernels
