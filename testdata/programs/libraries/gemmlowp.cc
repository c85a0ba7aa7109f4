// lint-flags: --target=aarch64-linux-gnu

#include <gemmlowp/public/gemmlowp.h>

#include "testdata/programs/libraries/halves.h"

namespace {

using gemmlowp::MapOrder;
using gemmlowp::MatrixMap;

constexpr int kRows = 101;
constexpr int kDepth = 70;
constexpr int kColumns = 67;

uint8_t left[kRows * kDepth];
uint8_t right[kDepth * kColumns];

// Each half is a product of its own, on a pool of three threads.
template <typename BitDepth>
void MultiplyOnPools() {
  static int32_t products[2 * kRows * kColumns];
  FillPattern(left);
  FillPattern(right);
  for (uint8_t& value : left) value |= 1;  // One of the kernels needs this.
  RunOnHalves(products, [](size_t first) {
    gemmlowp::GemmContext context;
    context.set_max_num_threads(3);
    MatrixMap<int32_t, MapOrder::ColMajor> result(products + first, kRows, kColumns);
    for (int repeat = 0; repeat < 2; ++repeat) {
      gemmlowp::GemmWithOutputPipeline<uint8_t, int32_t, BitDepth>(
          &context, MatrixMap<const uint8_t, MapOrder::RowMajor>(left, kRows, kDepth),
          MatrixMap<const uint8_t, MapOrder::ColMajor>(right, kDepth, kColumns), &result, -128,
          -100, std::make_tuple());
    }
  });
}

}  // namespace

// RACY-REPORT: products
SCENARIO(gemmlowp_gemm, "race") { MultiplyOnPools<gemmlowp::DefaultL8R8BitDepthParams>(); }

// RACY-REPORT: products
SCENARIO(gemmlowp_gemm_nonzero, "race") {
  MultiplyOnPools<gemmlowp::L8R8WithLhsNonzeroBitDepthParams>();
}

// Here both racing stores are in the library's assembly.
// RACY-REPORT: kernel_neon.h
SCENARIO(gemmlowp_kernel, "race") {
  static int32_t tiles[2 * 12 * 8];
  FillPattern(left);
  FillPattern(right);
  RunOnHalves(tiles, [](size_t first) {
    gemmlowp::NEON_64_Kernel12x8Depth2().Run(tiles + first, 1, 12, left, right, 0, 16);
  });
}
