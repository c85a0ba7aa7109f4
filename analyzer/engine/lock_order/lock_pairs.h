// The compact tier of the lock graph, for one statement that nests pairs out of many locks.
//
// A family is the nestings that differ only in which two locks are innermost: they have the same
// stacks, modes, outer locks and occurrence. Each member is one bit in an adjacency matrix, stored
// as sparse blocks. Nothing is lost: a pair becomes a full dependency once a cycle may need it.

#ifndef RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_LOCK_PAIRS_H_
#define RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_LOCK_PAIRS_H_

#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"

namespace racegate::engine {

enum class FamilyId : uint32_t {};

class LockPairs {
 public:
  // `member` is any one of them, with one occurrence. Its pairs outlast Close.
  FamilyId Open(Dependency member);
  void Close(FamilyId family) { Release(static_cast<uint32_t>(family)); }

  // kRecurring: the pair is in so many families that it was not added. Only a full dependency has
  // its occurrences summed up.
  enum class Added : uint8_t { kNew, kKnown, kRecurring };
  // `born` is as in a Dependency. It may be 0 if no lock has ended since the last Extract.
  Added Add(FamilyId family, const LockUse& held, const LockUse& wanted, uint64_t born);

  Dependency Expand(FamilyId family, const LockUse& held, const LockUse& wanted) const;

  // Removes and returns the pairs that a search of `full` needs: those on a cycle of blocking
  // waits, a shortest cycle through each site that has had no verdict, and those that outlive one
  // of their held locks. Then it forgets the locks that have ended.
  base::Vector<Dependency> Extract(const base::HashMap<uint64_t, Dependency>& full,
                                   SearchMemory& memory);

  uint64_t Size() const { return size_; }

 private:
  class Selection;

  static constexpr uint32_t kBlockLocks = 64;
  static constexpr uint32_t kMostFamiliesPerPair = 16;

  struct Family {
    Dependency member;
    uint64_t references;  // Its blocks, and one while it is open.
  };
  // The wanted locks of one family, among the nodes from `first` on.
  struct Block {
    uint32_t first;
    uint32_t family;
    uint64_t wanted;
  };
  struct Node {
    LockUse lock;                // Its stack and mode are the family's to say.
    base::Vector<Block> blocks;  // Where it is the innermost lock held. Sorted by `first`.
  };
  struct Birth {
    uint64_t pair;  // A hash of its family and nodes.
    uint64_t born;
  };

  uint32_t NodeOf(const LockUse& lock);
  void Release(uint32_t family);

  base::Vector<Family> families_;
  base::Vector<uint32_t> free_families_;
  base::Vector<Node> nodes_;
  base::Vector<uint32_t> free_nodes_;
  base::HashMap<LockId, uint32_t> node_of_;
  base::Vector<Birth> births_;  // Since the last Extract, where `born` is not 0.
  uint64_t size_ = 0;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_LOCK_PAIRS_H_
