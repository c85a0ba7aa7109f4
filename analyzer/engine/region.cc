#include "analyzer/engine/region.h"

#include <cstddef>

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
  std::ranges::sort(loops, {}, &Loop::stride);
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
  const Region region{begin, size, static_cast<uint64_t>(loops[0].stride), loops[0].count};
  loops = loops.subspan(1, kept - 1);
  return region;
}

void ByteSet::Add(uintptr_t begin, uint64_t size) {
  if (!runs_.empty() && begin >= runs_.back().begin && begin <= runs_.back().end) {
    runs_.back().end = std::max(runs_.back().end, begin + size);
    return;
  }
  runs_.push_back({begin, begin + size});
  if (runs_.size() >= compact_at_) Compact();
}

void ByteSet::Add(const ByteSet& other) {
  for (const Run& run : other.runs_) Add(run.begin, run.end - run.begin);
}

void ByteSet::Compact() {
  constexpr size_t kMostRuns = 16384;
  std::ranges::sort(runs_, {}, &Run::begin);
  size_t kept = 0;
  for (const Run& run : runs_) {
    if (kept > 0 && (run.begin <= runs_[kept - 1].end || kept == kMostRuns)) {
      runs_[kept - 1].end = std::max(runs_[kept - 1].end, run.end);
    } else {
      runs_[kept++] = run;
    }
  }
  runs_.resize(kept);
  compact_at_ = std::max(compact_at_, 2 * kept);
}

base::Vector<Region> ByteSet::Regions(size_t limit) {
  Compact();
  base::Vector<Region> regions;
  for (const Run& run : runs_) {
    const Region region{run.begin, run.end - run.begin};
    if (!regions.empty() && Merge(regions.back(), region)) continue;
    if (regions.size() < limit) {
      regions.push_back(region);
    } else {
      regions.back() = {regions.back().begin, run.end - regions.back().begin};
    }
  }
  return regions;
}

}  // namespace racegate::engine
