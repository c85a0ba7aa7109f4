#include <arm_neon.h>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

constexpr int kLanes = 16;

class ChannelCombineKernel : public Kernel {
 public:
  ChannelCombineKernel(const Tensor<uint8_t>& red, const Tensor<uint8_t>& green,
                       const Tensor<uint8_t>& blue, Tensor<uint8_t>& out)
      : red_(red), green_(green), blue_(blue), out_(out) {}

  const char* name() const override { return "ChannelCombineKernel"; }
  Split split() const override { return {red_.width(), red_.height(), Split::kRows, 8}; }

  void run(const Window& window) override {
    for (int y = window.y0; y < window.y1; ++y) {
      for (int x = window.x0; x < window.x1; x += kLanes) {
        const uint8x16x3_t pixels = {vld1q_u8(red_.row(y) + x), vld1q_u8(green_.row(y) + x),
                                     vld1q_u8(blue_.row(y) + x)};
        vst3q_u8(out_.row(y) + 3 * x, pixels);  // RACE
      }
    }
  }

 private:
  const Tensor<uint8_t>& red_;
  const Tensor<uint8_t>& green_;
  const Tensor<uint8_t>& blue_;
  Tensor<uint8_t>& out_;
};

}  // namespace

Tensor<uint8_t> ChannelCombine(Scheduler& scheduler, Twin twin, const Tensor<uint8_t>& red,
                               const Tensor<uint8_t>& green, const Tensor<uint8_t>& blue) {
  const int spare_pixels = RoundUp(red.width(), kLanes) - red.width();
  Tensor<uint8_t> out("rgb", 3 * red.width(), red.height(),
                      twin == Twin::kFaulty ? 0 : 3 * spare_pixels);
  ChannelCombineKernel kernel(red, green, blue, out);
  scheduler.Schedule(kernel);
  return out;
}

}  // namespace kernels
