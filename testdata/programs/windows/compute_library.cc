// Kernels on Arm Compute Library's prebuilt schedulers, with no marks in their source.
// lint-flags: -isystem $CACHE/arm64/usr/include/aarch64-linux-gnu

#include <arm_compute/core/CPP/ICPPKernel.h>
#include <arm_compute/core/Window.h>
#include <arm_compute/runtime/CPP/CPPScheduler.h>
#include <arm_compute/runtime/Scheduler.h>
#include <arm_neon.h>

#include "testdata/harness/scenario.h"

namespace {

using arm_compute::CPPScheduler;
using arm_compute::ICPPKernel;
using arm_compute::IScheduler;
using arm_compute::ITensorPack;
using arm_compute::ThreadInfo;
using arm_compute::Window;
using Hints = IScheduler::Hints;

constexpr int kWidth = 64;
constexpr int kHeight = 64;
uint8_t image[kHeight + 1][kWidth];

// Goes one row too far if the window ends at `faulty_end`.
void FillRows(const Window& window, int faulty_end) {
  uint8_t row[kWidth];
  memset(Opaque(row), window.y().start(), sizeof row);
  const int end = window.y().end() + (racy && window.y().end() == faulty_end);
  for (int y = window.y().start(); y < end; ++y) {
    for (int x = 0; x < kWidth; x += 16) vst1q_u8(Opaque(image[y]) + x, vld1q_u8(row + x));
  }
}

class Rows : public ICPPKernel {
 public:
  explicit Rows(int faulty_end) : faulty_end_(faulty_end) { Cover(0, kHeight); }

  void Cover(int start, int end) {
    Window whole;
    whole.set(Window::DimY, {start, end});
    configure(whole);
  }

  const char* name() const override { return "Rows"; }
  void run(const Window& window, const ThreadInfo&) override { FillRows(window, faulty_end_); }

 private:
  int faulty_end_;
};

// Each window waits for those before it, and a mutex happens to order them all.
class RowsInTurn : public Rows {
 public:
  RowsInTurn(int faulty_end, int windows) : Rows(faulty_end), rows_(kHeight / windows) {}

  const char* name() const override { return "RowsInTurn"; }
  void run(const Window& window, const ThreadInfo& info) override {
    turn_.Await(window.y().start() / rows_);
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    Rows::run(window, info);
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    turn_.Pass();
  }

 private:
  int rows_;
  Turn turn_;
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

class Tiles : public Rows {
 public:
  Tiles() : Rows(0) {}
  const char* name() const override { return "Tiles"; }
  void run_nd(const Window& window, const ThreadInfo&, const Window&) override {
    FillRows(window, kHeight / 2);
  }
};

class Operator : public Rows {
 public:
  Operator() : Rows(0) {}
  const char* name() const override { return "Operator"; }
  void run_op(ITensorPack&, const Window& window, const ThreadInfo&) override {
    FillRows(window, kHeight / 2);
  }
};

// Runs eight windows on the calling thread.
class SerialScheduler : public IScheduler {
 public:
  void set_num_threads(unsigned) override {}
  unsigned num_threads() const override { return 1; }
  void schedule(ICPPKernel* kernel, const Hints& hints) override {
    for (int i = 0; i < 8; ++i) {
      kernel->run(kernel->window().split_window(hints.split_dimension(), i, 8), ThreadInfo{});
    }
  }
  void schedule_op(ICPPKernel*, const Hints&, ITensorPack&) override { abort(); }

 private:
  void run_workloads(std::vector<Workload>&) override { abort(); }
};

void Schedule(ICPPKernel& kernel, int threads, const Hints& hints) {
  CPPScheduler scheduler;
  scheduler.set_num_threads(threads);
  scheduler.schedule(&kernel, hints);
}

Hints Dynamic(int windows) { return {Window::DimY, IScheduler::StrategyHint::DYNAMIC, windows}; }

}  // namespace

SCENARIO(report_names_kernel_and_windows, "race") {
  // RACY-REPORT: in window 0 of kernel 'Rows'
  // RACY-REPORT: in window 1 of kernel 'Rows'
  // RACY-REPORT: over y [32, 64)
  // RACY-REPORT: window 0 writes 64 bytes past its end into window 1
  Rows kernel(32);
  Schedule(kernel, 2, Window::DimY);
}

SCENARIO(names_need_no_option, "race") {
  // RACY-REPORT: in window 1 of kernel 'Meeting'
  // CLEAN-REPORT: 1 launch, 2 windows
  class Meeting : public Rows {
   public:
    Meeting() : Rows(32) {}
    const char* name() const override { return "Meeting"; }
    void run(const Window& window, const ThreadInfo& info) override {
      turn_.Pass();
      turn_.Await(2);
      Rows::run(window, info);
    }

   private:
    Turn turn_;
  } kernel;
  Schedule(kernel, 2, Window::DimY);
}

SCENARIO(scratch_by_thread_id, "race") {
  // CLEAN-NOTE: worker-scratch
  class ByThread : public Rows {
   public:
    ByThread() : Rows(0) {}
    void run(const Window&, const ThreadInfo& info) override { ++*Opaque(image[info.thread_id]); }
  } by_thread;
  class InOne : public Rows {
   public:
    InOne() : Rows(0) {}
    void run(const Window&, const ThreadInfo&) override { ++*Opaque(image[0]); }  // RACE
  } in_one;
  if (racy) return SerialScheduler().schedule(&in_one, Window::DimY);
  Schedule(by_thread, 2, Dynamic(16));
}

SCENARIO(more_windows_than_threads, "race") {
  // RACY-REPORT: ordered only by this run's schedule
  // RACY-REPORT: of kernel 'RowsInTurn'
  // RACY-REPORT: over y [20, 24)
  // CLEAN-REPORT: 1 launch, 16 windows
  RowsInTurn kernel(24, 16);
  Schedule(kernel, 2, Dynamic(16));
}

SCENARIO(workers_own_mutex_excludes_nothing, "race") {
  // RUN-FLAGS: --all-schedules
  // RACY-REPORT: over y [20, 24)
  // The library's worker holds a mutex while it runs windows, and here it gets nearly all of them.
  class Lopsided : public Rows {
   public:
    Lopsided() : Rows(24), caller_(pthread_self()) {}
    void run(const Window& window, const ThreadInfo& info) override {
      if (pthread_self() == caller_) turn_.Await(15);
      Rows::run(window, info);
      turn_.Pass();
    }

   private:
    pthread_t caller_;
    Turn turn_;
  } kernel;
  Schedule(kernel, 2, Dynamic(16));
}

SCENARIO(launches_are_told_apart, "race") {
  // RACY-REPORT: of kernel 'Rows'
  // CLEAN-REPORT: 60 launches, 420 windows
  Rows kernel(40);
  Rows other(0);
  IScheduler& scheduler = arm_compute::Scheduler::get();
  for (int round = 0; round < 20; ++round) {
    scheduler.set_num_threads(2 + round % 3);
    scheduler.schedule(&kernel, Dynamic(8));
    scheduler.schedule(&kernel, Dynamic(7));
    other.Cover(round, kHeight);
    scheduler.schedule(&other, Dynamic(6));
  }
}

SCENARIO(one_thread_leaves_a_kernel_untested, "none") {
  // CLEAN-REPORT: 2 launches, 2 windows
  // CLEAN-REPORT: were not tested: Rows
  Rows kernel(0);
  Schedule(kernel, 1, Dynamic(8));
  Schedule(kernel, 1, Dynamic(8));
}

SCENARIO(split_in_two_dimensions, "race") {
  // RACY-REPORT: of kernel 'Tiles'
  Tiles kernel;
  Schedule(kernel, 2, IScheduler::split_dimensions_all);
}

SCENARIO(kernel_that_is_handed_its_tensors, "race") {
  // RACY-REPORT: of kernel 'Operator'
  Operator kernel;
  ITensorPack tensors;
  tensors.add_tensor(0, static_cast<arm_compute::ITensor*>(nullptr));
  CPPScheduler scheduler;
  scheduler.set_num_threads(2);
  scheduler.schedule_op(&kernel, Dynamic(8), tensors);
}

SCENARIO(users_own_scheduler, "race") {
  // RACY-REPORT: window 2 writes 64 bytes past its end into window 3
  // CLEAN-REPORT: 2 launches, 16 windows
  Rows kernel(24);
  SerialScheduler scheduler;
  scheduler.schedule(&kernel, Window::DimY);
  scheduler.schedule(&kernel, Window::DimY);
}
