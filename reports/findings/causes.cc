#include "reports/findings/causes.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/STLExtras.h"
#include "reports/findings/fingerprint.h"
#include "reports/findings/identity.h"
#include "reports/model/geometry.h"
#include "reports/sources/stable_hash.h"

namespace racegate::reports {
namespace {

constexpr uint64_t kLeastWideBytes = 32;
constexpr size_t kLeastWidePartners = 4;
// A wide access stands apart if it is in one of this many pairs of its group. Where there are more
// such accesses, as when loops sweep a buffer, the cause is the edge that they all lack.
constexpr size_t kMostWideInGroup = 3;

// One pair of statements.
struct Node {
  Finding* finding;
  uint64_t sites[2];
  std::set<uint64_t> links;

  const Occurrence& First() const { return finding->occurrences[0]; }
};
using Group = std::vector<const Node*>;

// Notes and findings are never grouped together.
uint64_t SortOfRace(Kind kind, const Race& race) {
  const bool is_note =
      race.relation == Relation::kAnnotationUnchecked || race.relation == Relation::kPerhapsAtomic;
  return StableHash(KindName(kind), is_note ? 1 : 0);
}

uint64_t FunctionOf(const Access& access) {
  const Frame* place = access.stack.PlaceOfAccess();
  return place != nullptr ? Mix(place->routine, place->body_digest) : 0;
}

uint64_t WideFingerprint(Kind kind, const Race& race, uint64_t site) {
  return Mix(SortOfRace(kind, race), site, ObjectFamily(race.object));
}

std::vector<Group> Connect(const Group& nodes) {
  llvm::IntEqClasses classes(nodes.size());
  std::unordered_map<uint64_t, unsigned> first_with;
  for (unsigned i = 0; i < nodes.size(); ++i) {
    for (const uint64_t link : nodes[i]->links)
      classes.join(i, first_with.try_emplace(link, i).first->second);
  }
  classes.compress();
  std::vector<Group> groups(classes.getNumClasses());
  for (unsigned i = 0; i < nodes.size(); ++i) groups[classes[i]].push_back(nodes[i]);
  return groups;
}

std::map<uint64_t, Group> BySite(const Group& group) {
  std::map<uint64_t, Group> by_site;
  for (const Node* node : group) {
    by_site[node->sites[0]].push_back(node);
    if (node->sites[1] != node->sites[0]) by_site[node->sites[1]].push_back(node);
  }
  return by_site;
}

std::optional<uint64_t> WideSiteOf(const Group& group) {
  std::vector<const Occurrence*> occurrences;
  for (const Node* node : group) occurrences.push_back(&node->First());
  return WideSite(occurrences);
}

// The pairs of the group's widest access; none if it has no such access.
Group WidePart(const Group& group) {
  Group widest;
  for (auto& [site, nodes] : BySite(group)) {
    if (nodes.size() > widest.size() && nodes.size() * kMostWideInGroup >= group.size() &&
        WideSiteOf(nodes)) {
      widest = std::move(nodes);
    }
  }
  return widest;
}

// The most telling pair has the statements that race with most others. Then come two writes, and
// then a larger overlap.
void Rank(Group& group) {
  std::map<uint64_t, Group> by_site = BySite(group);
  const auto key_of = [&](const Node* node) {
    const Race& race = *node->First().race;  // NOLINT(bugprone-unchecked-optional-access)
    const auto reads = [](const Access& access) { return access.kind == AccessKind::kRead; };
    std::set<std::pair<std::string_view, uint64_t>> places;
    for (const Frame* frame : node->First().Places()) places.emplace(frame->file, frame->line);
    const auto [a, b] = node->sites;
    return std::tuple(~(by_site[a].size() + (a != b ? by_site[b].size() : 0)),
                      reads(race.earlier) || reads(race.later), ~TotalBytes(race.overlap), places,
                      node->First().pair, node);
  };
  std::vector<decltype(key_of(nullptr))> keys;
  std::ranges::transform(group, std::back_inserter(keys), key_of);
  std::ranges::sort(keys);
  for (size_t i = 0; i < keys.size(); ++i) group[i] = std::get<const Node*>(keys[i]);
}

// The group is in the order of its pairs' fingerprints.
Finding Join(Group group) {
  Finding joined;
  joined.kind = group[0]->finding->kind;
  joined.count = 0;
  const Occurrence& least = group[0]->First();
  const std::optional<uint64_t> wide = WideSiteOf(group);
  joined.fingerprint = FingerprintText(
      wide && least.race ? WideFingerprint(joined.kind, *least.race, *wide) : least.pair);
  if (group.size() > 1) Rank(group);
  for (const auto& [rank, node] : llvm::enumerate(group)) {
    for (Occurrence& occurrence : node->finding->occurrences) {
      occurrence.rank = rank;
      joined.count += occurrence.count;
      joined.occurrences.push_back(std::move(occurrence));
    }
  }
  return joined;
}

}  // namespace

void CauseFinder::Add(Finding finding) {
  for (Occurrence& occurrence : finding.occurrences) {
    // A finding that comes straight from a record has one occurrence, and the count.
    if (occurrence.count == 0) occurrence.count = finding.count;
    Finding& pair = pairs_[occurrence.pair];
    pair.kind = finding.kind;
    pair.occurrences.push_back(std::move(occurrence));
  }
}

std::vector<Finding> CauseFinder::Finish() {
  std::vector<Node> nodes;
  for (auto& [pair, finding] : pairs_) {
    const Race& race = *finding.occurrences[0].race;  // NOLINT(bugprone-unchecked-optional-access)
    Node& node = nodes.emplace_back(Node{&finding, {SiteOf(race.earlier), SiteOf(race.later)}, {}});
    for (const Occurrence& occurrence : finding.occurrences) {
      for (const uint64_t link : LinksOf(finding.kind, occurrence)) node.links.insert(link);
    }
  }
  Group all;
  for (const Node& node : nodes) all.push_back(&node);
  std::map<std::string, Finding> causes;
  const auto add = [&](Group group) {
    Finding finding = Join(std::move(group));
    // One wide access may meet two objects of a family, each with statements of its own.
    const auto [known, added] = causes.try_emplace(finding.fingerprint, std::move(finding));
    if (added) return;
    // NOLINTBEGIN(bugprone-use-after-move): try_emplace has not taken it.
    known->second.count += finding.count;
    std::ranges::move(finding.occurrences, std::back_inserter(known->second.occurrences));
    // NOLINTEND(bugprone-use-after-move)
  };
  for (std::vector<Group> groups = Connect(all); !groups.empty();) {
    Group group = std::move(groups.back());
    groups.pop_back();
    Group wide = WidePart(group);
    if (wide.empty()) {
      add(std::move(group));
      continue;
    }
    Group rest;
    std::ranges::set_difference(group, wide, std::back_inserter(rest));
    llvm::append_range(groups, Connect(rest));
    add(std::move(wide));
  }
  std::vector<Finding> findings;
  findings.reserve(causes.size());
  for (auto& [fingerprint, finding] : causes) findings.push_back(std::move(finding));
  pairs_.clear();
  return findings;
}

void SplitIntoPairs(std::vector<Finding>& findings) {
  for (Finding& finding : std::exchange(findings, {})) {
    if (!llvm::all_of(finding.occurrences, HasPair)) {
      findings.push_back(std::move(finding));
      continue;
    }
    std::unordered_map<uint64_t, size_t> indexes;
    for (Occurrence& occurrence : finding.occurrences) {
      const auto [index, added] = indexes.try_emplace(occurrence.pair, findings.size());
      if (added) {
        findings.push_back({finding.kind,
                            StatusOf(finding.kind, occurrence),
                            FingerprintText(occurrence.pair),
                            "",
                            0,
                            {}});
      }
      findings[index->second].count += occurrence.count;
      findings[index->second].occurrences.push_back(std::move(occurrence));
    }
  }
}

std::vector<uint64_t> LinksOf(Kind kind, const Occurrence& occurrence) {
  if (!occurrence.race || !HasPair(occurrence)) return {};
  const Race& race = *occurrence.race;
  const uint64_t object = Mix(SortOfRace(kind, race), ObjectKey(race.object));
  std::vector<uint64_t> links = {Mix(object, SiteOf(race.earlier)),
                                 Mix(object, SiteOf(race.later))};
  // Nothing tells one variable on a stack from the next.
  if (race.object.size != 0) {
    const uint64_t a = FunctionOf(race.earlier);
    const uint64_t b = FunctionOf(race.later);
    links.push_back(Mix(object, std::min(a, b), std::max(a, b)));
  }
  return links;
}

std::vector<const Occurrence*> PairsOf(const Finding& finding) {
  const Status status = StatusOf(finding.kind, finding.occurrences[0]);
  std::vector<const Occurrence*> pairs;
  std::set<uint64_t> seen;
  for (const Occurrence& occurrence : finding.occurrences) {
    if (HasPair(occurrence) && StatusOf(finding.kind, occurrence) == status &&
        seen.insert(occurrence.pair).second) {
      pairs.push_back(&occurrence);
    }
  }
  return pairs;
}

std::optional<uint64_t> WideSite(std::span<const Occurrence* const> occurrences) {
  if (occurrences.size() < kLeastWidePartners) return std::nullopt;
  struct Candidate {
    size_t races = 0;
    std::set<uint64_t> partners;
    std::set<uint64_t> offsets;
  };
  std::map<uint64_t, Candidate> candidates;
  for (const Occurrence* occurrence : occurrences) {
    const std::optional<Race>& race = occurrence->race;
    if (!race || race->overlap.empty()) return std::nullopt;
    const uint64_t earlier = SiteOf(race->earlier);
    const uint64_t later = SiteOf(race->later);
    for (const auto& [access, site, partner] :
         {std::tuple(&race->earlier, earlier, later), std::tuple(&race->later, later, earlier)}) {
      if (site == partner || (access->size != 0 && access->size < kLeastWideBytes)) continue;
      Candidate& candidate = candidates[site];
      ++candidate.races;
      candidate.partners.insert(partner);
      candidate.offsets.insert(race->overlap[0].address - race->object.address);
    }
  }
  for (const auto& [site, candidate] : candidates) {
    if (candidate.races == occurrences.size() && candidate.partners.size() >= kLeastWidePartners &&
        candidate.offsets.size() >= kLeastWidePartners) {
      return site;
    }
  }
  return std::nullopt;
}

const Access* SharedAccess(const Finding& finding) {
  const std::vector<const Occurrence*> pairs = PairsOf(finding);
  const std::optional<Race>& shown = finding.occurrences[0].race;
  if (pairs.size() < 2 || !shown) return nullptr;
  for (const Access* access : {&shown->later, &shown->earlier}) {
    const uint64_t site = SiteOf(*access);
    const auto has_it_once = [&](const Occurrence* pair) {
      const std::optional<Race>& race = pair->race;
      return race && (SiteOf(race->earlier) == site) != (SiteOf(race->later) == site);
    };
    if (llvm::all_of(pairs, has_it_once)) return access;
  }
  return nullptr;
}

bool MayGetFingerprint(const Finding& finding, std::string_view prefix) {
  const auto begins_so = [&](uint64_t hash) { return FingerprintText(hash).starts_with(prefix); };
  return finding.fingerprint.starts_with(prefix) ||
         llvm::any_of(finding.occurrences, [&](const Occurrence& occurrence) {
           const std::optional<Race>& race = occurrence.race;
           return race && (begins_so(occurrence.pair) ||
                           begins_so(WideFingerprint(finding.kind, *race, SiteOf(race->earlier))) ||
                           begins_so(WideFingerprint(finding.kind, *race, SiteOf(race->later))));
         });
}

}  // namespace racegate::reports
