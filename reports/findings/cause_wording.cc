#include "reports/findings/cause_wording.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "reports/findings/causes.h"
#include "reports/findings/identity.h"
#include "reports/findings/overlap_wording.h"
#include "reports/findings/wording.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

std::string At(const Frame* frame) { return frame != nullptr ? " at " + Location(*frame) : ""; }

// "write at pool.cc:40".
std::string AccessAt(const Race& race, const Access& access) {
  return AccessWord(race.object, access.kind) + At(access.stack.PlaceOfAccess());
}

std::string AccessIn(const Race& race, const Access& access) {
  const Frame* place = access.stack.PlaceOfAccess();
  const bool named = place != nullptr && !place->function.empty();
  return AccessAt(race, access) + (named ? " in " + ShortFunction(*place) : "");
}

const Lock* Held(const Access& access, const Lock& lock) {
  const auto held = std::ranges::find(access.locks, LockName(lock), LockName);
  return held != access.locks.end() ? &*held : nullptr;
}

// `bare` holds no lock, and the other access holds `lock`.
std::string DescribeUnlocked(const Finding& finding, const Race& race, const Access& bare,
                             const Lock& lock) {
  const uint64_t own = SiteOf(bare);
  std::set<uint64_t> holders;
  bool all_hold = true;
  for (const Occurrence* pair : PairsOf(finding)) {
    if (!pair->race) continue;
    for (const Access* access : {&pair->race->earlier, &pair->race->later}) {
      const uint64_t site = SiteOf(*access);
      if (site == own) continue;
      all_hold &= Held(*access, lock) != nullptr;
      holders.insert(site);
    }
  }
  const std::string others = all_hold && holders.size() > 1
                                 ? "the " + std::to_string(holders.size()) + " others hold "
                                 : "the other access holds ";
  return "the " + AccessAt(race, bare) + " holds no lock; " + others + LockName(lock);
}

std::string DescribeLocks(const Finding& finding, const Race& race) {
  const Access& earlier = race.earlier;
  const Access& later = race.later;
  if (earlier.locks.empty() && later.locks.empty()) return "";
  if (later.locks.empty()) return DescribeUnlocked(finding, race, later, earlier.locks.back());
  if (earlier.locks.empty()) return DescribeUnlocked(finding, race, earlier, later.locks.back());
  std::string for_reading;
  for (const Lock& lock : earlier.locks) {
    const auto twin = std::ranges::find(later.locks, lock.address, &Lock::address);
    if (twin == later.locks.end()) continue;
    if (!lock.shared || !twin->shared) return "";
    for_reading = LockName(lock);
  }
  return for_reading.empty() ? "the two accesses hold different locks"
                             : "both accesses hold " + for_reading + " only for reading";
}

std::string DescribeHandOver(const Race& race, const HandOver& hand_over) {
  const auto name = [](const Access& access) { return ThreadName({access.thread.id, "", {}}); };
  const std::string writer = name(hand_over.by_later ? race.later : race.earlier);
  const std::string reader = name(hand_over.by_later ? race.earlier : race.later);
  if (hand_over.is_condition) {
    return reader + " waits" + At(hand_over.read.Place()) + " for " + writer + "'s signal" +
           At(hand_over.written.Place()) + ", but went on before a signal that covers " + writer +
           "'s access";
  }
  const std::string store = "the store" + At(hand_over.written.Place());
  const std::string load = "the load" + At(hand_over.read.Place());
  const std::string start =
      reader + " reads " +
      (hand_over.variable.empty() ? "an atomic" : "the atomic '" + hand_over.variable + "'") +
      " that " + writer + " writes, but ";
  if (hand_over.releases && hand_over.acquires) {
    return start + load + " had not yet seen a release that follows " + writer +
           "'s access; the release is " + store;
  }
  if (hand_over.releases) return start + load + " is relaxed, and so acquires nothing";
  if (hand_over.acquires) return start + store + " is relaxed, and so releases nothing";
  return start + store + " and " + load + " are both relaxed";
}

}  // namespace

std::vector<std::string> DescribeCause(const Finding& finding) {
  const std::vector<const Occurrence*> pairs = PairsOf(finding);
  if (pairs.size() < 2) return {};
  const std::optional<Race>& race = finding.occurrences[0].race;
  if (const Access* shared = SharedAccess(finding); shared != nullptr && race) {
    return {"the " + AccessAt(*race, *shared) + " races with " +
            Counted(pairs.size(), "statement") + ", so look there first"};
  }
  return {Counted(pairs.size(), "pair") + " of statements race on this object"};
}

std::vector<std::string> WhatIsMissing(const Finding& finding) {
  const std::optional<Race>& race = finding.occurrences[0].race;
  if (!race || race->relation != Relation::kUnordered) return {};
  std::vector<std::string> sentences;
  if (std::string locks = DescribeLocks(finding, *race); !locks.empty())
    sentences.push_back(std::move(locks));
  if (race->hand_over) sentences.push_back(DescribeHandOver(*race, *race->hand_over));
  return sentences;
}

std::vector<std::string> OtherStatements(const Finding& finding, size_t most) {
  const std::vector<const Occurrence*> pairs = PairsOf(finding);
  const Access* shared = SharedAccess(finding);
  std::vector<std::string> lines;
  for (size_t i = 1; i < pairs.size(); ++i) {
    if (lines.size() == most) {
      lines.push_back("and " + Counted(pairs.size() - i, "more pair") +
                      ", which the JSON report has");
      break;
    }
    const Race& race = *pairs[i]->race;  // NOLINT(bugprone-unchecked-optional-access)
    const std::string earlier = AccessIn(race, race.earlier);
    const std::string later = AccessIn(race, race.later);
    // The order is the schedule's choice, and a fixed one reads better.
    std::string line = std::min(earlier, later) + ", and " + std::max(earlier, later);
    if (shared != nullptr) line = SiteOf(race.earlier) == SiteOf(*shared) ? later : earlier;
    if (!llvm::is_contained(lines, line)) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace racegate::reports
