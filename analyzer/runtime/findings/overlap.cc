#include "analyzer/runtime/findings/overlap.h"

#include <algorithm>
#include <cstddef>

#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/windows/window_check.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;

constexpr size_t kMostRegions = 256;

// Each shadow may have dropped a record that the other keeps.
ByteSet RecordedBytes(const engine::Stamp& stamp, const AddressRange& within) {
  ByteSet bytes;
  const auto collect = [&](engine::Shadow& from) {
    from.ForEachRecord(
        within.begin, within.end,
        [&](engine::Stamp other) {
          other.site = engine::WithRetention(other.site, {});
          return other == stamp;
        },
        [&](const engine::Stamp&, uintptr_t begin, uintptr_t end) {
          bytes.Add(begin, end - begin);
        });
  };
  collect(shadow);
  if (DescribeAccessContext(stamp.access_context).window != 0) collect(window_shadow);
  return bytes;
}

base::Vector<Region> RegionsAround(ByteSet& bytes, uintptr_t address) {
  const base::Vector<Region>& all = bytes.Regions();
  if (all.size() <= kMostRegions) return all;
  const size_t at = std::ranges::upper_bound(all, address, {}, &Region::End) - all.begin();
  const size_t first = std::min(at - std::min(at, kMostRegions / 4), all.size() - kMostRegions);
  return {&all[first], &all[first] + kMostRegions};
}

// Where two accesses of one site cover the same bytes, the shadow may keep only one. So an overlap
// that stops where a third party's begins may in truth go on.
bool Adjoins(ByteSet& common, ByteSet& others) {
  bool adjoins = false;
  const auto found = [&](uintptr_t, uintptr_t) { adjoins = true; };
  common.ForEachRun([&](uintptr_t begin, uintptr_t end) {
    others.ForEachRun(found, begin - 1, begin);
    others.ForEachRun(found, end, end + 1);
  });
  return adjoins;
}

}  // namespace

ByteSet Unexcused(const Thread& thread, records::Relation relation, ByteSet& bytes) {
  ByteSet rest = WithoutBenign(bytes);
  if (relation != records::Relation::kOrderedBySchedule) return rest;
  return WithoutWorkerMemory(thread, rest);
}

RaceBytes MeasureOverlap(const Thread& thread, Hit& hit, ByteSet shared_with_others,
                         const ObjectExtent& extent, uint64_t reach) {
  RaceBytes overlap;
  ByteSet common = hit.bytes.Within(extent.buffer.begin, extent.buffer.end);
  overlap.elsewhere = common.Size() < hit.bytes.Size();
  if (common.Empty()) return overlap;
  const uintptr_t first = common.Regions().front().begin;
  if (reach != 0) {
    const AddressRange near{std::max(extent.whole.begin, first - std::min(first, reach)),
                            std::min(extent.whole.end, first + reach)};
    ByteSet earlier = RecordedBytes(hit.earlier, near);
    ByteSet later = RecordedBytes(hit.later, near);
    // The hit may be only a part of what the two share, as when both threads flush at once.
    ByteSet shared = earlier.Intersection(later).Within(extent.buffer.begin, extent.buffer.end);
    if (!shared.Empty()) common.Add(Unexcused(thread, hit.relation, shared));
    // The records of the racing bytes themselves may have been displaced.
    earlier.Add(common);
    later.Add(common);
    overlap.earlier = RegionsAround(earlier, first);
    overlap.later = RegionsAround(later, first);
    overlap.same_bytes = earlier.Size() == common.Size() && later.Size() == common.Size();
  }
  overlap.common = RegionsAround(common, first);
  ByteSet beside = shared_with_others.Within(extent.buffer.begin, extent.buffer.end);
  overlap.partial = overlap.common.size() < common.Regions().size() || Adjoins(common, beside);
  return overlap;
}

}  // namespace racegate::runtime
