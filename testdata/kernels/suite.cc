// Checks each operator against a scalar reference: the tests Correct.*, Faulty.* and Rare.*.
//
//   suite [--gtest_filter=...] [--scheduler=pool|tbb] [--threads=N]
//
// Where a fault can change the result, only the correct twin's is compared. So the faulty twins
// pass their tests, as races mostly do, and only racegate fails them. A rare fault needs --explore.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string_view>

#include "testdata/kernels/operators.h"

namespace kernels {
namespace {

auto* make_scheduler = MakePoolScheduler;
int threads = 4;

// Small whole numbers, so that sums of products are exact in any order.
template <typename T>
Tensor<T> Filled(int width, int height, int padding, int low, int high) {
  static uint32_t state = 1;
  Tensor<T> tensor("input", width, height, padding);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      state = state * 1664525 + 1013904223;
      tensor.row(y)[x] = static_cast<T>(low + static_cast<int>((state >> 16) % (high - low + 1)));
    }
  }
  return tensor;
}

template <typename T, typename Reference>
void ExpectEqual(const Tensor<T>& tensor, Reference reference) {
  for (int y = 0; y < tensor.height(); ++y) {
    for (int x = 0; x < tensor.width(); ++x) {
      if (tensor.row(y)[x] != reference(x, y)) FAIL() << "wrong at x = " << x << ", y = " << y;
    }
  }
}

void CheckActivation(Scheduler& scheduler, Twin twin) {
  const auto in = Filled<float>(102, 64, 6, -4, 9);
  Tensor<float> out("output", 102, 64, 6);
  Activation(scheduler, twin, in, out);
  ExpectEqual(out, [&](int x, int y) { return std::clamp(in.row(y)[x], 0.f, 6.f); });
}

void CheckChannelCombine(Scheduler& scheduler, Twin twin) {
  const auto plane = [] { return Filled<uint8_t>(75, 48, 5, 0, 255); };
  const std::array planes = {plane(), plane(), plane()};
  const auto out = ChannelCombine(scheduler, twin, planes[0], planes[1], planes[2]);
  if (twin == Twin::kFaulty) return;
  ExpectEqual(out, [&](int x, int y) { return planes[x % 3].row(y)[x / 3]; });
}

void CheckConvolution(Scheduler& scheduler, Twin twin) {
  const auto in = Filled<float>(63, 38, 3, -8, 8);
  const std::array<float, 9> weights = {1, 2, -1, 0, 3, -2, 4, -3, 5};
  Tensor<float> out("output", 61, 36, 3);
  Convolution(scheduler, twin, in, weights, out);
  if (twin == Twin::kFaulty) return;
  ExpectEqual(out, [&](int x, int y) {
    float sum = 0;
    for (int tap = 0; tap < 9; ++tap) sum += weights[tap] * in.row(y + tap / 3)[x + tap % 3];
    return sum;
  });
}

void CheckGemm(Scheduler& scheduler, Twin twin) {
  const auto a = Filled<float>(27, 40, 0, -4, 4);
  const auto b = Filled<float>(38, 27, 2, -4, 4);
  Tensor<float> c("output", 38, 40, 2);
  Gemm(scheduler, twin, a, b, c);
  if (twin == Twin::kFaulty) return;
  ExpectEqual(c, [&](int x, int y) {
    float sum = 0;
    for (int k = 0; k < a.width(); ++k) sum += a.row(y)[k] * b.row(k)[x];
    return sum;
  });
}

void CheckPooling(Scheduler& scheduler, Twin twin) {
  const auto in = Filled<float>(64, 48, 4, -100, 100);
  const auto out = MaxPooling(scheduler, twin, in);
  if (twin == Twin::kFaulty) return;
  ExpectEqual(out, [&](int x, int y) {
    const float* upper = in.row(2 * y) + 2 * x;
    const float* lower = in.row(2 * y + 1) + 2 * x;
    return std::max({upper[0], upper[1], lower[0], lower[1]});
  });
}

void CheckTranspose(Scheduler& scheduler, Twin twin) {
  for (const int height : {42, 46}) {  // The last window has less, or more, than one block.
    const auto in = Filled<float>(32, height, 4, -100, 100);
    Tensor<float> out("output", height, 32, 2);
    Transpose(scheduler, twin, in, out);
    ExpectEqual(out, [&](int x, int y) { return in.row(x)[y]; });
  }
}

void CheckHistogram(Scheduler& scheduler, Twin twin) {
  const auto in = Filled<uint8_t>(64, 45, 16, 0, 250);
  Statistics expected;
  for (int y = 0; y < in.height(); ++y) {
    for (int x = 0; x < in.width(); ++x) {
      ++expected.bins[in.row(y)[x] / 16];
      expected.brightest = std::max(expected.brightest, in.row(y)[x]);
    }
  }
  const Statistics statistics = Histogram(scheduler, twin, in);
  EXPECT_EQ(statistics.bins, expected.bins);
  EXPECT_EQ(statistics.brightest, expected.brightest);
}

void CheckPeak(Scheduler& scheduler, Twin twin) {
  auto in = Filled<float>(16, 32, 0, 0, 50);
  in.row(3)[5] = 99;
  EXPECT_EQ(Peak(scheduler, twin, in), 99);
}

#define TEST_TWINS(name, fault)                                                  \
  TEST(Correct, name) { Check##name(*make_scheduler(threads), Twin::kCorrect); } \
  TEST(Faulty, name##fault) { Check##name(*make_scheduler(threads), Twin::kFaulty); }

TEST_TWINS(Activation, VectorTail)
TEST_TWINS(ChannelCombine, MissingPadding)
TEST_TWINS(Convolution, SharedScratch)
TEST_TWINS(Gemm, MissingWait)
TEST_TWINS(Pooling, InPlace)
TEST_TWINS(Transpose, OverlappingBlock)
TEST_TWINS(Histogram, InvertedLocks)

TEST(Correct, Peak) { CheckPeak(*make_scheduler(threads), Twin::kCorrect); }
TEST(Rare, PeakLostUpdate) { CheckPeak(*make_scheduler(threads), Twin::kFaulty); }

bool ParseFlag(std::string_view flag) {
  if (flag == "--scheduler=tbb") make_scheduler = MakeTbbScheduler;
  if (flag == "--scheduler=tbb" || flag == "--scheduler=pool") return true;
  constexpr std::string_view kThreads = "--threads=";
  const char* end = flag.data() + flag.size();
  return flag.starts_with(kThreads) &&
         std::from_chars(flag.data() + kThreads.size(), end, threads).ptr == end && threads > 0;
}

}  // namespace
}  // namespace kernels

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (!std::all_of(argv + 1, argv + argc, kernels::ParseFlag)) {
    std::fprintf(stderr, "usage: %s [--scheduler=pool|tbb] [--threads=N]\n", argv[0]);
    return 2;
  }
  return RUN_ALL_TESTS();
}
