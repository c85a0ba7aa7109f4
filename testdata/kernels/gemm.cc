#include <arm_neon.h>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

// Copies each four columns of `b` into one row of `panels`, in the order that they are used.
class PackKernel : public Kernel {
 public:
  PackKernel(const Tensor<float>& b, Tensor<float>& panels) : b_(b), panels_(panels) {}

  const char* name() const override { return "GemmPackKernel"; }
  Split split() const override { return {b_.width(), b_.height(), Split::kColumns, 8}; }

  void run(const Window& window) override {
    for (int x = window.x0; x < window.x1; x += 4) {
      float* panel = panels_.row(x / 4);
      for (int k = window.y0; k < window.y1; ++k) {
        vst1q_f32(panel + 4 * k, vld1q_f32(b_.row(k) + x));  // RACE
      }
    }
  }

 private:
  const Tensor<float>& b_;
  Tensor<float>& panels_;
};

class MultiplyKernel : public Kernel {
 public:
  MultiplyKernel(const Tensor<float>& a, const Tensor<float>& panels, Tensor<float>& c)
      : a_(a), panels_(panels), c_(c) {}

  const char* name() const override { return "GemmMultiplyKernel"; }
  Split split() const override { return {c_.width(), c_.height(), Split::kRows, 8}; }

  void run(const Window& window) override {
    for (int y = window.y0; y < window.y1; ++y) {
      const float* a = a_.row(y);
      for (int x = window.x0; x < window.x1; x += 4) {
        const float* panel = panels_.row(x / 4);
        float32x4_t sum = vdupq_n_f32(0);
        for (int k = 0; k < a_.width(); ++k) {
          sum = vfmaq_n_f32(sum, vld1q_f32(panel + 4 * k), a[k]);  // RACE
        }
        vst1q_f32(c_.row(y) + x, sum);
      }
    }
  }

 private:
  const Tensor<float>& a_;
  const Tensor<float>& panels_;
  Tensor<float>& c_;
};

// Saves a launch by running two kernels back to back in each window. That is only right if a
// window of the second reads nothing but what the same window of the first wrote.
class FusedKernel : public Kernel {
 public:
  FusedKernel(Kernel& first, Kernel& second) : stages_{&first, &second} {}

  const char* name() const override { return "GemmFusedKernel"; }

  Split split() const override {
    return {1, std::max(stages_[0]->split().count(), stages_[1]->split().count()), Split::kRows, 1};
  }

  void run(const Window& window) override {
    for (Kernel* stage : stages_) {
      if (window.index < stage->split().count()) stage->run(stage->split().window(window.index));
    }
  }

 private:
  std::array<Kernel*, 2> stages_;
};

}  // namespace

void Gemm(Scheduler& scheduler, Twin twin, const Tensor<float>& a, const Tensor<float>& b,
          Tensor<float>& c) {
  Tensor<float> panels("panels", 4 * b.height(), RoundUp(b.width(), 4) / 4);
  PackKernel pack(b, panels);
  MultiplyKernel multiply(a, panels, c);
  if (twin == Twin::kFaulty) {
    FusedKernel fused(pack, multiply);
    scheduler.Schedule(fused);
  } else {
    scheduler.Schedule(pack);
    scheduler.Schedule(multiply);
  }
}

}  // namespace kernels
