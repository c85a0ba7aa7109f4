// Compressors' inner loops, whose accesses follow no pattern.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "common.h"

namespace benchmarks {
namespace {

// Words of a vocabulary in which a few are common and most are rare.
std::vector<uint8_t> Text(size_t size) {
  Random random(1);
  std::vector<uint8_t> text(size + 16);
  for (size_t at = 0; at < size;) {
    Random word(random.Below(2u << random.Below(14)));
    for (int n = 3 + word.Below(8); n > 0; --n) text[at++] = 'a' + word.Below(26);
    text[at++] = ' ';
  }
  return text;
}

template <typename Word>
Word Load(const uint8_t* at) {
  Word word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// Probes a table of long matches and one of short ones, and looks back into the text.
uint64_t FindMatches(const uint8_t* text, size_t begin, size_t end) {
  constexpr int kBits = 17;
  constexpr size_t kLongest = 200;
  std::vector<uint32_t> by_eight(1 << kBits), by_four(1 << kBits);
  const auto hash = [](uint64_t word) { return word * 0x9e3779b97f4a7c15u >> (64 - kBits); };
  const auto eight = [&](size_t at) { return Load<uint64_t>(text + at); };
  const auto four = [&](size_t at) { return Load<uint32_t>(text + at); };
  uint64_t digest = 0;
  for (size_t at = begin + 8; at + kLongest + 16 < end;) {
    size_t from = std::exchange(by_eight[hash(eight(at))], at), length = 8;
    const size_t other = std::exchange(by_four[hash(four(at))], at);
    if (eight(from) != eight(at)) {
      if (four(other) != four(at)) {
        ++at;
        continue;
      }
      from = other;
      length = 4;
    }
    while (length < kLongest && eight(from + length) == eight(at + length)) length += 8;
    while (length < kLongest && text[from + length] == text[at + length]) ++length;
    digest = digest * 31 + (at - from) + length + (from && text[from - 1] == text[at - 1]);
    by_eight[hash(eight(at + 2))] = at + 2;
    by_four[hash(four(at + 2))] = at + 2;
    at += length;
    by_eight[hash(eight(at - 2))] = at - 2;
    by_four[hash(four(at - 1))] = at - 1;
  }
  return digest;
}

uint64_t MatchFinder(long scale) {
  constexpr size_t kPart = 3 << 20;
  const auto text = Text(2 * kPart);
  return SumOfBoth([&](int thread) {
    uint64_t digest = 0;
    for (int r = 0; r < 2 * scale; ++r) {
      digest += FindMatches(text.data(), thread * kPart, (thread + 1) * kPart);
    }
    return digest;
  });
}

// A binary arithmetic coder that averages the predictions of three adaptive tables.
class ArithmeticCoder {
 public:
  void Put(uint8_t byte) {
    const uint32_t contexts[] = {0, history_ & 0xff, (history_ & 0xffffff) * 0x9e3779b1u >> 20};
    for (uint32_t node = 1, shift = 8; shift-- > 0;) {
      const int bit = byte >> shift & 1;
      uint32_t chance_of_one = 0;
      for (int order = 0; order < 3; ++order) {
        uint16_t& chance = tables_[order][contexts[order] << 8 | node];
        chance_of_one += chance;
        chance += bit ? (65535 - chance) >> 4 : -(chance >> 4);
      }
      Encode(bit, chance_of_one / 3);
      node = 2 * node + bit;
    }
    history_ = history_ << 8 | byte;
  }
  const std::vector<uint8_t>& output() const { return output_; }

 private:
  using Table = std::vector<uint16_t>;

  void Encode(int bit, uint32_t chance_of_one) {
    const uint32_t middle = low_ + (uint64_t{high_ - low_} * chance_of_one >> 16);
    bit ? high_ = middle : low_ = middle + 1;
    for (; (low_ ^ high_) >> 24 == 0; low_ <<= 8, high_ = high_ << 8 | 255) {
      output_.push_back(high_ >> 24);
    }
  }

  std::array<Table, 3> tables_ = {Table(1 << 8, 32768), Table(1 << 16, 32768),
                                  Table(1 << 20, 32768)};
  uint32_t low_ = 0, high_ = ~0u, history_ = 0;
  std::vector<uint8_t> output_;
};

uint64_t AdaptiveCoder(long scale) {
  constexpr size_t kPart = 700000;
  const auto text = Text(2 * kPart);
  return SumOfBoth([&](int thread) {
    ArithmeticCoder coder;
    for (int r = 0; r < scale; ++r) {
      for (size_t i = 0; i < kPart; ++i) coder.Put(text[thread * kPart + i]);
    }
    return Digest(coder.output());
  });
}

}  // namespace

Workloads ScatteredWorkloads() {
  return {
      {"match_finder", "scattered", MatchFinder},
      {"arithmetic_coder", "scattered", AdaptiveCoder},
  };
}

}  // namespace benchmarks
