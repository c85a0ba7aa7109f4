// Sets of bytes within one page: masks over its 64-byte lines, and strided runs.

#ifndef RACEGATE_ANALYZER_ENGINE_SHAPE_H_
#define RACEGATE_ANALYZER_ENGINE_SHAPE_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "analyzer/engine/region.h"

namespace racegate::engine {

inline constexpr uint32_t kPageBytes = 4096;
inline constexpr uint32_t kLineBytes = 64;
inline constexpr uint32_t kLines = kPageBytes / kLineBytes;

// Bits [begin, end) of a word, where begin < end <= 64.
constexpr uint64_t BitRange(uint32_t begin, uint32_t end) {
  return (~uint64_t{0} >> (64 - (end - begin))) << begin;
}

// Calls visit(begin, end) for each run of set bits, in ascending order.
template <typename Visitor>
inline void ForEachBitRun(uint64_t bits, const Visitor& visit) {
  while (bits != 0) {
    const uint64_t past_run = bits + (bits & -bits);
    visit(static_cast<uint32_t>(std::countr_zero(bits)),
          static_cast<uint32_t>(std::countr_zero(past_run)));
    bits &= past_run;
  }
}

// The part of a region that lies in one page. A single run lies wholly inside it; the first and
// last of several may stick out, and those bytes do not count.
struct Shape {
  int16_t begin;
  uint16_t size;
  uint16_t stride;
  uint16_t count;

  static Shape Run(uint32_t begin, uint32_t end) {
    return {static_cast<int16_t>(begin), static_cast<uint16_t>(end - begin), 0, 1};
  }
  // Regions here count from one page below, so that they are never negative.
  static Shape Of(const Region& region);
  Region AsRegion() const {
    return {static_cast<uintptr_t>(begin + int{kPageBytes}), size, stride, count};
  }

  uint32_t Low() const { return std::max<int>(begin, 0); }
  uint32_t High() const { return std::min<int>(begin + (count - 1) * stride + size, kPageBytes); }
  bool Near(const Shape& other) const { return Low() < other.High() && other.Low() < High(); }
  // The lines from its first byte to its last.
  __attribute__((always_inline)) uint64_t Lines() const {
    return BitRange(Low() / kLineBytes, (High() - 1) / kLineBytes + 1);
  }
  // Its bytes in a line that is one of Lines().
  uint64_t Mask(uint32_t line) const {
    if (count > 1) return StridedMask(line);
    const uint32_t first = line * kLineBytes;
    return BitRange(std::max<uint32_t>(begin, first) - first,
                    std::min<uint32_t>(begin + size - first, kLineBytes));
  }
  // Calls visit(line, mask) for each line in which it has bytes.
  template <typename Visitor>
  __attribute__((always_inline)) void ForEachMask(const Visitor& visit) const {
    for (uint32_t line = Low() / kLineBytes, high = High(); line * kLineBytes < high; ++line) {
      if (const uint64_t mask = Mask(line)) visit(line, mask);
    }
  }
  // False only if the two have no byte in common.
  bool MayMeet(const Shape& other) const;

  bool operator==(const Shape&) const = default;

 private:
  uint64_t StridedMask(uint32_t line) const;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHAPE_H_
