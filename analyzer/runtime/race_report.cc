#include "analyzer/runtime/race_report.h"

#include <algorithm>
#include <utility>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/describe.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/remarks.h"
#include "analyzer/runtime/window_check.h"
#include "analyzer/runtime/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;
using records::Relation;
using records::Tag;

constexpr size_t kMostRaces = 250'000;
// Footprints take a walk over the shadow, and nobody reads more pictures than this.
constexpr uint64_t kMostWithFootprints = 2'000;
constexpr uint64_t kFootprintReach = uint64_t{8} << 20;
constexpr size_t kMostRegions = 64;
constexpr size_t kMostLocksShown = 256;

constexpr uint64_t kRepeatsWrittenAtOnce = 4;

struct KnownRace {
  uint64_t id;
  uint64_t count;
  uint64_t count_written;
  ByteSet bytes;
  bool written = false;
};

constinit base::SpinLock races_lock;
constinit base::Lazy<base::HashMap<uint64_t, KnownRace>> races;

void AddRegions(Fields& fields, Tag tag, const base::Vector<Region>& regions) {
  for (const Region& region : regions) {
    Fields run;
    run.Number(Tag::kAddress, region.begin);
    run.Number(Tag::kSize, region.size);
    run.Number(Tag::kStride, region.stride);
    run.Number(Tag::kCount, region.count);
    fields.Nested(tag, run);
  }
}

Fields DescribeAccess(const engine::Stamp& stamp, const base::Vector<Region>& footprint) {
  const Place place = DescribeSite(stamp.site);
  const Situation situation = DescribeSituation(stamp.situation);
  Fields fields;
  fields.Number(Tag::kAccessKind, place.kind);
  fields.Number(Tag::kSize, place.size);
  fields.Stack(place.stack);
  fields.Nested(Tag::kThread, DescribeThread(stamp.epoch));
  const size_t shown = std::min(situation.locks.size(), kMostLocksShown);
  for (const engine::LockUse& lock : std::span(situation.locks).last(shown)) {
    fields.Nested(Tag::kLock, DescribeLock(lock));
  }
  fields.Text(Tag::kTest, TextOf(situation.test));
  fields.Text(Tag::kKernel, TextOf(situation.kernel));
  fields.Number(Tag::kWindow, situation.window);
  for (const TextId label : situation.labels) fields.Text(Tag::kLabel, TextOf(label));
  AddRegions(fields, Tag::kFootprint, footprint);
  return fields;
}

void WriteRace(const Thread& thread, Hit& hit, uint64_t id) {
  const base::Vector<Region> overlap = hit.bytes.Regions(kMostRegions);
  DescribedObject object = DescribeObject(overlap.front().begin);
  const auto footprint_of = [&](const engine::Stamp& stamp) {
    if (id > kMostWithFootprints) return base::Vector<Region>();
    const uintptr_t first = overlap.front().begin;
    // The later access may have displaced the earlier one's record on these very bytes.
    ByteSet bytes = hit.bytes;
    engine::CollectFootprint(hit.relation == Relation::kOrderedBySchedule ? window_shadow : shadow,
                             std::max(object.begin, first - std::min(first, kFootprintReach)),
                             std::min(object.end, first + kFootprintReach), stamp, bytes);
    return bytes.Regions(kMostRegions);
  };
  const base::Vector<Region> earlier = footprint_of(hit.earlier);
  const base::Vector<Region> later = footprint_of(hit.later);
  // Two windows of one worker that use the very same bytes are more likely reusing than
  // overlapping.
  object.fields.Number(Tag::kWorkerScratch,
                       hit.relation == Relation::kOrderedBySchedule && earlier == overlap &&
                           later == overlap &&
                           engine::SlotOf(hit.earlier.epoch) == engine::SlotOf(hit.later.epoch));
  Record record(records::Type::kRace);
  record.Number(Tag::kId, id);
  record.Nested(Tag::kAccess, DescribeAccess(hit.earlier, earlier));
  record.Nested(Tag::kAccess, DescribeAccess(hit.later, later));
  AddRegions(record, Tag::kOverlap, overlap);
  record.Nested(Tag::kObject, object.fields);
  record.Number(Tag::kRelation, hit.relation);
  record.Number(Tag::kCount, 1);
  if (hit.relation == Relation::kAnnotationOnly || hit.relation == Relation::kAnnotationUnchecked) {
    record.Nested(Tag::kLock, DescribeLock(thread.claims.latest));
  }
  record.Write();
}

void WriteRepeat(KnownRace& race) {
  if (std::exchange(race.count_written, race.count) == race.count) return;
  Record record(records::Type::kRepeat);
  record.Number(Tag::kId, race.id);
  record.Number(Tag::kCount, race.count);
  AddRegions(record, Tag::kOverlap, race.bytes.Regions(kMostRegions));
  record.Write();
}

void ReportHit(const Thread& thread, Hit& hit) {
  hit.bytes = WithoutBenign(hit.bytes);
  if (hit.relation == Relation::kOrderedBySchedule)
    hit.bytes = WithoutWorkerMemory(thread, hit.bytes);
  if (hit.bytes.Empty()) return;
  const auto [low, high] = std::minmax(hit.earlier.site, hit.later.site);
  const uint64_t key = base::Mix(
      base::Mix(static_cast<uint64_t>(hit.relation) << 32, static_cast<uint64_t>(CurrentTest())),
      static_cast<uint64_t>(low) << 32 | static_cast<uint64_t>(high));
  uint64_t new_id = 0;
  {
    const std::lock_guard hold(races_lock);
    if (const auto known = races->find(key); known != races->end()) {
      ++known->second.count;
      known->second.bytes.Add(hit.bytes);
      // Two threads that flush at once each see a part, and the report should soon have the whole.
      if (known->second.count <= kRepeatsWrittenAtOnce && known->second.written)
        WriteRepeat(known->second);
      return;
    }
    if (races->size() < kMostRaces) {
      new_id = races->size() + 1;
      races->try_emplace(key, new_id, 1, 1, hit.bytes);
    }
  }
  if (new_id != 0) {
    WriteRace(thread, hit, new_id);
    const std::lock_guard hold(races_lock);
    KnownRace& race = races->find(key)->second;
    race.written = true;
    return WriteRepeat(race);
  }
  Remark(records::Type::kLoss, 0,
         "a process has more than 250,000 different races; the rest are not recorded");
}

}  // namespace

void ReportHits(Thread& thread) {
  for (auto& [key, hit] : std::exchange(thread.hits, {})) ReportHit(thread, hit);
}

void WriteRepeats() {
  const std::lock_guard hold(races_lock);
  for (auto& [key, race] : *races) WriteRepeat(race);
}

void ForgetRaces() { races->clear(); }

}  // namespace racegate::runtime
