// Regular kernels.

#include <algorithm>
#include <cstdint>

#include "common.h"

#ifdef __ARM_NEON
#include <arm_neon.h>
#endif

namespace benchmarks {
namespace {

using Float4 = float __attribute__((vector_size(16), aligned(4)));

double Activation(Pool& pool, long scale) {
  const long n = 1 << 23;
  auto in = Filled<float>(n, 255), out = in;
  for (int r = 0; r < 120 * scale; ++r) {
    pool.Run(n, [x = in.data(), y = out.data()](long begin, long end) {
      for (long i = begin; i < end; ++i) y[i] = std::max(0.f, x[i] * 0.5f - 3.f) + 8.f;
    });
    in.swap(out);
  }
  return Sum(in);
}

// A 4x8 register tile over unpacked matrices: B is read with a row stride.
double Gemm(Pool& pool, long scale) {
  volatile long size = 520;
  const long n = size;
  auto a = Filled<float>(n * n, 3), b = a, c = a;
  for (int r = 0; r < 40 * scale; ++r)
    pool.Run(n / 4, [n, a = a.data(), b = b.data(), c = c.data()](long begin, long end) {
      for (long i = begin * 4; i < end * 4; i += 4)
        for (long j = 0; j < n; j += 8) {
          Float4 acc[4][2] = {};
          for (long k = 0; k < n; ++k) {
            const auto* row = reinterpret_cast<const Float4*>(b + k * n + j);
            for (int m = 0; m < 4; ++m) {
              acc[m][0] += row[0] * a[(i + m) * n + k];
              acc[m][1] += row[1] * a[(i + m) * n + k];
            }
          }
          for (int m = 0; m < 4; ++m) {
            auto* row = reinterpret_cast<Float4*>(c + (i + m) * n + j);
            row[0] = acc[m][0];
            row[1] = acc[m][1];
          }
        }
    });
  return Sum(c);
}

double Convolution(Pool& pool, long scale) {
  const long w = 1922, h = 1082;
  auto in = Filled<float>(w * h, 255), out = in;
  for (int r = 0; r < 200 * scale; ++r) {
    pool.Run(h - 2, [x = in.data(), y = out.data()](long begin, long end) {
      for (long i = begin + 1; i <= end; ++i)
        for (long j = 1; j < w - 1; ++j) {
          float sum = 0;
          for (int di = -1; di <= 1; ++di)
            for (int dj = -1; dj <= 1; ++dj) sum += x[(i + di) * w + j + dj];
          y[i * w + j] = sum * (1.f / 9);
        }
    });
    in.swap(out);
  }
  return Sum(in);
}

// Three padded planes into interleaved RGB.
double ChannelCombine(Pool& pool, long scale) {
  const long w = 1920, h = 1080, pitch = w + 32;
  auto planes = Filled<uint8_t>(3 * pitch * h, 255), rgb = planes;
  for (int round = 0; round < 200 * scale; ++round)
    pool.Run(h, [in = planes.data(), out = rgb.data()](long begin, long end) {
      for (long i = begin; i < end; ++i) {
        const uint8_t *r = in + i * pitch, *g = r + pitch * h, *b = g + pitch * h;
        uint8_t* row = out + 3 * i * pitch;
#ifdef __ARM_NEON
        for (long j = 0; j < w; j += 16) {
          const uint8x16x3_t pixels = {{vld1q_u8(r + j), vld1q_u8(g + j), vld1q_u8(b + j)}};
          vst3q_u8(row + 3 * j, pixels);
        }
#else
        for (long j = 0; j < w; ++j) {
          row[3 * j] = r[j];
          row[3 * j + 1] = g[j];
          row[3 * j + 2] = b[j];
        }
#endif
      }
    });
  return Sum(rgb);
}

// Kernel libraries walk a window through an iterator object. Byte stores may alias it, so its
// fields are reloaded on every step and the compiler can prove neither stride nor trip count.
struct Cursor {
  uint8_t* base;
  long offset, step, end;
};

__attribute__((noinline)) void InvertRow(Cursor& in, Cursor& out) {
  using Bytes = uint8_t __attribute__((vector_size(16), aligned(1), may_alias));
  for (; in.offset < in.end; in.offset += in.step, out.offset += out.step)
    *reinterpret_cast<Bytes*>(out.base + out.offset) =
        ~*reinterpret_cast<Bytes*>(in.base + in.offset);
}

double WindowIterator(Pool& pool, long scale) {
  const long w = 3840, h = 1080, pitch = w + 32;
  volatile long step = 16;
  auto in = Filled<uint8_t>(pitch * h, 255), out = in;
  for (int r = 0; r < 600 * scale; ++r)
    pool.Run(h, [&](long begin, long end) {
      for (long i = begin; i < end; ++i) {
        Cursor from{&in[i * pitch], 0, step, w}, to{&out[i * pitch], 0, step, w};
        InvertRow(from, to);
      }
    });
  return Sum(out);
}

double Transpose(Pool& pool, long scale) {
  volatile long size = 1200;
  const long n = size;
  auto in = Filled<float>(n * n, 255), out = in;
  for (int r = 0; r < 300 * scale; ++r) {
    pool.Run(n, [n, x = in.data(), y = out.data()](long begin, long end) {
      for (long i = begin; i < end; ++i)
        for (long j = 0; j < n; ++j) y[j * n + i] = x[i * n + j];
    });
    in.swap(out);
  }
  return Sum(in) + in[1];
}

}  // namespace

Workloads KernelWorkloads() {
  return {
      {"activation", "kernel", Activation},          {"gemm", "kernel", Gemm},
      {"convolution", "kernel", Convolution},        {"channel_combine", "kernel", ChannelCombine},
      {"window_iterator", "kernel", WindowIterator}, {"transpose", "kernel", Transpose},
  };
}

}  // namespace benchmarks
