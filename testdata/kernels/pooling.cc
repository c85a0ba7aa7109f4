#include <arm_neon.h>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

class MaxPoolingKernel : public Kernel {
 public:
  MaxPoolingKernel(const Tensor<float>& in, Tensor<float>& out) : in_(in), out_(out) {}

  const char* name() const override { return "MaxPoolingKernel"; }
  Split split() const override { return {in_.width() / 2, in_.height() / 2, Split::kRows, 4}; }

  void run(const Window& window) override {
    for (int y = window.y0; y < window.y1; ++y) {
      for (int x = window.x0; x < window.x1; x += 4) {
        const float32x4x2_t upper = vld2q_f32(in_.row(2 * y) + 2 * x);  // RACE
        const float32x4x2_t lower = vld2q_f32(in_.row(2 * y + 1) + 2 * x);
        const float32x4_t even = vmaxq_f32(upper.val[0], lower.val[0]);
        const float32x4_t odd = vmaxq_f32(upper.val[1], lower.val[1]);
        vst1q_f32(out_.row(y) + x, vmaxq_f32(even, odd));  // RACE
      }
    }
  }

 private:
  const Tensor<float>& in_;
  Tensor<float>& out_;
};

}  // namespace

Tensor<float> MaxPooling(Scheduler& scheduler, Twin twin, Tensor<float> in) {
  if (twin == Twin::kFaulty) {
    // On one thread, and in order, each row is read before it is overwritten.
    MaxPoolingKernel kernel(in, in);
    scheduler.Schedule(kernel);
    return in;
  }
  Tensor<float> out("output", in.width() / 2, in.height() / 2);
  MaxPoolingKernel kernel(in, out);
  scheduler.Schedule(kernel);
  return out;
}

}  // namespace kernels
