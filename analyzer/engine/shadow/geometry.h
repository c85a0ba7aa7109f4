// The units in which the shadow divides memory, and how a region falls into them.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_GEOMETRY_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_GEOMETRY_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "analyzer/base/address_map.h"
#include "analyzer/engine/shadow/region.h"

namespace racegate::engine {

using base::kAddressLimit;
using base::kChunkBytes;
inline constexpr uintptr_t kPageBytes = 4096;
inline constexpr uintptr_t kLineBytes = 64;
inline constexpr uint32_t kPagesPerChunk = kChunkBytes / kPageBytes;
inline constexpr uint32_t kLinesPerPage = kPageBytes / kLineBytes;

constexpr uint32_t PageIndex(uintptr_t address) { return address / kPageBytes % kPagesPerChunk; }
constexpr uint32_t LineIndex(uintptr_t address) { return address / kLineBytes % kLinesPerPage; }
constexpr uintptr_t RoundDown(uintptr_t address, uintptr_t unit) { return address & -unit; }

// Bits [begin, end) of a word, where begin < end <= 64.
constexpr uint64_t BitRange(uint32_t begin, uint32_t end) {
  return (~uint64_t{0} >> (64 - (end - begin))) << begin;
}

// One bit for each byte of [begin, end) that lies in the line of `begin`.
constexpr uint64_t LineMask(uintptr_t begin, uintptr_t end) {
  return BitRange(0, std::min(end - begin, kLineBytes)) << begin % kLineBytes;
}

// One bit for each page that [begin, end) touches, where that lies in one chunk.
constexpr uint64_t PageMask(uintptr_t begin, uintptr_t end) {
  return BitRange(PageIndex(begin), PageIndex(end - 1) + 1);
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

// Cuts a region into pieces, in ascending order. A run that straddles a cut becomes a piece of its
// own on each side, so each piece is a region again.
class RegionCutter {
 public:
  // Starts at the first byte that is not below `from`.
  explicit RegionCutter(const Region& region, uintptr_t from = 0)
      : size_(region.size), stride_(region.stride), run_(region.begin), runs_left_(region.count) {
    if (from >= run_ + size_) {
      const uint64_t skipped =
          runs_left_ == 1 ? 1 : std::min(runs_left_, (from - run_ - size_) / stride_ + 1);
      run_ += skipped * stride_;
      runs_left_ -= skipped;
    }
    next_ = std::max(run_, from);
  }

  bool HasBytesBelow(uintptr_t limit) const { return runs_left_ != 0 && next_ < limit; }
  uintptr_t Next() const { return next_; }

  // There must be bytes below `limit`.
  Region Cut(uintptr_t limit) {
    Region piece{next_, std::min(run_ + size_, limit) - next_};
    if (run_ + size_ > limit) {
      next_ = limit;
      return piece;
    }
    const uint64_t room = limit - run_ - size_;
    if (next_ == run_ && runs_left_ > 1 && room >= stride_) {
      piece.stride = stride_;
      piece.count = std::min(runs_left_, room / stride_ + 1);
    }
    next_ = run_ += piece.count * stride_;
    runs_left_ -= piece.count;
    return piece;
  }

 private:
  uint64_t size_;
  uint64_t stride_;
  uintptr_t run_;
  uint64_t runs_left_;
  uintptr_t next_;
};

// Calls visit(piece) for the bytes of the region in [low, high): at most three pieces.
template <typename Visitor>
inline void ForEachPieceIn(const Region& region, uintptr_t low, uintptr_t high,
                           const Visitor& visit) {
  for (RegionCutter cutter(region, low); cutter.HasBytesBelow(high);) visit(cutter.Cut(high));
}

// Calls visit(piece) for pieces that each lie in one aligned unit.
template <uintptr_t kUnit, typename Visitor>
__attribute__((always_inline)) inline void ForEachPiece(const Region& region,
                                                        const Visitor& visit) {
  for (RegionCutter cutter(region); cutter.HasBytesBelow(kAddressLimit);)
    visit(cutter.Cut(RoundDown(cutter.Next(), kUnit) + kUnit));
}

// Calls visit(begin, end) for each run.
template <typename Visitor>
inline void ForEachRun(const Region& region, const Visitor& visit) {
  uintptr_t begin = region.begin;
  for (uint64_t left = region.count; left != 0; --left, begin += region.stride)
    visit(begin, begin + region.size);
}

// Calls visit(line's address, mask) once for each line in which the region has bytes, for as long
// as that returns true. Returns whether it always did.
template <typename Visitor>
__attribute__((always_inline)) inline bool ForEachLine(const Region& region, const Visitor& visit) {
  uintptr_t run = region.begin;
  uint64_t runs_left = region.count;
  for (uintptr_t at = run; runs_left != 0;) {
    const uintptr_t line = RoundDown(at, kLineBytes);
    uint64_t mask = 0;
    do {
      mask |= LineMask(at, run + region.size);
      if (run + region.size > line + kLineBytes) {
        at = line + kLineBytes;
        break;
      }
      at = run += region.stride;
    } while (--runs_left != 0 && at < line + kLineBytes);
    if (!visit(line, mask)) return false;
  }
  return true;
}

// One bit for each line that a region touches, where that lies in one page.
inline uint64_t LinesOf(const Region& region) {
  if (region.stride < region.size + kLineBytes)
    return BitRange(LineIndex(region.begin), LineIndex(region.End() - 1) + 1);
  uint64_t lines = 0;
  ForEachRun(region, [&](uintptr_t begin, uintptr_t end) {
    lines |= BitRange(LineIndex(begin), LineIndex(end - 1) + 1);
  });
  return lines;
}

// Calls visit(begin, end) for each run of bytes that the two have in common.
template <typename Visitor>
inline void ForEachCommonRun(const Region& a, const Region& b, const Visitor& visit) {
  const Region& few = a.count <= b.count ? a : b;
  const Region& many = a.count <= b.count ? b : a;
  ForEachPieceIn(few, many.begin, many.End(), [&](const Region& piece) {
    ForEachRun(piece, [&](uintptr_t low, uintptr_t high) {
      ForEachPieceIn(many, low, high, [&](const Region& common) { ForEachRun(common, visit); });
    });
  });
}

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_GEOMETRY_H_
