// The suite's operators. Each launches NEON kernels, and has a faulty twin.

#ifndef RACEGATE_TESTDATA_KERNELS_OPERATORS_H_
#define RACEGATE_TESTDATA_KERNELS_OPERATORS_H_

#include <array>
#include <cstdint>

#include "testdata/kernels/scheduler.h"
#include "testdata/kernels/tensor.h"

namespace kernels {

enum class Twin { kCorrect, kFaulty };

// Clamps to [0, 6]. Rows are padded to a multiple of 4.
// Fault: a vector's tail runs into the next window.
void Activation(Scheduler& scheduler, Twin twin, const Tensor<float>& in, Tensor<float>& out);

// Interleaves three planes, whose rows are padded to a multiple of 16.
// Fault: the output has no padding, so a row's tail runs into the next row.
Tensor<uint8_t> ChannelCombine(Scheduler& scheduler, Twin twin, const Tensor<uint8_t>& red,
                               const Tensor<uint8_t>& green, const Tensor<uint8_t>& blue);

// A 3 by 3 convolution. `out` is 2 narrower and lower than `in`; both have 3 elements of padding.
// Fault: all windows share one scratch buffer.
void Convolution(Scheduler& scheduler, Twin twin, const Tensor<float>& in,
                 const std::array<float, 9>& weights, Tensor<float>& out);

// c = a * b. The rows of `b` and `c` are padded to a multiple of 4.
// Fault: nothing waits for `b` to be packed.
void Gemm(Scheduler& scheduler, Twin twin, const Tensor<float>& a, const Tensor<float>& b,
          Tensor<float>& c);

// The maximum of each 2 by 2 block. The width of `in` is a multiple of 8.
// Fault: it works in place, over rows that another window reads.
Tensor<float> MaxPooling(Scheduler& scheduler, Twin twin, Tensor<float> in);

// The width of `in` is a multiple of 4, and its height is 4 or more.
// Fault: the last block of rows is moved back over another window's.
void Transpose(Scheduler& scheduler, Twin twin, const Tensor<float>& in, Tensor<float>& out);

struct Statistics {
  std::array<uint32_t, 16> bins = {};  // By the high four bits of a pixel.
  uint8_t brightest = 0;
};

// The width of `in` is a multiple of 16.
// Fault: the last window takes the two locks in the opposite order.
Statistics Histogram(Scheduler& scheduler, Twin twin, const Tensor<uint8_t>& in);

// The largest value, which is not negative. The width of `in` is a multiple of 4.
// Fault: a window compares and then stores, so it may overwrite a larger value that came between.
// That is no data race, and takes a rare schedule.
float Peak(Scheduler& scheduler, Twin twin, const Tensor<float>& in);

}  // namespace kernels

#endif  // RACEGATE_TESTDATA_KERNELS_OPERATORS_H_
