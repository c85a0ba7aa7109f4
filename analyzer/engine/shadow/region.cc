#include "analyzer/engine/shadow/region.h"

#include <cstddef>
#include <functional>
#include <utility>

namespace racegate::engine {

namespace {

bool MergeAscending(const Region& low, const Region& high, Region& result) {
  const uint64_t offset = high.begin - low.begin;
  if (low.count == high.count && low.stride == high.stride && offset <= low.size) {
    result = MakeRegion(low.begin, std::max(low.size, offset + high.size), low.stride, low.count);
    return true;
  }
  if (low.size != high.size) return false;
  uint64_t stride = low.count > 1 ? low.stride : high.stride;
  if (stride == 0) stride = offset;
  if ((high.count > 1 && high.stride != stride) || offset != low.count * stride) return false;
  result = {low.begin, low.size, stride, low.count + high.count};
  return true;
}

}  // namespace

bool Merge(Region& into, const Region& other) {
  if (Covers(into, other)) return true;
  return into.begin <= other.begin ? MergeAscending(into, other, into)
                                   : MergeAscending(other, into, into);
}

Region Flatten(uintptr_t begin, uint64_t size, std::span<Loop>& loops) {
  for (Loop& loop : loops) {
    if (loop.stride >= 0) continue;
    begin += static_cast<uint64_t>(loop.stride) * (loop.count - 1);
    loop.stride = static_cast<int64_t>(-static_cast<uint64_t>(loop.stride));
  }
  for (size_t i = 1; i < loops.size(); ++i) {
    for (size_t j = i; j > 0 && loops[j].stride < loops[j - 1].stride; --j)
      std::swap(loops[j], loops[j - 1]);
  }
  size_t kept = 0;
  for (const Loop& loop : loops) {
    const auto stride = static_cast<uint64_t>(loop.stride);
    if (loop.count == 1 || stride == 0) continue;
    if (kept == 0 && stride <= size) {
      size += stride * (loop.count - 1);
      continue;
    }
    if (kept > 0) {
      Loop& inner = loops[kept - 1];
      const uint64_t steps = stride / inner.stride;
      if (steps <= inner.count && steps * inner.stride == stride) {
        inner.count += steps * (loop.count - 1);
        continue;
      }
    }
    loops[kept++] = loop;
  }
  if (kept == 0) {
    loops = {};
    return {begin, size};
  }
  // A few fields of each of many structures make one region for each field, not for each structure.
  constexpr uint64_t kFewRuns = 8;
  if (kept > 1 && loops[0].count <= kFewRuns && loops[1].count > 4 * loops[0].count)
    std::swap(loops[0], loops[1]);
  const Region region{begin, size, static_cast<uint64_t>(loops[0].stride), loops[0].count};
  loops = loops.subspan(1, kept - 1);
  return region;
}

void ByteSet::Add(uintptr_t begin, uint64_t size) {
  Append({begin, size});
  if (regions_.size() >= sort_at_) Sort();
}

void ByteSet::Add(const ByteSet& other) {
  for (const Region& region : other.regions_) Append(region);
  if (regions_.size() >= sort_at_) Sort();
}

// The last run stays by itself until the next comes, since it may yet grow.
void ByteSet::Append(const Region& region) {
  if (!regions_.empty()) {
    Region& last = regions_.back();
    if (last.count == 1 && region.count == 1 && region.begin >= last.begin &&
        region.begin <= last.End()) {
      last.size = std::max(last.size, region.End() - last.begin);
      return;
    }
    sorted_ &= region.begin > last.End();
    FoldLast();
  }
  regions_.push_back(region);
}

void ByteSet::FoldLast() {
  while (regions_.size() > 1 && Merge(regions_.end()[-2], regions_.back())) regions_.pop_back();
}

// Regions that reach into each other are merged run by run, with no list of their runs.
void ByteSet::Sort() {
  constexpr size_t kMostUnsorted = size_t{1} << 16;
  size_t steps = 0;
  if (!sorted_) {
    base::Vector<Region> heap = std::exchange(regions_, {});
    std::ranges::make_heap(heap, std::greater(), &Region::begin);
    for (; !heap.empty(); ++steps) {
      std::ranges::pop_heap(heap, std::greater(), &Region::begin);
      Region& next = heap.back();
      const bool alone = (heap.size() == 1 || next.End() < heap.front().begin) &&
                         (regions_.empty() || next.begin > regions_.back().End());
      if (alone || next.count == 1) {
        Append(next);
        heap.pop_back();
      } else {
        Append({next.begin, next.size});
        next = MakeRegion(next.begin + next.stride, next.size, next.stride, next.count - 1);
        std::ranges::push_heap(heap, std::greater(), &Region::begin);
      }
    }
    sorted_ = true;
  }
  sort_at_ = std::max({sort_at_, 2 * regions_.size(), std::min(steps, kMostUnsorted)});
}

const base::Vector<Region>& ByteSet::Regions() {
  Sort();
  FoldLast();
  return regions_;
}

uint64_t ByteSet::Size() {
  uint64_t size = 0;
  for (const Region& region : Regions()) size += region.size * region.count;
  return size;
}

ByteSet ByteSet::Within(uintptr_t low, uintptr_t high) {
  ByteSet part;
  ForEachRun([&](uintptr_t begin, uintptr_t end) { part.Add(begin, end - begin); }, low, high);
  return part;
}

ByteSet ByteSet::Intersection(ByteSet& other) {
  ByteSet both;
  ForEachRun([&](uintptr_t low, uintptr_t high) {
    other.ForEachRun([&](uintptr_t begin, uintptr_t end) { both.Add(begin, end - begin); }, low,
                     high);
  });
  return both;
}

}  // namespace racegate::engine
