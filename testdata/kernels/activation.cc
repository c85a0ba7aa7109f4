#include <arm_neon.h>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

class ActivationKernel : public Kernel {
 public:
  ActivationKernel(Twin twin, const Tensor<float>& in, Tensor<float>& out)
      : twin_(twin), in_(in), out_(out) {}

  const char* name() const override { return "ActivationKernel"; }

  Split split() const override {
    const int quarter = in_.width() / 4;
    // A window must be a whole number of vectors wide.
    const int grain = twin_ == Twin::kFaulty ? quarter : RoundUp(quarter, 4);
    return {in_.width(), in_.height(), Split::kColumns, grain};
  }

  void run(const Window& window) override {
    for (int y = window.y0; y < window.y1; ++y) {
      const float* in = in_.row(y);
      float* out = out_.row(y);
      for (int x = window.x0; x < window.x1; x += 4) {
        const float32x4_t positive = vmaxq_f32(vld1q_f32(in + x), vdupq_n_f32(0));
        vst1q_f32(out + x, vminq_f32(positive, vdupq_n_f32(6)));  // RACE
      }
    }
  }

 private:
  Twin twin_;
  const Tensor<float>& in_;
  Tensor<float>& out_;
};

}  // namespace

void Activation(Scheduler& scheduler, Twin twin, const Tensor<float>& in, Tensor<float>& out) {
  ActivationKernel kernel(twin, in, out);
  scheduler.Schedule(kernel);
}

}  // namespace kernels
