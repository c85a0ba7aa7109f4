// Which locks were taken while which were held, and the cycles among them.
//
// A dependency is one wanted lock with all the locks then held. A cycle of dependencies can
// deadlock if each waits for a lock that the next holds, and they can all stand at once: they hold
// no lock in conflicting modes, and are in parallel windows, or on different threads and unordered
// by fork-join edges.
//
// Cycles are sought in batches, whenever the graph has changed by a fixed share of its size. That
// is at once in a small graph, and costs constant time for each dependency in a large acyclic one.
// The caller provides the locking.
//
// A long run keeps a thread's latest occurrences of a dependency, and one that sums up the rest:
// see aggregates.h. A cycle that closes only through such an aggregate is in doubt.
//
// Where one statement nests many pairs of locks, each pair takes a bit: see lock_pairs.h.

#ifndef RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_LOCK_GRAPH_H_
#define RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_LOCK_GRAPH_H_

#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"  // IWYU pragma: export
#include "analyzer/engine/lock_order/lock_pairs.h"

namespace racegate::engine {

class LockGraph {
 public:
  static constexpr uint64_t kDefaultBudget = 1'000'000'000;

  explicit LockGraph(uint64_t budget = kDefaultBudget) : budget_(budget) {
    memory_.steps_left = budget;
  }

  void Add(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
           const Occurrence& occurrence);
  // As Add, for nestings that differ from this one only in the last lock held and the lock wanted.
  // The wanted locks must not be presumed.
  FamilyId OpenFamily(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
                      const Occurrence& occurrence);
  void AddToFamily(FamilyId family, const LockUse& held, const LockUse& wanted);
  void CloseFamily(FamilyId family) { pairs_.Close(family); }

  // The lock takes part in no cycle that closes later.
  void End(LockId lock);

  bool BatchIsDue() const {
    const uint64_t change = changes_ * kShare + new_pairs_;
    return change > 0 && change >= weight_ + pairs_.Size() - new_pairs_;
  }
  // Returns the cycles that are new. One is left out if its stacks are those of an earlier one.
  base::Vector<LockCycle> Search();
  // Whether a cycle may have been missed.
  bool OverBudget() const { return memory_.steps_left == 0; }
  // The waits that close a cycle which is in doubt, and that are in no cycle which can deadlock.
  base::Vector<LockUse> Doubts() const;

  size_t Size() const { return dependencies_.size(); }
  size_t PairCount() const { return pairs_.Size(); }

 private:
  static constexpr uint64_t kShare = 8;
  // Every occurrence is kept until the graph passes either of these.
  static constexpr uint64_t kMostExactRepeats = 4096;
  static constexpr uint64_t kMostExactSteps = 10'000'000;

  void Add(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
           const Occurrence& occurrence, uint64_t born);
  void DropEndedLocks();
  void Prune();

  base::HashMap<uint64_t, Dependency> dependencies_;
  LockPairs pairs_;
  SearchMemory memory_;
  uint64_t budget_;
  uint64_t age_ = 0;
  bool aggregates_ = false;
  // Both in held locks, the measure of a batch's cost.
  uint64_t weight_ = 0;
  uint64_t changes_ = 0;
  uint64_t new_pairs_ = 0;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_LOCK_GRAPH_H_
