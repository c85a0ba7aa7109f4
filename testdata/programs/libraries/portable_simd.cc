// Kernels written with Highway, xsimd and SIMDe. Each half has a tail that fills no whole vector.

#define HWY_COMPILE_ONLY_STATIC
#include <hwy/highway.h>
#include <simde/x86/avx2.h>

#include <xsimd/xsimd.hpp>

#include "testdata/programs/libraries/halves.h"

namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kHalf = 203;

float input[2 * kHalf];
float output[2 * kHalf];

HWY_ATTR void HighwayScale(const float* from, float* to) {
  const hn::ScalableTag<float> tag;
  const size_t lanes = hn::Lanes(tag);
  size_t i = 0;
  for (; i + lanes <= kHalf; i += lanes) {
    const auto value = hn::LoadU(tag, from + i);
    hn::StoreU(hn::MulAdd(value, value, hn::Set(tag, 0.5F)), tag, to + i);  // RACE: highway
  }
  hn::SafeCopyN(kHalf - i, tag, from + i, to + i);  // RACE: highway
}

HWY_ATTR void HighwayInterleave(const uint8_t* from, uint8_t* to, size_t pixels) {
  const hn::ScalableTag<uint8_t> tag;
  for (size_t i = 0; i < pixels; i += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, from + i);
    hn::StoreInterleaved3(value, hn::Not(value), value, tag, to + 3 * i);  // RACE: highway_pixels
  }
}

}  // namespace

SCENARIO(highway, "race") {
  FillPattern(input);
  RunOnHalves(output, [](size_t first) { HighwayScale(input + first, output + first); });
}

SCENARIO(highway_pixels, "race") {
  static uint8_t grey[256];
  static uint8_t colour[2 * 3 * 256];
  FillPattern(grey);
  RunOnHalves(colour, [](size_t first) { HighwayInterleave(grey, colour + first, 256); });
}

SCENARIO(xsimd, "race") {
  FillPattern(input);
  RunOnHalves(output, [](size_t first) {
    using Batch = xsimd::batch<float>;
    // The last vector overlaps the one before it.
    for (size_t i = 0; i < kHalf; i += Batch::size) {
      const size_t at = first + std::min(i, kHalf - Batch::size);
      xsimd::sqrt(Batch::load_unaligned(input + at)).store_unaligned(output + at);  // RACE
    }
  });
}

SCENARIO(simde, "race") {
  FillPattern(input);
  RunOnHalves(output, [](size_t first) {
    const simde__m256i reversed = simde_mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    size_t i = first;
    for (; i + 8 <= first + kHalf; i += 8) {
      const simde__m256 value = simde_mm256_i32gather_ps(input + i, reversed, 4);
      simde_mm256_storeu_ps(output + i, simde_mm256_mul_ps(value, value));  // RACE
    }
    const simde__m256i tail = simde_mm256_set_epi32(0, 0, 0, 0, 0, -1, -1, -1);
    simde_mm256_maskstore_ps(output + i, tail, simde_mm256_set1_ps(1));  // RACE
  });
}
