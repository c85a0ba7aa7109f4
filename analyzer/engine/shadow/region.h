// Sets of bytes that have a regular shape.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_REGION_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_REGION_H_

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
// Those that remain are moved to the front of `loops`, with positive strides.
// Every count must be positive.
Region Flatten(uintptr_t begin, uint64_t size, std::span<Loop>& loops);

template <typename Visitor>
void ForEachRegion(Region region, std::span<const Loop> loops, const Visitor& visit) {
  if (loops.empty()) return visit(region);
  for (uint64_t i = 0; i < loops.back().count; ++i, region.begin += loops.back().stride) {
    ForEachRegion(region, loops.first(loops.size() - 1), visit);
  }
}

// Any set of bytes, exactly. Runs at regular distances take the memory of one.
class ByteSet {
 public:
  void Add(uintptr_t begin, uint64_t size);
  void Add(const ByteSet& other);
  bool Empty() const { return regions_.empty(); }
  uint64_t Size();

  // In ascending order. Each begins past the end of the one before it, with a gap.
  const base::Vector<Region>& Regions();

  ByteSet Within(uintptr_t low, uintptr_t high);
  ByteSet Intersection(ByteSet& other);

  // Calls visit(begin, end) for each run's part in [low, high), in ascending order.
  template <typename Visitor>
  void ForEachRun(const Visitor& visit, uintptr_t low = 0, uintptr_t high = UINTPTR_MAX) {
    const base::Vector<Region>& regions = Regions();
    for (auto region = std::ranges::upper_bound(regions, low, {}, &Region::End);
         region != regions.end() && region->begin < high; ++region) {
      const uintptr_t first_end = region->begin + region->size;
      for (uint64_t i = low < first_end ? 0 : (low - first_end) / region->stride + 1;
           i < region->count; ++i) {
        const uintptr_t begin = region->begin + i * region->stride;
        if (begin >= high) break;
        visit(std::max(begin, low), std::min(begin + region->size, high));
      }
    }
  }

 private:
  void Append(const Region& region);
  void FoldLast();
  void Sort();

  base::Vector<Region> regions_;
  bool sorted_ = true;
  size_t sort_at_ = 8;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_REGION_H_
