#include "analyzer/engine/lock_order/aggregates.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace racegate::engine {

namespace {

// Past either of these, an aggregate counts as having met everything.
constexpr size_t kMostWaitsMet = 256;
constexpr size_t kMostConcurrentOccurrences = 1024;

// Unlike a dependency's key, it stays the same when a held lock ends.
uint64_t WaitOf(const Dependency& dependency) { return MixLockUse(0, dependency.wanted); }

void Meet(Occurrence& aggregate, uint64_t wait) {
  const auto place = std::ranges::lower_bound(aggregate.met, wait);
  if (place != aggregate.met.end() && *place == wait) return;
  aggregate.met_too_many |= aggregate.met.size() == kMostWaitsMet;
  if (!aggregate.met_too_many) aggregate.met.insert(place, wait);
}

bool HasMet(const Occurrence& aggregate, const Dependency& other) {
  return aggregate.met_too_many || std::ranges::binary_search(aggregate.met, WaitOf(other));
}

// Occurrences in each slot's order, in which those concurrent with any other lie together.
class Chronicle {
 public:
  template <typename Includes>
  Chronicle(const base::HashMap<uint64_t, Dependency>& dependencies, const Includes& includes) {
    for (const auto& [key, dependency] : dependencies) {
      for (const Occurrence& each : dependency.occurrences) {
        if (includes(each)) entries_.push_back({each.epoch, each.fork_join, WaitOf(dependency)});
      }
    }
    std::ranges::sort(entries_, {}, &Entry::epoch);
  }

  // Lists those of other slots that are concurrent with it.
  void Introduce(Occurrence& occurrence) const {
    size_t seen = 0;
    for (auto at = entries_.begin(); at != entries_.end() && !occurrence.met_too_many;) {
      const Slot slot = SlotOf(at->epoch);
      const auto slot_end = std::partition_point(
          at, entries_.end(), [&](const Entry& entry) { return SlotOf(entry.epoch) == slot; });
      at = std::partition_point(at, slot_end, [&](const Entry& entry) {
        return slot == SlotOf(occurrence.epoch) || occurrence.fork_join->Knows(entry.epoch);
      });
      // The entries of one epoch are in no order, so the first that follows it is not yet the end.
      for (const Entry* follower = nullptr;
           at != slot_end && (follower == nullptr || at->epoch == follower->epoch); ++at) {
        if (++seen > kMostConcurrentOccurrences) {
          occurrence.met_too_many = true;
          return;
        }
        if (at->fork_join->Knows(occurrence.epoch)) {
          follower = &*at;
        } else {
          Meet(occurrence, at->wait);
        }
      }
      at = slot_end;
    }
  }

 private:
  struct Entry {
    Epoch epoch;
    std::shared_ptr<const VectorClock> fork_join;
    uint64_t wait;
  };

  base::Vector<Entry> entries_;
};

// A place that is parallel to whatever either of the two is.
WindowPlace Spanning(WindowPlace newer, WindowPlace older) {
  if (newer.tree < older.tree) std::swap(newer, older);
  if (older.tree == 0) return newer;
  if (newer.tree == older.tree) {
    newer.in_several_windows |= older.in_several_windows || newer.window != older.window;
  }
  for (const uint32_t tree : {older.oldest_tree, older.tree}) {
    if (tree != 0 && (newer.oldest_tree == 0 || tree < newer.oldest_tree)) newer.oldest_tree = tree;
  }
  return newer;
}

void AbsorbEarlier(Occurrence& later, Occurrence& earlier, const Chronicle& exact) {
  later.place = Spanning(later.place, earlier.place);
  if (!earlier.is_aggregate) exact.Introduce(earlier);
  later.met_too_many |= earlier.met_too_many;
  later.met.swap(earlier.met);
  for (const uint64_t wait : earlier.met) Meet(later, wait);
  if (!std::exchange(later.is_aggregate, true)) exact.Introduce(later);
  if (!earlier.fork_join->Knows(*later.fork_join)) later.fork_join = earlier.fork_join;
  std::erase_if(later.ended_gates, [&](const LockUse& gate) {
    return std::ranges::none_of(earlier.ended_gates, [&](const LockUse& other) {
      return other.id == gate.id && other.shared == gate.shared;
    });
  });
}

void AbsorbOlder(base::Vector<Occurrence>& occurrences, const Chronicle& exact) {
  if (occurrences.size() <= kOccurrencesPerSlot + 1) return;
  std::ranges::sort(occurrences, {}, &Occurrence::epoch);
  size_t kept = 0;
  for (size_t i = 0; i < occurrences.size(); ++i) {
    const size_t later = i + 1 + kOccurrencesPerSlot;
    if (later < occurrences.size() &&
        SlotOf(occurrences[later].epoch) == SlotOf(occurrences[i].epoch)) {
      AbsorbEarlier(occurrences[i + 1], occurrences[i], exact);
    } else {
      std::swap(occurrences[kept++], occurrences[i]);
    }
  }
  occurrences.resize(kept);
}

}  // namespace

void Aggregate(base::HashMap<uint64_t, Dependency>& dependencies) {
  const Chronicle exact(dependencies, [](const Occurrence& each) { return !each.is_aggregate; });
  const Chronicle fresh(dependencies, [](const Occurrence& each) { return !each.searched; });
  for (auto& [key, dependency] : dependencies) {
    for (Occurrence& occurrence : dependency.occurrences) {
      if (occurrence.is_aggregate) fresh.Introduce(occurrence);
    }
    AbsorbOlder(dependency.occurrences, exact);
  }
}

bool OnlyTookTurns(const Dependency& of_a, const Occurrence& a, const Dependency& of_b,
                   const Occurrence& b) {
  return (a.is_aggregate || b.is_aggregate) && a.searched && b.searched &&
         SlotOf(a.epoch) != SlotOf(b.epoch) && !HasMet(a, of_b) && !HasMet(b, of_a);
}

}  // namespace racegate::engine
