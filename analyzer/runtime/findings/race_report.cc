#include "analyzer/runtime/findings/race_report.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/findings/hand_overs.h"
#include "analyzer/runtime/findings/other_objects.h"
#include "analyzer/runtime/findings/overlap.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/stacks/retention.h"
#include "analyzer/runtime/sync/claims.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/windows/doubts.h"
#include "analyzer/runtime/windows/windows.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;
using engine::Stamp;
using records::Doubt;
using records::Relation;
using records::Tag;

constexpr size_t kMostRaces = 250'000;
// Footprints take a walk over the shadow, and nobody reads more pictures than this.
constexpr size_t kMostWithFootprints = 2'000;
constexpr uint64_t kFootprintReach = uint64_t{8} << 20;
constexpr size_t kMostLocksShown = 256;
constexpr size_t kMostOtherPairs = 32;

// A race's bytes may come in many parts, as when a window takes a lock after each row.
constexpr uint32_t kMostParts = 1024;
constexpr uint32_t kPartsWithFullReach = 4;
constexpr uint64_t kPartReach = uint64_t{32} << 10;
constexpr size_t kMostRegionsInParts = size_t{1} << 20;  // Of all races together.
constexpr size_t kMostRemembered = size_t{1} << 16;

uint64_t HashOfWords(auto... words) {
  uint64_t hash = 0;
  ((hash = base::Mix(hash * base::kHashMultiplier, static_cast<uint64_t>(words))), ...);
  return hash;
}

uint64_t HashOfPair(uint64_t a, uint64_t b) { return HashOfWords(std::min(a, b), std::max(a, b)); }

std::pair<engine::Site, engine::Site> SitesOf(const Hit& hit) {
  return {hit.earlier.site, hit.later.site};
}

// A hit that counts, with the numbers by which it is known. None depends on which access was first.
struct Sighting {
  Hit* hit;
  uint64_t earlier_episode;
  uint64_t later_episode;
  uint64_t statements;  // The sites, their kernels, the relation, the doubt and the test.
  Doubt doubt;

  uint64_t Episodes() const { return HashOfPair(earlier_episode, later_episode); }
  uint64_t Accesses() const {
    return HashOfWords(statements, HashOfPair(HashOfWords(earlier_episode, hit->earlier.site),
                                              HashOfWords(later_episode, hit->later.site)));
  }
};

// Two kernels may reach one site by the same calls, and a baseline must tell them apart.
uint64_t SiteInKernel(const Stamp& stamp) {
  const AccessContext access_context = DescribeAccessContext(stamp.access_context);
  return HashOfWords(stamp.site, access_context.window != 0 ? access_context.kernel : TextId{});
}

uint64_t StatementsOf(const Hit& hit, Doubt doubt) {
  return HashOfWords(hit.relation, doubt, CurrentTest(),
                     HashOfPair(SiteInKernel(hit.earlier), SiteInKernel(hit.later)));
}

// A correct program may have an overlap in doubt in each of its windows, so only one is written.
constinit base::SpinLock noted_lock;
constinit base::Lazy<base::HashSet<uint64_t>> noted_statements;

bool IsNoted(uint64_t statements) {
  const std::lock_guard hold(noted_lock);
  return noted_statements->contains(statements);
}

// Returns whether they were not yet noted.
bool Note(uint64_t statements) {
  const std::lock_guard hold(noted_lock);
  return noted_statements->insert(statements).second;
}

Sighting SightingOf(const Thread& thread, Hit& hit, Doubt doubt) {
  auto earlier = static_cast<uint64_t>(hit.earlier.epoch);
  auto later = static_cast<uint64_t>(hit.later.epoch);
  if (thread.window != nullptr) {
    const LaunchState& launch = *WindowOf(thread)->launch;
    const engine::WindowId other =
        InTreeOf(launch, [&](const auto& tree) { return tree.WindowAt(hit.earlier.epoch); });
    if (other != engine::WindowId::kNone) {
      earlier = HashOfWords(launch.tree->serial, other, engine::SlotOf(hit.earlier.epoch));
      later =
          HashOfWords(launch.tree->serial, WindowOf(thread)->id, engine::SlotOf(hit.later.epoch));
    }
  }
  return {&hit, HashOfWords(earlier, hit.earlier.access_context),
          HashOfWords(later, hit.later.access_context), StatementsOf(hit, doubt), doubt};
}

// For hits of the same sites. They are excused together, since that searches for heap blocks.
void AddSightings(const Thread& thread, std::span<Hit*> hits, base::Vector<Sighting>& sightings) {
  ByteSet all;
  base::Vector<std::pair<Hit*, Doubt>> news;
  for (Hit* hit : hits) {
    const Doubt doubt = DoubtOf(thread, *hit);
    if (doubt != Doubt::kNone && IsNoted(StatementsOf(*hit, doubt))) continue;
    news.emplace_back(hit, doubt);
    all.Add(hit->bytes);
  }
  if (news.empty()) return;
  ByteSet unexcused = Unexcused(thread, hits.front()->relation, all);
  const bool any_excused = unexcused.Size() < all.Size();
  for (const auto& [hit, doubt] : news) {
    if (any_excused) hit->bytes = hit->bytes.Intersection(unexcused);
    if (hit->bytes.Empty()) continue;
    if (doubt != Doubt::kNone && !Note(StatementsOf(*hit, doubt))) continue;
    sightings.push_back(SightingOf(thread, *hit, doubt));
    if (doubt != Doubt::kNone) continue;
    for (const engine::Site site : {hit->earlier.site, hit->later.site})
      NoteRaceAt(NodeOf(DescribeSite(site).stack).return_address);
  }
}

// What the later access shares with third parties at the earlier one's site. `sightings` is in the
// order of the sites.
ByteSet SharedWithOthers(const Sighting& sighting, std::span<const Sighting> sightings) {
  const auto sites_of = [](const Sighting& each) { return SitesOf(*each.hit); };
  ByteSet bytes;
  for (const Sighting& other :
       std::ranges::equal_range(sightings, sites_of(sighting), {}, sites_of)) {
    if (other.earlier_episode != sighting.earlier_episode) bytes.Add(other.hit->bytes);
  }
  return bytes;
}

// A window, or else a thread.
struct Party {
  uint64_t window;  // As in an AccessContext.
  uint32_t thread;
  TextId kernel;
  auto operator<=>(const Party&) const = default;
};
using Parties = std::array<Party, 2>;

Parties PartiesOf(const Hit& hit) {
  const auto party_of = [](const Stamp& stamp) {
    const AccessContext access_context = DescribeAccessContext(stamp.access_context);
    if (access_context.window != 0) return Party{access_context.window, 0, access_context.kernel};
    return Party{0, IdentityOf(stamp.epoch).number, TextId{}};
  };
  const Party earlier = party_of(hit.earlier);
  const Party later = party_of(hit.later);
  return {std::min(earlier, later), std::max(earlier, later)};
}

Fields DescribeParties(const Parties& parties) {
  Fields fields;
  for (const Party& party : parties) {
    Fields one;
    one.Number(Tag::kId, party.thread);
    one.Number(Tag::kWindow, party.window);
    one.Text(Tag::kKernel, TextOf(party.kernel));
    fields.Nested(Tag::kParty, one);
  }
  return fields;
}

void AddRegions(Fields& fields, Tag tag, std::span<const Region> regions) {
  for (const Region& region : regions) {
    Fields run;
    run.Number(Tag::kAddress, region.begin);
    run.Number(Tag::kSize, region.size);
    run.Number(Tag::kStride, region.stride);
    run.Number(Tag::kCount, region.count);
    fields.Nested(tag, run);
  }
}

Fields DescribeFootprint(uint64_t episode, const base::Vector<Region>& footprint) {
  Fields fields;
  fields.Number(Tag::kId, episode);
  AddRegions(fields, Tag::kFootprint, footprint);
  return fields;
}

Fields DescribeAccess(const Stamp& stamp, uint64_t episode, const base::Vector<Region>& footprint) {
  const Place place = DescribeSite(stamp.site);
  const AccessContext access_context = DescribeAccessContext(stamp.access_context);
  Fields fields = DescribeFootprint(episode, footprint);
  fields.Number(Tag::kAccessKind, place.kind);
  fields.Number(Tag::kSize, place.size);
  fields.Stack(place.stack);
  fields.Nested(Tag::kThread, DescribeThread(stamp.epoch));
  const size_t shown = std::min(access_context.locks.size(), kMostLocksShown);
  for (const engine::LockUse& lock : std::span(access_context.locks).last(shown)) {
    fields.Nested(Tag::kLock, DescribeLock(lock));
  }
  fields.Text(Tag::kTest, TextOf(access_context.test));
  fields.Text(Tag::kKernel, TextOf(access_context.kernel));
  fields.Number(Tag::kWindow, access_context.window);
  for (const TextId label : access_context.labels) fields.Text(Tag::kLabel, TextOf(label));
  return fields;
}

// The races that this process has written.
class RaceLog {
 public:
  void Add(const Thread& thread, std::span<const Sighting> sightings) {
    // The copies of an unrolled statement are separate sites, whose bytes the report joins. So two
    // episodes that are written for one pair of sites are written for all, where there is room.
    base::HashSet<uint64_t> new_statements;
    for (const Sighting& sighting : sightings) {
      if (firsts_.size() < kMostWithFootprints && !firsts_.contains(sighting.statements) &&
          new_statements.insert(sighting.statements).second) {
        written_episodes_.insert(sighting.Episodes());
      }
    }
    for (const Sighting& sighting : sightings) AddOne({thread, sightings}, sighting);
  }

  void WriteCounts() {
    for (auto& [accesses, race] : races_) {
      if (race.count != race.count_written) Repeat(race).Write();
      WriteOtherObjects(race);
    }
  }

 private:
  // What one thread has found since it last reported.
  struct Batch {
    const Thread& thread;
    std::span<const Sighting> sightings;
  };

  struct KnownRace {
    uint64_t id;
    ObjectExtent extent;
    bool has_footprints;
    bool partial;
    bool elsewhere;
    engine::Site earlier_site;
    // In any hit that it was written or counted for.
    bool earlier_stands_in;
    bool later_stands_in;
    uint32_t parts = 1;
    uint64_t count = 1;
    uint64_t count_written = 1;
    base::Vector<Parties> pairs;  // Its own, and then those that were only counted.
    OtherObjects others = {};
  };

  void AddOne(const Batch& batch, const Sighting& sighting) {
    if (const auto known = races_.find(sighting.Accesses()); known != races_.end()) {
      NoteHit(*sighting.hit, known->second);
      return AddPart(batch, sighting, known->second);
    }
    const auto first = firsts_.find(sighting.statements);
    if (first == firsts_.end()) {
      if (firsts_.size() == kMostRaces) {
        return Remark(records::Type::kLoss, 0,
                      "a process has more than 250,000 different races; the rest are not recorded");
      }
      KnownRace& race = WriteRace(batch, sighting, firsts_.size() < kMostWithFootprints);
      firsts_.emplace(sighting.statements, &race);
    } else if (races_.size() - firsts_.size() < kMostWithFootprints &&
               written_episodes_.contains(sighting.Episodes())) {
      WriteRace(batch, sighting, /*with_footprints=*/true);
    } else {
      NoteHit(*sighting.hit, *first->second);
      if (IsNew(sighting.Accesses())) CountOther(*sighting.hit, *first->second);
    }
  }

  // The hit has the race's two sites, in either order.
  static void NoteHit(Hit& hit, KnownRace& race) {
    NoteStandIns(hit, race);
    race.others.Note(hit.bytes);
  }

  static void WriteOtherObjects(KnownRace& race) {
    constexpr size_t kRegionsInRecord = 256;
    if (Record record = Repeat(race); race.others.DescribeNew(record)) record.Write();
    ByteSet bytes = race.others.TakeGlobalBytes();
    for (std::span<const Region> rest = bytes.Regions(); !rest.empty();) {
      const size_t count = std::min(rest.size(), kRegionsInRecord);
      Record record = Repeat(race);
      AddRegions(record, Tag::kGlobalBytes, rest.first(count));
      record.Write();
      rest = rest.subspan(count);
    }
  }

  static void NoteStandIns(const Hit& hit, KnownRace& race) {
    bool earlier = hit.earlier_stands_in;
    bool later = hit.later_stands_in;
    if (hit.earlier.site != race.earlier_site) std::swap(earlier, later);
    if ((!earlier || race.earlier_stands_in) && (!later || race.later_stands_in)) return;
    race.earlier_stands_in |= earlier;
    race.later_stands_in |= later;
    Repeat(race).Write();
  }

  KnownRace& WriteRace(const Batch& batch, const Sighting& sighting, bool with_footprints) {
    Hit& hit = *sighting.hit;
    DescribedObject object = DescribeObject(hit.bytes.Regions().front().begin);
    const RaceBytes overlap =
        MeasureOverlap(batch.thread, hit, SharedWithOthers(sighting, batch.sightings),
                       object.extent, with_footprints ? kFootprintReach : 0);
    KnownRace& race = races_[sighting.Accesses()];
    race = {.id = races_.size(),
            .extent = object.extent,
            .has_footprints = with_footprints,
            .partial = overlap.partial,
            .elsewhere = overlap.elsewhere,
            .earlier_site = hit.earlier.site,
            .earlier_stands_in = hit.earlier_stands_in,
            .later_stands_in = hit.later_stands_in,
            .pairs = {PartiesOf(hit)}};
    NoteHit(hit, race);
    IsNew(HashOfPart(race, hit.bytes));
    // Two windows of one worker that use the very same bytes are more likely reusing than
    // overlapping.
    object.fields.Number(Tag::kWorkerScratch,
                         hit.relation == Relation::kOrderedBySchedule && overlap.same_bytes &&
                             engine::SlotOf(hit.earlier.epoch) == engine::SlotOf(hit.later.epoch));
    Record record = StateOf(race, records::Type::kRace);
    record.Nested(Tag::kAccess,
                  DescribeAccess(hit.earlier, sighting.earlier_episode, overlap.earlier));
    record.Nested(Tag::kAccess, DescribeAccess(hit.later, sighting.later_episode, overlap.later));
    AddRegions(record, Tag::kOverlap, overlap.common);
    record.Nested(Tag::kObject, object.fields);
    record.Number(Tag::kRelation,
                  AllowingForRelaxedAtomics(hit.relation, hit.earlier.site, hit.later.site));
    record.Number(Tag::kDoubt, sighting.doubt);
    DescribeHandOver(hit, record);
    if (hit.relation == Relation::kAnnotationOnly ||
        hit.relation == Relation::kAnnotationUnchecked) {
      record.Nested(Tag::kLock, DescribeLock(batch.thread.claims->latest));
    }
    record.Write();
    return race;
  }

  // The same two accesses meet again, perhaps on further bytes.
  void AddPart(const Batch& batch, const Sighting& sighting, KnownRace& race) {
    Hit& hit = *sighting.hit;
    if (!IsNew(HashOfPart(race, hit.bytes))) return;
    const bool has_room = race.parts < kMostParts && regions_in_parts_ < kMostRegionsInParts;
    const uint64_t reach = race.parts < kPartsWithFullReach ? kFootprintReach : kPartReach;
    const RaceBytes overlap = MeasureOverlap(
        batch.thread, hit, has_room ? SharedWithOthers(sighting, batch.sightings) : ByteSet(),
        race.extent, has_room && race.has_footprints ? reach : 0);
    const bool adds = has_room && !overlap.common.empty();
    const bool partial = race.partial || (has_room ? overlap.partial : !overlap.common.empty());
    const bool elsewhere = race.elsewhere || overlap.elsewhere;
    if (!adds && partial == race.partial && elsewhere == race.elsewhere) return;
    race.partial = partial;
    race.elsewhere = elsewhere;
    Record record = Repeat(race);
    if (adds) {
      ++race.parts;
      regions_in_parts_ += overlap.common.size() + overlap.earlier.size() + overlap.later.size();
      record.Nested(Tag::kAccess, DescribeFootprint(sighting.earlier_episode, overlap.earlier));
      record.Nested(Tag::kAccess, DescribeFootprint(sighting.later_episode, overlap.later));
      AddRegions(record, Tag::kOverlap, overlap.common);
    }
    record.Write();
  }

  // Two other accesses of the race's statements meet.
  static void CountOther(const Hit& hit, KnownRace& race) {
    ++race.count;
    const size_t others = race.pairs.size() - 1;
    if (others > kMostOtherPairs) return;
    const Parties parties = PartiesOf(hit);
    if (std::ranges::count(race.pairs, parties) != 0) return;
    race.pairs.push_back(parties);
    Record record = Repeat(race);
    if (others < kMostOtherPairs) record.Nested(Tag::kPair, DescribeParties(parties));
    record.Number(Tag::kMorePairs, others == kMostOtherPairs);
    record.Write();
  }

  static Record StateOf(const KnownRace& race, records::Type type) {
    Record record(type);
    record.Number(Tag::kId, race.id);
    record.Number(Tag::kCount, race.count);
    record.Number(Tag::kPartial, race.partial);
    record.Number(Tag::kElsewhere, race.elsewhere);
    record.Number(Tag::kEarlierStandsIn, race.earlier_stands_in);
    record.Number(Tag::kLaterStandsIn, race.later_stands_in);
    return record;
  }

  static Record Repeat(KnownRace& race) {
    race.count_written = race.count;
    return StateOf(race, records::Type::kRepeat);
  }

  static uint64_t HashOfPart(const KnownRace& race, ByteSet& bytes) {
    uint64_t hash = race.id;
    for (const Region& region : bytes.Regions()) {
      hash = HashOfWords(hash, region.begin, region.size, region.stride, region.count);
    }
    return hash;
  }

  // It forgets what came long ago.
  bool IsNew(uint64_t hash) {
    if (remembered_.size() == kMostRemembered) remembered_.clear();
    return remembered_.insert(hash).second;
  }

  base::HashMap<uint64_t, KnownRace> races_;    // By Sighting::Accesses().
  base::HashMap<uint64_t, KnownRace*> firsts_;  // By Sighting::statements.
  base::HashSet<uint64_t> written_episodes_;
  base::HashSet<uint64_t> remembered_;
  size_t regions_in_parts_ = 0;
};

// Taken before any page's lock, and held while a record is written, so that a race's precedes its
// repeats'.
constinit base::SpinLock races_lock;
constinit base::Lazy<RaceLog> race_log;

}  // namespace

void ReportHits(Thread& thread) {
  base::HashMap<uint64_t, Hit> taken = std::exchange(thread.findings->hits, {});
  base::Vector<Hit*> hits;
  hits.reserve(taken.size());
  for (auto& [key, hit] : taken) hits.push_back(&hit);
  const auto group_of = [](const Hit* hit) { return std::pair(SitesOf(*hit), hit->relation); };
  std::ranges::sort(hits, {}, [&](Hit* hit) {
    return std::pair(group_of(hit), hit->bytes.Regions().front().begin);
  });
  base::Vector<Sighting> sightings;
  for (auto first = hits.begin(); first != hits.end();) {
    const auto last = std::ranges::upper_bound(first, hits.end(), group_of(*first), {}, group_of);
    AddSightings(thread, {first, last}, sightings);
    first = last;
  }
  if (sightings.empty()) return;
  const std::lock_guard hold(races_lock);
  race_log->Add(thread, sightings);
}

void RaceReports::ProcessEnding() {
  const std::lock_guard hold(races_lock);
  race_log->WriteCounts();
}

void RaceReports::RecordsRestarting() {
  *race_log = {};
  noted_statements->clear();
}

}  // namespace racegate::runtime
