#include <arm_neon.h>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

class TransposeKernel : public Kernel {
 public:
  TransposeKernel(Twin twin, const Tensor<float>& in, Tensor<float>& out)
      : twin_(twin), in_(in), out_(out) {}

  const char* name() const override { return "TransposeKernel"; }
  Split split() const override { return {in_.width(), in_.height(), Split::kRows, 8}; }

  void run(const Window& window) override {
    int y = window.y0;
    for (; y + 4 <= window.y1; y += 4) TransposeFourRows(window, y);
    if (y == window.y1) return;
    // Doing some rows again is quicker than scalar code, but they must be this window's own.
    if (twin_ == Twin::kFaulty || y > window.y0) {
      TransposeFourRows(window, window.y1 - 4);
      return;
    }
    for (; y < window.y1; ++y) {
      for (int x = window.x0; x < window.x1; ++x) out_.row(x)[y] = in_.row(y)[x];
    }
  }

 private:
  void TransposeFourRows(const Window& window, int y) {
    for (int x = window.x0; x < window.x1; x += 4) {
      float32x4x4_t columns = {};
      columns = vld4q_lane_f32(in_.row(y) + x, columns, 0);
      columns = vld4q_lane_f32(in_.row(y + 1) + x, columns, 1);
      columns = vld4q_lane_f32(in_.row(y + 2) + x, columns, 2);
      columns = vld4q_lane_f32(in_.row(y + 3) + x, columns, 3);
      for (int i = 0; i < 4; ++i) vst1q_f32(out_.row(x + i) + y, columns.val[i]);  // RACE
    }
  }

  Twin twin_;
  const Tensor<float>& in_;
  Tensor<float>& out_;
};

}  // namespace

void Transpose(Scheduler& scheduler, Twin twin, const Tensor<float>& in, Tensor<float>& out) {
  TransposeKernel kernel(twin, in, out);
  scheduler.Schedule(kernel);
}

}  // namespace kernels
