// Sets of bytes that have a regular shape.

#ifndef RACEGATE_ANALYZER_ENGINE_REGION_H_
#define RACEGATE_ANALYZER_ENGINE_REGION_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"

namespace racegate::engine {

// `count` runs of `size` bytes, `stride` apart. Never empty, and several runs never touch.
struct Region {
  uintptr_t begin;
  uint64_t size;
  uint64_t stride = 0;
  uint64_t count = 1;

  uintptr_t End() const { return begin + (count - 1) * stride + size; }
  bool operator==(const Region&) const = default;
};

// Joins runs that touch.
inline Region MakeRegion(uintptr_t begin, uint64_t size, uint64_t stride, uint64_t count) {
  if (count > 1 && stride > size) return {begin, size, stride, count};
  return {begin, (count - 1) * stride + size};
}

// True only if every byte of `inner` is in `outer`; false also where that is hard to tell.
inline bool Covers(const Region& outer, const Region& inner) {
  if (inner.begin < outer.begin || inner.End() > outer.End()) return false;
  if (outer.count == 1) return true;
  if (inner.count > 1 && inner.stride != outer.stride) return false;
  return (inner.begin - outer.begin) % outer.stride + inner.size <= outer.size;
}

// Makes `into` the union of the two, if that is a region and easy to see.
bool Merge(Region& into, const Region& other);

struct Loop {
  int64_t stride;
  uint64_t count;
};

// Rewrites a loop nest around `size` bytes at `begin` as a region, inside as few loops as it can.
// Those that remain are moved to the front of `loops`, innermost first, with positive strides.
// Every count must be positive.
Region Flatten(uintptr_t begin, uint64_t size, std::span<Loop>& loops);

template <typename Visitor>
void ForEachRegion(Region region, std::span<const Loop> loops, const Visitor& visit) {
  if (loops.empty()) return visit(region);
  for (uint64_t i = 0; i < loops.back().count; ++i, region.begin += loops.back().stride) {
    ForEachRegion(region, loops.first(loops.size() - 1), visit);
  }
}

// Any set of bytes, in bounded memory: past its limit it grows to take in the gaps at its end.
class ByteSet {
 public:
  void Add(uintptr_t begin, uint64_t size);
  void Add(const ByteSet& other);
  bool Empty() const { return runs_.empty(); }

  // Calls visit(begin, end) for each run, in ascending order.
  template <typename Visitor>
  void ForEachRun(const Visitor& visit) {
    Compact();
    for (const Run& run : runs_) visit(run.begin, run.end);
  }

  // In ascending order, and at most `limit`: the last takes in all that would not fit.
  base::Vector<Region> Regions(size_t limit);

 private:
  struct Run {
    uintptr_t begin;
    uintptr_t end;
  };

  void Compact();

  base::Vector<Run> runs_;
  size_t compact_at_ = 8;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_REGION_H_
