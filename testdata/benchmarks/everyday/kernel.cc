// Kernels whose loops are hard to summarize.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "common.h"

namespace benchmarks {
namespace {

// Scales an NHWC tensor channel by channel, so neighbouring elements belong to different windows.
struct Tensor {
  long pixels, channels;
  std::vector<float> in = Filled<float>(pixels * channels, 256), out = in;

  void ScaleChannel(long c) {
    const float gain = 1 + c % 7;
    for (long p = 0; p < pixels; ++p) out[p * channels + c] = in[p * channels + c] * gain + 3;
  }
};

uint64_t ChannelsMarked(long scale) {
  Tensor tensor{Opaque(56 * 56), Opaque(192)};
  for (int r = 0; r < 8 * scale; ++r) {
    Windows("scale", tensor.channels + overlap,
            [&](long c) { tensor.ScaleChannel(c % tensor.channels); });
  }
  return Digest(tensor.out);
}

uint64_t ChannelsUnmarked(long scale) {
  Tensor tensor{Opaque(56 * 56), Opaque(192)};
  for (int r = 0; r < 40 * scale; ++r) {
    OnBoth([&](int thread) {
      for (long c = thread; c < tensor.channels; c += 2) tensor.ScaleChannel(c);
      if (overlap) tensor.ScaleChannel(0);
    });
  }
  return Digest(tensor.out);
}

using Bytes = uint8_t __attribute__((vector_size(16), aligned(1)));

// 256 weights of six bits in 210 bytes, as language models are stored.
struct QuantizedBlock {
  Bytes low[8], high[4], scales;
  uint16_t factor;
};

__attribute__((noinline)) uint32_t Dot(const QuantizedBlock* row, const Bytes* x, long blocks) {
  uint32_t total = 0;
  for (long i = 0; i < blocks; ++i) {
    const QuantizedBlock& block = row[i];
    Bytes sum = {};
#pragma nounroll
    for (int half = 0; half < 2; ++half) {
      const Bytes* low = block.low + 4 * half;
      const Bytes* high = block.high + 2 * half;
      sum += (low[0] ^ high[0]) + (low[1] & x[2 * i + half]);
      sum += (low[2] ^ high[1]) + (low[3] | x[2 * i + half]);
    }
    sum &= block.scales;
    total += block.factor * (sum[0] + sum[5] + sum[15]);
  }
  return total;
}

uint64_t QuantizedBlocks(long scale) {
  const long rows = 4096, blocks = Opaque(16);
  std::vector<QuantizedBlock> weights(rows * blocks);
  const auto noise = Filled<uint8_t>(4099, 256);
  for (size_t i = 0; i < weights.size(); ++i) {
    std::memcpy(&weights[i], &noise[i % 3877], sizeof(QuantizedBlock));
  }
  const auto* x = reinterpret_cast<const Bytes*>(noise.data());
  std::vector<uint32_t> out(rows);
  for (int r = 0; r < 40 * scale; ++r) {
    Halves(rows, [&](long begin, long end) {
      for (long i = begin; i < end; ++i) out[i] += Dot(&weights[i * blocks], x + r % 64, blocks);
    });
  }
  return Digest(out);
}

template <int kSize>
void CopyBlock(uint8_t* to, const uint8_t* from, long pitch) {
  for (int y = 0; y < kSize; ++y) std::memcpy(to + y * pitch, from + y * pitch, kSize);
}

// Interpolates half a pixel to the right, or half a pixel down.
template <int kSize, bool kDown>
void FilterBlock(uint8_t* to, const uint8_t* from, long pitch) {
  const long step = kDown ? pitch : 1;
  for (int y = 0; y < kSize; ++y, to += pitch, from += pitch) {
    for (int x = 0; x < kSize; ++x) {
      const int sum = 9 * (from[x] + from[x + step]) - from[x - step] - from[x + 2 * step];
      to[x] = std::clamp((sum + 8) >> 4, 0, 255);
    }
  }
}

template <int kSize>
void Hadamard(int16_t* values, int step) {
  for (int span = 1; span < kSize; span *= 2) {
    for (int i = 0; i < kSize; i += 2 * span) {
      for (int j = i; j < i + span; ++j) {
        const int a = values[j * step], b = values[(j + span) * step];
        values[j * step] = a + b;
        values[(j + span) * step] = a - b;
      }
    }
  }
}

// Adds the inverse transform of the coefficients to a block, and clears them.
template <int kSize>
void AddResidual(uint8_t* to, int16_t* coefficients, long pitch) {
  for (int y = 0; y < kSize; ++y) Hadamard<kSize>(coefficients + y * kSize, 1);
  for (int x = 0; x < kSize; ++x) Hadamard<kSize>(coefficients + x, kSize);
  for (int y = 0; y < kSize; ++y, to += pitch) {
    for (int x = 0; x < kSize; ++x) {
      to[x] = std::clamp(to[x] + coefficients[y * kSize + x] / 4, 0, 255);
    }
  }
  std::memset(coefficients, 0, kSize * kSize * sizeof(int16_t));
}

struct BlockFunctions {
  int size;
  void (*predict[3])(uint8_t*, const uint8_t*, long);
  void (*add_residual)(uint8_t*, int16_t*, long);
};

template <int kSize>
constexpr BlockFunctions kFunctionsOf = {
    kSize,
    {CopyBlock<kSize>, FilterBlock<kSize, false>, FilterBlock<kSize, true>},
    AddResidual<kSize>,
};

// Predicts each frame from the one before, in blocks whose size, motion and residual vary.
uint64_t MotionCompensation(long scale) {
  const long width = 960, height = 544, border = 32, pitch = Opaque(width + 2 * border);
  const std::vector<BlockFunctions> table = {kFunctionsOf<4>, kFunctionsOf<8>, kFunctionsOf<16>};
  auto reference = Filled<uint8_t>(pitch * (height + 2 * border), 256), frame = reference;
  for (int r = 0; r < 30 * scale; ++r) {
    Halves(height / 16, [&](long begin, long end) {
      std::vector<int16_t> coefficients(16 * 16);
      const auto decode = [&](const BlockFunctions& functions, long at, Random& stream) {
        const long down = stream.Below(49), across = stream.Below(49);
        const long from = at + (down - 24) * pitch + across - 24;
        functions.predict[stream.Below(3)](&frame[at], &reference[from], pitch);
        if (stream.Below(3)) return;
        for (int i = 0; i < 4; ++i) {
          const int value = static_cast<int>(stream.Below(41)) - 20;
          coefficients[stream.Below(functions.size * functions.size)] = value;
        }
        functions.add_residual(&frame[at], coefficients.data(), pitch);
      };
      for (long row = begin; row < end; ++row) {
        Random stream(r * 1000 + row);
        for (long column = 0; column < width / 16; ++column) {
          const long corner = (border + row * 16) * pitch + border + column * 16;
          const BlockFunctions& functions = table[stream.Below(3)];
          for (long y = 0; y < 16; y += functions.size) {
            for (long x = 0; x < 16; x += functions.size) {
              decode(functions, corner + y * pitch + x, stream);
            }
          }
        }
      }
    });
    frame.swap(reference);
  }
  return Digest(reference);
}

}  // namespace

Workloads KernelWorkloads() {
  return {
      {"channels_marked", "kernel", ChannelsMarked},
      {"channels_unmarked", "kernel", ChannelsUnmarked},
      {"quantized_blocks", "kernel", QuantizedBlocks},
      {"motion", "kernel", MotionCompensation},
  };
}

}  // namespace benchmarks
