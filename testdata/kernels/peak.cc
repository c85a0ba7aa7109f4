#include <arm_neon.h>

#include <atomic>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

class PeakKernel : public Kernel {
 public:
  PeakKernel(Twin twin, const Tensor<float>& in) : twin_(twin), in_(in) {}

  const char* name() const override { return "PeakKernel"; }
  Split split() const override { return {in_.width(), in_.height(), Split::kRows, 8}; }

  void run(const Window& window) override {
    float32x4_t largest = vdupq_n_f32(0);
    for (int y = window.y0; y < window.y1; ++y) {
      for (int x = window.x0; x < window.x1; x += 4)
        largest = vmaxq_f32(largest, vld1q_f32(in_.row(y) + x));
    }
    const float part = vmaxvq_f32(largest);
    float seen = peak_.load();
    if (twin_ == Twin::kFaulty) {
      if (seen < part) peak_.store(part);  // RACE
    } else {
      while (seen < part && !peak_.compare_exchange_weak(seen, part)) {
      }
    }
  }

  float peak() const { return peak_; }

 private:
  Twin twin_;
  const Tensor<float>& in_;
  std::atomic<float> peak_ = 0;
};

}  // namespace

float Peak(Scheduler& scheduler, Twin twin, const Tensor<float>& in) {
  PeakKernel kernel(twin, in);
  scheduler.Schedule(kernel);
  return kernel.peak();
}

}  // namespace kernels
