// The elements of the lock graph: uses of locks, their nestings, and cycles. See lock_graph.h.

#ifndef RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_DEPENDENCY_H_
#define RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_DEPENDENCY_H_

#include <cstdint>
#include <memory>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"

namespace racegate::engine {

// Never reused, even for another lock at the same address.
enum class LockId : uint64_t {};

struct LockUse {
  LockId id;
  bool shared;
  // Not known to be a lock, so a cycle through it must not stand in for another.
  bool presumed;
  // No other thread can know of the lock yet, so none holds it or waits for it.
  bool unpublished = false;
  // The rest is the caller's, and comes back in cycles.
  bool annotated;
  uint32_t stack;
  uint32_t name;
  uintptr_t address;
};

// Where in a launch tree something happened. All zero outside windows.
struct WindowPlace {
  uint32_t tree = 0;
  uint32_t outermost_window = 0;
  uint32_t launch = 0;
  uint32_t window = 0;

  // For an aggregate, which has the latest place of those that it stands for.
  uint32_t oldest_tree = 0;         // Trees are numbered in order.
  bool in_several_windows = false;  // Of the latest tree.

  bool IsParallelTo(const WindowPlace& other) const {
    if (tree != other.tree) return WasIn(other.tree) || other.WasIn(tree);
    return tree != 0 && (in_several_windows || other.in_several_windows ||
                         outermost_window != other.outermost_window ||
                         (launch == other.launch && window != other.window));
  }
  // Whether it may stand for some window of an older tree.
  bool WasIn(uint32_t older) const {
    return oldest_tree != 0 && oldest_tree <= older && older < tree;
  }
};

struct Occurrence {
  Epoch epoch;
  std::shared_ptr<const VectorClock> fork_join;
  uint32_t test = 0;  // The caller's.
  WindowPlace place = {};
  bool searched = false;
  // It has the latest epoch of those that it stands for, the earliest clock, all their windows, and
  // the gates common to all. So it can coincide with whatever one of them could.
  bool is_aggregate = false;
  bool met_too_many = false;  // For `met` to list.
  // For an aggregate, sorted: the waits of other threads that were concurrent with one of those.
  base::Vector<uint64_t> met = {};
  // Locks that were held too, and have ended. They are in no later cycle, but kept threads apart.
  base::Vector<LockUse> ended_gates = {};
};

struct Dependency {
  base::Vector<LockUse> held;
  LockUse wanted;
  bool can_block;
  base::Vector<Occurrence> occurrences;
  uint64_t born = 0;    // The graph's age when it was first seen.
  bool cyclic = false;  // As of the last batch.
};

// Why a cycle cannot deadlock.
enum class Excuse : uint8_t { kNone, kOneThread, kCannotBlock, kGateLock, kOrdered };

struct LockCycle {
  struct Edge {
    base::Vector<LockUse> all_held;
    LockUse held;  // The one that the previous edge wants.
    LockUse wanted;
    Epoch epoch;
    uint32_t test;
  };
  base::Vector<Edge> edges;
  Excuse excuse;
};

// What lasts from one batch to the next.
struct SearchMemory {
  uint64_t steps_left;
  base::HashSet<uint64_t> reported_cycles;    // By their edges' stacks.
  base::HashSet<uint64_t> deadlocking_sites;  // Dependencies, by their stacks.
  base::HashSet<uint64_t> excused_sites;
  base::HashMap<uint64_t, LockUse> doubted_sites;  // To the lock that is wanted there.
  base::HashMap<LockId, uint64_t> ended_locks;     // To the graph's age at their end.
};

// Folds in what tells one dependency from another: the lock, its mode and the stack.
inline uint64_t MixLockUse(uint64_t hash, const LockUse& use) {
  return base::Mix(
      base::Mix(hash, static_cast<uint64_t>(use.id)),
      uint64_t{use.stack} << 2 | uint64_t{use.unpublished} << 1 | uint64_t{use.shared});
}

// What tells one edge of a cycle from another in a report.
inline uint64_t SiteKey(const LockUse& held, const LockUse& wanted) {
  const uint64_t key = base::Mix(held.stack, uint64_t{wanted.stack} << 32);
  return wanted.presumed ? base::Mix(key, static_cast<uint64_t>(wanted.id)) : key;
}

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_DEPENDENCY_H_
