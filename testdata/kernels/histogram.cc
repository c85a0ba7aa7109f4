#include <arm_neon.h>

#include <atomic>
#include <mutex>

#include "testdata/kernels/operators.h"
#include "testdata/kernels/sync.h"

namespace kernels {
namespace {

class HistogramKernel : public Kernel {
 public:
  HistogramKernel(Twin twin, const Tensor<uint8_t>& in, Statistics& total)
      : twin_(twin), in_(in), total_(total) {}

  const char* name() const override { return "HistogramKernel"; }
  Split split() const override { return {in_.width(), in_.height(), Split::kRows, 8}; }

  void run(const Window& window) override {
    Statistics part;
    for (int y = window.y0; y < window.y1; ++y) {
      for (int x = window.x0; x < window.x1; x += 16) {
        const uint8x16_t pixels = vld1q_u8(in_.row(y) + x);
        part.brightest = std::max(part.brightest, vmaxvq_u8(pixels));
        uint8_t bins[16];
        vst1q_u8(bins, vshrq_n_u8(pixels, 4));
        for (const uint8_t bin : bins) ++part.bins[bin];
      }
    }
    if (twin_ == Twin::kCorrect) return MergeBinsFirst(part);

    // The test must not really deadlock, so one window merges at a time. The flag is relaxed and
    // unannounced: like lucky timing, it is nothing that an analyzer may rely on.
    while (merging_.exchange(true, std::memory_order_relaxed)) sched_yield();
    if (window.y1 == in_.height()) {
      MergeRangeFirst(part);
    } else {
      MergeBinsFirst(part);
    }
    merging_.store(false, std::memory_order_relaxed);
  }

 private:
  void MergeBinsFirst(const Statistics& part) {
    const std::lock_guard bins(bins_lock_);
    const std::lock_guard range(range_lock_);  // RACE
    Merge(part);
  }

  void MergeRangeFirst(const Statistics& part) {
    const std::lock_guard range(range_lock_);
    const std::lock_guard bins(bins_lock_);  // RACE
    Merge(part);
  }

  void Merge(const Statistics& part) {
    for (size_t bin = 0; bin < part.bins.size(); ++bin) total_.bins[bin] += part.bins[bin];
    total_.brightest = std::max(total_.brightest, part.brightest);
  }

  Twin twin_;
  const Tensor<uint8_t>& in_;
  Statistics& total_;
  SpinLock bins_lock_{"histogram bins"};
  SpinLock range_lock_{"histogram range"};
  std::atomic<bool> merging_ = false;
};

}  // namespace

Statistics Histogram(Scheduler& scheduler, Twin twin, const Tensor<uint8_t>& in) {
  Statistics total;
  HistogramKernel kernel(twin, in, total);
  scheduler.Schedule(kernel);
  return total;
}

}  // namespace kernels
