// Race-free workloads that spend their time in real libraries, as Debian ships them.

// gemmlowp's x86 kernels are assembly, which neither analyzer checks; its portable ones are C++.
#define GEMMLOWP_ALLOW_SLOW_SCALAR_FALLBACK
#define GEMMLOWP_DISABLE_SSE4
#define STB_IMAGE_RESIZE_IMPLEMENTATION

#include <gemmlowp/public/gemmlowp.h>
#include <hwy/highway.h>
#include <stb/stb_image_resize.h>

#include <eigen3/Eigen/Core>
#include <xsimd/xsimd.hpp>

#include "command_line.h"
#include "workload.h"

namespace benchmarks {
namespace {

double EigenProduct(Pool& pool, long scale) {
  using Matrix = Eigen::Map<Eigen::MatrixXf>;
  constexpr long kSize = 384;
  const long columns = kSize * scale;
  auto a = Noise<float>(kSize * kSize, 4);
  auto b = Noise<float>(kSize * columns, 3);
  std::vector<float> c(b.size());
  for (int round = 0; round < 50; ++round) {
    pool.Launch(columns, [&](long begin, long end) {
      Matrix(&c[kSize * begin], kSize, end - begin).noalias() =
          Matrix(a.data(), kSize, kSize) * Matrix(&b[kSize * begin], kSize, end - begin);
    });
  }
  return Checksum(c);
}

double StbResize(Pool& pool, long scale) {
  constexpr int kFrom = 320, kTo = 200, kChannels = 3;
  constexpr long kFromBytes = kFrom * kFrom * kChannels, kToBytes = kTo * kTo * kChannels;
  const long images = 8 * scale;
  const auto from = Noise<uint8_t>(images * kFromBytes, 256);
  std::vector<uint8_t> to(images * kToBytes);
  for (int round = 0; round < 16; ++round) {
    pool.Launch(images, [&](long begin, long end) {
      for (long i = begin; i < end; ++i) {
        stbir_resize_uint8(&from[i * kFromBytes], kFrom, kFrom, 0, &to[i * kToBytes], kTo, kTo, 0,
                           kChannels);
      }
    });
  }
  return Checksum(to);
}

double GemmlowpProduct(Pool& pool, long scale) {
  using gemmlowp::MapOrder;
  using gemmlowp::MatrixMap;
  constexpr int kSize = 256;
  const long columns = kSize * scale;
  const auto a = Noise<uint8_t>(kSize * kSize, 256);
  const auto b = Noise<uint8_t>(kSize * columns, 255);
  std::vector<uint8_t> c(b.size());
  for (int round = 0; round < 60; ++round) {
    pool.Launch(columns, [&](long begin, long end) {
      const int count = static_cast<int>(end - begin);
      const MatrixMap<const uint8_t, MapOrder::RowMajor> left(a.data(), kSize, kSize);
      const MatrixMap<const uint8_t, MapOrder::ColMajor> right(&b[kSize * begin], kSize, count);
      MatrixMap<uint8_t, MapOrder::ColMajor> result(&c[kSize * begin], kSize, count);
      gemmlowp::GemmContext context;
      gemmlowp::Gemm<uint8_t, gemmlowp::DefaultL8R8BitDepthParams>(&context, left, right, &result,
                                                                   -128, -128, 1 << 18, 1, 11);
    });
  }
  return Checksum(c);
}

// A whole number of vectors of any width.
constexpr long kRow = 1024;

double HighwayClamp(Pool& pool, long scale) {
  namespace hn = hwy::HWY_NAMESPACE;
  const long rows = 512 * scale;
  const auto x = Noise<float>(rows * kRow, 16);
  std::vector<float> y(x.size());
  for (int round = 0; round < 400; ++round) {
    pool.Launch(rows, [in = x.data(), out = y.data()](long begin, long end) {
      const hn::ScalableTag<float> tag;
      for (long i = begin * kRow; i < end * kRow; i += static_cast<long>(hn::Lanes(tag))) {
        const auto line = hn::MulAdd(hn::LoadU(tag, in + i), hn::Set(tag, 2.f), hn::Set(tag, -9.f));
        hn::StoreU(hn::Clamp(line, hn::Zero(tag), hn::Set(tag, 6.f)), tag, out + i);
      }
    });
  }
  return Checksum(y);
}

double XsimdSigmoid(Pool& pool, long scale) {
  using Batch = xsimd::batch<float>;
  const long rows = 512 * scale;
  const auto x = Noise<float>(rows * kRow, 8);
  std::vector<float> y(x.size());
  for (int round = 0; round < 300; ++round) {
    pool.Launch(rows, [in = x.data(), out = y.data()](long begin, long end) {
      for (long i = begin * kRow; i < end * kRow; i += Batch::size) {
        (1.f / (1.f + xsimd::exp(-Batch::load_unaligned(in + i)))).store_unaligned(out + i);
      }
    });
  }
  return Checksum(y);
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  return Main(argc, argv,
              {Workloads{
                  {"eigen", "library", EigenProduct},
                  {"stb", "library", StbResize},
                  {"gemmlowp", "library", GemmlowpProduct},
                  {"highway", "library", HighwayClamp},
                  {"xsimd", "library", XsimdSigmoid},
              }});
}
