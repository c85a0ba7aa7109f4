#include "reports/policy/known_races.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "analyzer/records/hiding.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "reports/findings/causes.h"
#include "reports/findings/identity.h"
#include "reports/sources/stable_hash.h"

namespace racegate::reports {
namespace {

constexpr unsigned kKeyDigits = 12;
constexpr size_t kLeastTangled = 4;

// What a key says. Baselines depend on these numbers.
enum class Fact : uint8_t {
  kPair = 1,          // Two accesses race on an object.
  kPairAnywhere = 2,  // They race at all, for when a block is freed before it is described.
  kBodies = 3,        // Two function bodies race on some bytes of an object.
  kTangled = 4,       // An access races with most others of its entry.
  kWide = 5,          // A wide access races with what a function does, on a family of objects.
  kPartner = 6,       // It races with this statement.
  kUnchanged = 7,     // This was the text of a function or a file that it raced with.
  kHidesAtTop = 8,    // For records::Hiding: a function whose own accesses may be known,
  kHidesInStack = 9,  // one whose callees' may be too,
  kHidesWrites = 10,  // and one for which that holds only of writes.
};

template <typename... Numbers>
uint64_t Key(Fact fact, Numbers... numbers) {
  return Mix(static_cast<uint64_t>(fact), numbers...) >> (64 - 4 * kKeyDigits);
}

std::string Text(uint64_t key) { return llvm::utohexstr(key, /*LowerCase=*/true, kKeyDigits); }

uint64_t Unordered(uint64_t a, uint64_t b) { return Mix(std::min(a, b), std::max(a, b)); }

struct Side {
  explicit Side(const Access& of) : access(&of), path(PathOf(of.stack)) {}

  uint64_t Statement() const { return path.empty() ? 0 : path[0]->statement; }
  uint64_t Body() const { return path.empty() ? 0 : path[0]->body_digest; }

  // So that a statement is new once it has lost a lock.
  uint64_t Locks() const {
    std::set<std::pair<uint64_t, bool>> locks;
    for (const Lock& lock : access->locks) locks.emplace(ObjectKey(lock.object), lock.shared);
    uint64_t hash = 0;
    for (const auto& [object, shared] : locks) hash = Mix(hash, object, shared);
    return hash;
  }

  const Access* access;
  CallPath path;
};

// The keys of one occurrence, which both writing and matching ask for.
class RaceKeys {
 public:
  struct Target {
    uint64_t object;
    uint64_t family;
    std::optional<Span> bytes;  // From the object's start.
  };

  RaceKeys(Kind kind, const Race& race)
      : race_(&race),
        kind_(StableHash(KindName(kind))),
        earlier_(race.earlier),
        later_(race.later),
        contexts_(ContextsOf(race)) {
    AddTarget(race.object);
    if (race.object.size != 0 && !race.overlap.empty()) {
      const Span extent = Extent(race.overlap);
      targets_[0].bytes = {extent.begin - race.object.address, extent.end - race.object.address};
    }
    for (const Object& object : race.other_objects) AddTarget(object);
    Object global;
    global.kind = ObjectKind::kGlobal;
    for (const std::string& name : race.other_globals) {
      global.name = name;
      AddTarget(global);
    }
  }

  const Race& race() const { return *race_; }
  const std::vector<Target>& targets() const { return targets_; }
  const std::vector<Contexts>& contexts() const { return contexts_; }

  // Each side, with the other one.
  std::array<std::pair<const Side*, const Side*>, 2> Sides() const {
    return {{{&earlier_, &later_}, {&later_, &earlier_}}};
  }

  uint64_t Pair(Contexts in, const Target& on) const {
    return Key(Fact::kPair, Statements(in), on.object);
  }
  uint64_t PairAnywhere(Contexts in) const { return Key(Fact::kPairAnywhere, Statements(in)); }

  // An optimizer merges the accesses of a function, so another build may name other statements.
  std::optional<uint64_t> Bodies(Contexts in, const Target& on) const {
    if (earlier_.Body() == 0 || later_.Body() == 0) return std::nullopt;
    return Key(Fact::kBodies, kind_, on.object,
               Unordered(Mix(earlier_.Body(), in.earlier, earlier_.Locks()),
                         Mix(later_.Body(), in.later, later_.Locks())));
  }

  uint64_t Tangled(const Side& side, Contexts in, const Target& on) const {
    return Key(Fact::kTangled, kind_, side.Statement(), &side == &earlier_ ? in.earlier : in.later,
               side.Locks(), on.object);
  }

  // Names a wide access on a family of objects, in the keys that are about it.
  uint64_t WideAccess(const Side& side, const Target& on) const {
    return Mix(kind_, side.Statement(), ContextOf(*side.access, side.path), on.family);
  }

 private:
  void AddTarget(const Object& object) {
    targets_.push_back({ObjectKey(object), ObjectFamily(object), std::nullopt});
  }

  uint64_t Statements(Contexts in) const {
    return Mix(kind_,
               Unordered(Mix(earlier_.Statement(), in.earlier), Mix(later_.Statement(), in.later)));
  }

  const Race* race_;
  uint64_t kind_;
  Side earlier_;
  Side later_;
  std::vector<Contexts> contexts_;
  std::vector<Target> targets_;
};

// The frames whose text decides whether an access beneath frame `scope` is old code.
llvm::ArrayRef<const Frame*> FramesWithin(const CallPath& path, size_t scope) {
  return llvm::ArrayRef(path).take_front(scope + 1);
}

// Adds the functions in which these paths part, as seen from the `depth`-th outermost frame.
void FindScopes(const std::vector<const CallPath*>& paths, size_t depth,
                std::set<uint64_t>& scopes) {
  const auto frame_of = [&](const CallPath* path) { return (*path)[path->size() - 1 - depth]; };
  std::map<uint64_t, std::vector<const CallPath*>> by_routine;
  for (const CallPath* path : paths) {
    if (depth < path->size()) by_routine[frame_of(path)->routine].push_back(path);
  }
  for (const auto& [routine, through] : by_routine) {
    const uint64_t call = frame_of(through[0])->statement;
    const auto goes_on = [&](const CallPath* path) {
      return depth + 1 < path->size() && frame_of(path)->statement == call;
    };
    if (llvm::all_of(through, goes_on)) {
      FindScopes(through, depth + 1, scopes);
    } else {
      scopes.insert(routine);
    }
  }
}

class KeyWriter {
 public:
  KeyWriter(Kind kind, std::span<const Occurrence* const> occurrences) {
    for (const Occurrence* occurrence : occurrences) {
      if (!occurrence->race) continue;
      PairKeys& pair = pairs_[occurrence->pair];
      if (pair.example == nullptr) pair.example = occurrence;
      races_.push_back({RaceKeys(kind, *occurrence->race), &pair.keys});
    }
  }

  void AddPairs() {
    for (const auto& [race, keys] : races_) {
      for (const auto& [side, other] : race.Sides()) AddFunction(*side, *keys);
      for (const Contexts in : race.contexts()) {
        keys->insert(Text(race.PairAnywhere(in)));
        for (const RaceKeys::Target& on : race.targets()) {
          keys->insert(Text(race.Pair(in, on)));
          const std::optional<uint64_t> bodies = race.Bodies(in, on);
          if (!bodies) continue;
          keys->insert(Text(*bodies) + (on.bytes ? "@" + std::to_string(on.bytes->begin) + "-" +
                                                       std::to_string(on.bytes->end)
                                                 : ""));
        }
      }
    }
  }

  // Where each statement races with most of the others, which pairs a run shows is chance.
  void AddTangles() {
    std::map<uint64_t, std::map<uint64_t, std::set<uint64_t>>> partners;  // By object and site.
    for (const auto& [race, keys] : races_) {
      for (const auto& [side, other] : race.Sides()) {
        const uint64_t site = SiteOf(*side->access);
        const uint64_t partner = SiteOf(*other->access);
        if (site != partner) partners[race.targets()[0].object][site].insert(partner);
      }
    }
    for (auto& [object, graph] : partners) KeepDenseCore(graph);
    for (const auto& [race, keys] : races_) {
      const RaceKeys::Target& on = race.targets()[0];
      for (const auto& [side, other] : race.Sides()) {
        if (!partners[on.object].contains(SiteOf(*side->access))) continue;
        for (const Contexts in : race.contexts()) keys->insert(Text(race.Tangled(*side, in, on)));
      }
    }
  }

  void AddWide(uint64_t site) {
    const auto sides_of = [&](const RaceKeys& race) {
      return race.Sides()[SiteOf(*race.Sides()[0].first->access) == site ? 0 : 1];
    };
    std::vector<const CallPath*> paths;
    paths.reserve(races_.size());
    for (const auto& [race, keys] : races_) paths.push_back(&sides_of(race).second->path);
    std::set<uint64_t> scopes;
    FindScopes(paths, 0, scopes);
    std::set<uint64_t> written;  // What the pairs share goes with the first that needs it.
    for (const auto& [race, keys] : races_) {
      const auto share = [&](uint64_t key) {
        if (written.insert(key).second) keys->insert(Text(key));
      };
      const auto [wide, partner] = sides_of(race);
      const CallPath& path = partner->path;
      if (const Frame* place = wide->access->stack.PlaceOfAccess())
        share(Key(Fact::kHidesAtTop, place->routine));
      for (const RaceKeys::Target& on : race.targets()) {
        const uint64_t access = race.WideAccess(*wide, on);
        keys->insert(Text(Key(Fact::kPartner, access, NearKey(path), SiteOf(*partner->access))));
        share(Key(Fact::kUnchanged, access, wide->Body()));
        for (size_t i = 0; i < path.size(); ++i) {
          if (!scopes.contains(path[i]->routine)) continue;
          share(Key(Fact::kWide, access, path[i]->routine));
          share(Key(
              wide->access->kind == AccessKind::kRead ? Fact::kHidesWrites : Fact::kHidesInStack,
              path[i]->routine));
          for (const Frame* frame : FramesWithin(path, i)) {
            share(Key(Fact::kUnchanged, access, frame->body_digest));
            share(Key(Fact::kUnchanged, access, frame->file_digest));
          }
        }
      }
    }
  }

  std::vector<PairKeys> Finish() {
    std::vector<PairKeys> all;
    all.reserve(pairs_.size());
    for (auto& [pair, keys] : pairs_) all.push_back(std::move(keys));
    return all;
  }

 private:
  static void AddFunction(const Side& side, std::set<std::string>& keys) {
    if (const Frame* place = side.access->stack.PlaceOfAccess())
      keys.insert(Text(Key(Fact::kHidesAtTop, place->routine)));
  }

  // Leaves the sites that each race with more than half of those that are left. Two sets that race
  // only with each other, as writers and readers may, never qualify.
  static void KeepDenseCore(std::map<uint64_t, std::set<uint64_t>>& graph) {
    std::set<std::pair<size_t, uint64_t>> by_degree;
    for (const auto& [site, partners] : graph) by_degree.emplace(partners.size(), site);
    while (!graph.empty() &&
           (graph.size() < kLeastTangled || by_degree.begin()->first * 2 <= graph.size())) {
      const uint64_t site = by_degree.extract(by_degree.begin()).value().second;
      for (const uint64_t partner : graph[site]) {
        std::set<uint64_t>& rest = graph[partner];
        by_degree.erase({rest.size(), partner});
        rest.erase(site);
        by_degree.emplace(rest.size(), partner);
      }
      graph.erase(site);
    }
  }

  std::map<uint64_t, PairKeys> pairs_;
  std::vector<std::pair<RaceKeys, std::set<std::string>*>> races_;
};

}  // namespace

std::vector<PairKeys> KeysOf(Kind kind, std::span<const Occurrence* const> occurrences) {
  KeyWriter writer(kind, occurrences);
  if (const std::optional<uint64_t> site = WideSite(occurrences)) {
    writer.AddWide(*site);
  } else {
    writer.AddPairs();
    writer.AddTangles();
  }
  return writer.Finish();
}

// Each rule gives the listing by which it knows the race on one object, or else null.
class KnownRaces::Matcher {
 public:
  Matcher(const KnownRaces& known, const RaceKeys& race, const RaceKeys::Target& on)
      : known_(known), race_(race), on_(on) {}

  const Listing* Match() const {
    for (const auto rule : {&Matcher::AsPair, &Matcher::AsMerged, &Matcher::AsTangled}) {
      for (const Contexts in : race_.contexts()) {
        if (const Listing* listing = (this->*rule)(in)) return listing;
      }
    }
    for (const auto& [wide, partner] : race_.Sides()) {
      if (const Listing* listing = AsWide(*wide, *partner)) return listing;
    }
    for (const Contexts in : TradedContextsOf(race_.race())) {
      if (const Listing* listing = AsPair(in)) return listing;
    }
    return nullptr;
  }

 private:
  llvm::ArrayRef<Listing> All(uint64_t key) const {
    const auto found = known_.keys_.find(key);
    if (found == known_.keys_.end()) return {};
    return found->second;
  }

  const Listing* First(uint64_t key) const { return All(key).data(); }

  const Listing* AsPair(Contexts in) const {
    if (on_.object == 0) return First(race_.PairAnywhere(in));
    const Listing* listing = First(race_.Pair(in, on_));
    return listing != nullptr ? listing : First(race_.Pair(in, {}));
  }

  const Listing* AsMerged(Contexts in) const {
    const std::optional<uint64_t> bodies = race_.Bodies(in, on_);
    if (!bodies) return nullptr;
    // With no bytes to compare, as on a stack, only the commonest case: a read before a write.
    if (!on_.bytes) {
      const Race& race = race_.race();
      const bool reads =
          race.earlier.kind == AccessKind::kRead || race.later.kind == AccessKind::kRead;
      return reads ? First(*bodies) : nullptr;
    }
    for (const Listing& listing : All(*bodies)) {
      if (on_.bytes->begin < listing.bytes.end && listing.bytes.begin < on_.bytes->end)
        return &listing;
    }
    return nullptr;
  }

  const Listing* AsTangled(Contexts in) const {
    const auto [earlier, later] = race_.Sides()[0];
    for (const Listing& listing : All(race_.Tangled(*earlier, in, on_))) {
      const llvm::ArrayRef<Listing> others = All(race_.Tangled(*later, in, on_));
      if (std::ranges::find(others, listing.entry, &Listing::entry) != others.end())
        return &listing;
    }
    return nullptr;
  }

  const Listing* AsWide(const Side& wide, const Side& partner) const {
    const uint64_t access = race_.WideAccess(wide, on_);
    const CallPath& path = partner.path;
    const auto is_known = [&](uint64_t digest) {
      return digest != 0 && First(Key(Fact::kUnchanged, access, digest)) != nullptr;
    };
    const auto is_unchanged = [&](const Frame* frame) {
      return is_known(frame->body_digest) || is_known(frame->file_digest);
    };
    for (size_t i = 0; i < path.size(); ++i) {
      const Listing* listing = First(Key(Fact::kWide, access, path[i]->routine));
      if (listing == nullptr) continue;
      if (First(Key(Fact::kPartner, access, NearKey(path), SiteOf(*partner.access))) != nullptr ||
          (is_known(wide.Body()) && llvm::all_of(FramesWithin(path, i), is_unchanged))) {
        return listing;
      }
    }
    return nullptr;
  }

  const KnownRaces& known_;
  const RaceKeys& race_;
  const RaceKeys::Target& on_;
};

bool KnownRaces::Add(const std::string& entry, llvm::StringRef key) {
  const auto [digits, bytes] = key.split('@');
  uint64_t hash = 0;
  Listing listing{entry, {}};
  if (digits.size() != kKeyDigits || digits.getAsInteger(16, hash)) return false;
  if (key.contains('@') && (bytes.split('-').first.getAsInteger(10, listing.bytes.begin) ||
                            bytes.split('-').second.getAsInteger(10, listing.bytes.end))) {
    return false;
  }
  std::vector<Listing>& listings = keys_[hash];
  if (listings.empty() || listings.back().entry != entry || listings.back().bytes != listing.bytes)
    listings.push_back(std::move(listing));
  return true;
}

std::string KnownRaces::EntryOf(Kind kind, const Occurrence& occurrence) const {
  if (!occurrence.race || keys_.empty()) return "";
  const RaceKeys race(kind, *occurrence.race);
  std::string entry;
  for (const RaceKeys::Target& on : race.targets()) {
    const Listing* listing = Matcher(*this, race, on).Match();
    if (listing == nullptr) return "";
    if (entry.empty()) entry = listing->entry;
  }
  return entry;
}

uint8_t KnownRaces::HidingOf(const Frame& frame) const {
  using records::Hiding;
  uint8_t hiding = 0;
  for (const auto& [fact, bit] : {std::pair(Fact::kHidesAtTop, Hiding::kAtTop),
                                  std::pair(Fact::kHidesInStack, Hiding::kInStack),
                                  std::pair(Fact::kHidesWrites, Hiding::kWritesInStack)}) {
    if (keys_.contains(Key(fact, frame.routine)) ||
        (frame.former_routine != 0 && keys_.contains(Key(fact, frame.former_routine)))) {
      hiding |= bit;
    }
  }
  return hiding;
}

}  // namespace racegate::reports
