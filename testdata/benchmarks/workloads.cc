// Race-free workloads in three groups: regular kernels, irregular access, and synchronization.

#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <string>

#include "command_line.h"
#include "workload.h"

namespace benchmarks {
namespace {

double ScaleAndAdd(Pool& pool, long scale) {
  const long count = scale << 20;
  const auto x = Noise<float>(count, 16);
  auto y = Noise<float>(count, 8);
  for (int round = 0; round < 1500; ++round) {
    pool.Launch(count, [in = x.data(), out = y.data()](long begin, long end) {
      for (long i = begin; i < end; ++i) out[i] += 2 * in[i];
    });
  }
  return Checksum(y);
}

double Blur(Pool& pool, long scale) {
  constexpr long kWidth = 1024;
  const long height = 512 * scale;
  const auto image = Noise<uint16_t>(kWidth * (height + 2), 4096);
  std::vector<uint16_t> blurred(kWidth * height);
  for (int round = 0; round < 1500; ++round) {
    pool.Launch(height, [in = image.data() + kWidth, out = blurred.data()](long begin, long end) {
      for (long y = begin; y < end; ++y) {
        for (long i = y * kWidth + 1; i < (y + 1) * kWidth - 1; ++i) {
          out[i] = (in[i - kWidth] + in[i - 1] + 4 * in[i] + in[i + 1] + in[i + kWidth]) / 8;
        }
      }
    });
  }
  return Checksum(blurred);
}

double MatrixProduct(Pool& pool, long scale) {
  constexpr long kSize = 320;
  const long rows = kSize * scale;
  const auto left = Noise<float>(rows * kSize, 4);
  const auto right = Noise<float>(kSize * kSize, 3);
  std::vector<float> product(rows * kSize);
  for (int round = 0; round < 60; ++round) {
    pool.Launch(rows,
                [a = left.data(), b = right.data(), c = product.data()](long begin, long end) {
                  for (long i = begin; i < end; ++i) {
                    for (long k = 0; k < kSize; ++k) {
                      const float factor = a[i * kSize + k];
                      for (long j = 0; j < kSize; ++j)
                        c[i * kSize + j] += factor * b[k * kSize + j];
                    }
                  }
                });
  }
  return Checksum(product);
}

double RgbToGray(Pool& pool, long scale) {
  const long pixels = scale << 20;
  const auto rgb = Noise<uint8_t>(3 * pixels, 256);
  std::vector<uint8_t> gray(pixels);
  for (int round = 0; round < 250; ++round) {
    pool.Launch(pixels, [in = rgb.data(), out = gray.data()](long begin, long end) {
      for (long i = begin; i < end; ++i) {
        out[i] = (77 * in[3 * i] + 150 * in[3 * i + 1] + 29 * in[3 * i + 2]) >> 8;
      }
    });
  }
  return Checksum(gray);
}

// Walks by cursors kept in memory, which a byte store may alias: the compiler can prove no stride.
struct Cursors {
  const uint8_t* in;
  uint8_t* out;
};

__attribute__((noinline)) void ThresholdBlocks(Cursors& at, long blocks) {
  using Block = uint8_t __attribute__((vector_size(16), aligned(1)));
  for (; blocks > 0; --blocks, at.in += 16, at.out += 16) {
    *reinterpret_cast<Block*>(at.out) = *reinterpret_cast<const Block*>(at.in) > 127;
  }
}

double Threshold(Pool& pool, long scale) {
  const long blocks = scale << 16;
  const auto image = Noise<uint8_t>(16 * blocks, 256);
  std::vector<uint8_t> mask(image.size());
  for (int round = 0; round < 2500; ++round) {
    pool.Launch(blocks, [&](long begin, long end) {
      Cursors cursors = {&image[16 * begin], &mask[16 * begin]};
      ThresholdBlocks(cursors, end - begin);
    });
  }
  return Checksum(mask);
}

double Rotate(Pool& pool, long scale) {
  constexpr long kWidth = 1000;
  const long height = 600 * scale;
  const auto image = Noise<uint32_t>(kWidth * height, 1000);
  std::vector<uint32_t> rotated(image.size());
  for (int round = 0; round < 300; ++round) {
    pool.Launch(height, [=, in = image.data(), out = rotated.data()](long begin, long end) {
      for (long y = begin; y < end; ++y) {
        for (long x = 0; x < kWidth; ++x) out[x * height + height - 1 - y] = in[y * kWidth + x];
      }
    });
  }
  return Checksum(rotated);
}

double Gather(Pool& pool, long scale) {
  const long count = scale << 19;
  const auto table = Noise<uint32_t>(count, 1000);
  const auto indices = Noise<uint32_t>(count + 1, count);
  std::vector<uint32_t> sums(count);
  for (int round = 0; round < 400; ++round) {
    pool.Launch(count, [&](long begin, long end) {
      for (long i = begin; i < end; ++i) sums[i] += table[indices[i]];
    });
  }
  return Checksum(sums);
}

double SortRows(Pool& pool, long scale) {
  constexpr long kLength = 20000;
  const long rows = 200 * scale;
  auto values = Noise<uint32_t>(rows * kLength, 1 << 30);
  pool.Launch(rows, [&](long begin, long end) {
    for (long row = begin; row < end; ++row) {
      std::sort(values.begin() + row * kLength, values.begin() + (row + 1) * kLength);
    }
  });
  return Checksum(values);
}

double WordSets(Pool& pool, long scale) {
  std::vector<size_t> sizes(128 * scale);
  pool.Launch(std::ssize(sizes), [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      std::set<std::string> words;
      for (long j = 0; j < 8000; ++j) {
        words.insert("a word too long to be inline " +
                     std::to_string(Scramble(i << 16 | j) % 5000));
      }
      sizes[i] = words.size();
    }
  });
  return Checksum(sizes);
}

double LockedQueues(Pool& pool, long scale) {
  struct alignas(64) Queue {
    std::mutex mutex;
    std::deque<long> items;
    long taken = 0;
  };
  std::vector<Queue> queues(512);
  pool.Launch(4'000'000 * scale, [&](long begin, long end) {
    for (long i = begin; i < end; ++i) {
      Queue& queue = queues[Scramble(i) % queues.size()];
      const std::lock_guard lock(queue.mutex);
      queue.items.push_back(i);
      if (queue.items.size() > 8) {
        queue.items.pop_front();
        ++queue.taken;
      }
    }
  });
  return static_cast<double>(queues[0].taken);
}

double ReferenceCounts(Pool& pool, long scale) {
  struct alignas(64) Object {
    std::atomic<long> references = 1;
    long value = 3;
  };
  std::vector<Object> objects(2048);
  std::atomic<long> total = 0;
  pool.Launch(8'000'000 * scale, [&](long begin, long end) {
    long sum = 0;
    for (long i = begin; i < end; ++i) {
      Object& object = objects[Scramble(i) % objects.size()];
      object.references.fetch_add(1, std::memory_order_relaxed);
      sum += object.value;
      object.references.fetch_sub(1, std::memory_order_acq_rel);
    }
    total += sum;
  });
  return static_cast<double>(total);
}

double TinyLaunches(Pool& pool, long scale) {
  auto values = Noise<uint32_t>(8192 * scale, 100);
  for (int round = 0; round < 10000; ++round) {
    pool.Launch(std::ssize(values), [data = values.data()](long begin, long end) {
      for (long i = begin; i < end; ++i) data[i] = (data[i] * 3 + 1) & 0xffff;
    });
  }
  return Checksum(values);
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  return Main(argc, argv,
              {Workloads{
                  {"scale_and_add", "kernel", ScaleAndAdd},
                  {"blur", "kernel", Blur},
                  {"matrix_product", "kernel", MatrixProduct},
                  {"rgb_to_gray", "kernel", RgbToGray},
                  {"threshold", "kernel", Threshold},
                  {"rotate", "kernel", Rotate},
                  {"gather", "irregular", Gather},
                  {"sort_rows", "irregular", SortRows},
                  {"word_sets", "irregular", WordSets},
                  {"locked_queues", "sync", LockedQueues},
                  {"reference_counts", "sync", ReferenceCounts},
                  {"tiny_launches", "sync", TinyLaunches},
              }});
}
