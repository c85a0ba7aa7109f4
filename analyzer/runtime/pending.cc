#include "analyzer/runtime/pending.h"

#include <array>
#include <span>

#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/probes.h"
#include "analyzer/runtime/scattered.h"

namespace racegate::runtime {

constinit bool accesses_are_paused = false;

namespace {

using engine::Region;

// A few scattered bytes are cheapest as masks.
bool IsScattered(const Strand& strand, const Region& region) {
  return region.size <= (IsOverflowing(strand) ? 8 : 1) * engine::kLineBytes && region.count <= 2;
}

void CheckOrEnqueue(Thread& thread, Strand& strand, engine::Site site, const Region& region) {
  if (!IsScattered(strand, region)) return CheckNow(thread, site, region);
  for (uint64_t i = 0; i < region.count; ++i) {
    const uintptr_t begin = region.begin + i * region.stride;
    Enqueue(thread, strand, site, begin, begin + region.size);
  }
}

void CheckRange(Thread& thread, Strand& strand, const Strand::OpenRange& range) {
  if (range.repeats == 1) return CheckOrEnqueue(thread, strand, range.site, range.region);
  std::array<engine::Loop, 2> storage{
      {{static_cast<int64_t>(range.region.stride), range.region.count},
       {range.step, range.repeats}}};
  std::span<engine::Loop> loops(storage);
  const Region region = engine::Flatten(range.region.begin, range.region.size, loops);
  engine::ForEachRegion(
      region, loops, [&](const Region& part) { CheckOrEnqueue(thread, strand, range.site, part); });
}

__attribute__((noinline)) void EvictRange(Thread& thread, Strand& strand,
                                          const Strand::OpenRange& range) {
  uint64_t hash = range.step;
  for (const uint64_t word : {range.region.begin, range.region.size, range.region.stride,
                              range.region.count << 32 ^ range.repeats}) {
    hash = base::Mix(hash * abi::kStackHashMultiplier, word);
  }
  if (!IsRepeat(thread, range.site, hash)) CheckRange(thread, strand, range);
}

bool Extend(Strand::OpenRange& range, const Region& region) {
  if (range.repeats == 1 && engine::Merge(range.region, region)) return true;
  if (region.size != range.region.size || region.stride != range.region.stride ||
      region.count != range.region.count) {
    return false;
  }
  const auto distance = static_cast<int64_t>(region.begin - range.region.begin);
  if (range.repeats == 1) range.step = distance;
  if (distance != range.step * static_cast<int64_t>(range.repeats)) return false;
  ++range.repeats;
  return true;
}

}  // namespace

void AddPending(Thread& thread, engine::Site site, const Region& region) {
  Strand& strand = StrandOf(*thread.carrier);
  if (region.count == 1 && region.size <= engine::kLineBytes) {
    if (IsEarly(strand)) return AddEarly(thread, strand, site, region.begin, region.size);
    thread.has_pending = true;
    if (IsOverflowing(strand)) return Enqueue(thread, strand, site, region.begin, region.End());
  }
  const uint32_t index = engine::PlaceOf(site) % Strand::kOpenRanges;
  Strand::OpenRange& range = strand.ranges[index];
  if (range.site == site && Extend(range, region)) return;
  if (range.site == engine::Site{}) {
    strand.used_ranges[strand.used_range_count++] = index;
    thread.has_pending = true;
  } else {
    EvictRange(thread, strand, range);
  }
  range = {region, 0, 1, site};
}

void DrainPending(Thread& thread, Strand& strand, Drain how) {
  if (strand.used_slot_count != 0 || !IsEarly(strand)) DrainSlots(thread, strand, how);
  for (const uint8_t index : std::span(strand.used_ranges, strand.used_range_count)) {
    CheckRange(thread, strand, strand.ranges[index]);
    strand.ranges[index].site = engine::Site{};
  }
  strand.used_range_count = 0;
  if (IsOverflowing(strand)) DrainBitmaps(thread, strand);
  if (strand.queued != 0) CheckQueue(thread, strand);
  strand.early_accesses = strand.waste = 0;
  strand.previous_line = nullptr;
  ++strand.flushes;
}

}  // namespace racegate::runtime
