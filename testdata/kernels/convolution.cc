#include <arm_neon.h>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

constexpr int kTaps = 9;

// For each row of the output, copies its nine shifted input rows to scratch, then sums them.
class ConvolutionKernel : public Kernel {
 public:
  ConvolutionKernel(Twin twin, const Tensor<float>& in, const std::array<float, kTaps>& weights,
                    Tensor<float>& out)
      : twin_(twin),
        in_(in),
        weights_(weights),
        out_(out),
        split_{out.width(), out.height(), Split::kRows, 6},
        scratch_("patches", RoundUp(out.width(), 4), kTaps * split_.count()) {}

  const char* name() const override { return "ConvolutionKernel"; }
  Split split() const override { return split_; }

  void run(const Window& window) override {
    const int scratch_row = twin_ == Twin::kFaulty ? 0 : kTaps * window.index;
    for (int y = window.y0; y < window.y1; ++y) {
      for (int tap = 0; tap < kTaps; ++tap) {
        const float* in = in_.row(y + tap / 3) + tap % 3;
        float* patch = scratch_.row(scratch_row + tap);
        for (int x = window.x0; x < window.x1; x += 4) {
          vst1q_f32(patch + x, vld1q_f32(in + x));  // RACE
        }
      }
      for (int x = window.x0; x < window.x1; x += 4) {
        float32x4_t sum = vdupq_n_f32(0);
        for (int tap = 0; tap < kTaps; ++tap) {
          const float32x4_t patch = vld1q_f32(scratch_.row(scratch_row + tap) + x);
          sum = vfmaq_f32(sum, patch, vld1q_dup_f32(&weights_[tap]));
        }
        vst1q_f32(out_.row(y) + x, sum);
      }
    }
  }

 private:
  Twin twin_;
  const Tensor<float>& in_;
  const std::array<float, kTaps>& weights_;
  Tensor<float>& out_;
  Split split_;
  Tensor<float> scratch_;
};

}  // namespace

void Convolution(Scheduler& scheduler, Twin twin, const Tensor<float>& in,
                 const std::array<float, 9>& weights, Tensor<float>& out) {
  ConvolutionKernel kernel(twin, in, weights, out);
  scheduler.Schedule(kernel);
}

}  // namespace kernels
