#include "analyzer/engine/lock_order/lock_pairs.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "analyzer/engine/lock_order/components.h"

namespace racegate::engine {

namespace {

template <typename Visitor>
void ForEachBit(uint64_t bits, uint32_t first, const Visitor& visit) {
  for (; bits != 0; bits &= bits - 1) visit(first + std::countr_zero(bits));
}

template <typename T>
uint32_t TakeIndex(base::Vector<T>& all, base::Vector<uint32_t>& free) {
  if (free.empty()) {
    all.emplace_back();
    return all.size() - 1;
  }
  const uint32_t index = free.back();
  free.pop_back();
  return index;
}

void SetLock(LockUse& use, const LockUse& lock) {
  use.id = lock.id;
  use.annotated = lock.annotated;
  use.name = lock.name;
  use.address = lock.address;
}

uint64_t PairKey(uint32_t family, uint32_t held, uint32_t wanted) {
  return base::Mix(base::Mix(0, family), uint64_t{held} << 32 | wanted);
}

}  // namespace

// Both tiers as one graph of locks, to tell which pairs the search for cycles needs.
class LockPairs::Selection {
 public:
  Selection(const LockPairs& pairs, const base::HashMap<uint64_t, Dependency>& full,
            SearchMemory& memory)
      : pairs_(pairs), memory_(memory), count_(pairs.nodes_.size()) {
    for (const Family& family : pairs.families_) {
      base::Vector<uint32_t>& outer = outer_.emplace_back();
      for (size_t i = 0; i + 1 < family.member.held.size(); ++i)
        outer.push_back(Number(family.member.held[i]));
    }
    for (const auto& [key, dependency] : full) {
      const bool is_new = !std::ranges::all_of(dependency.occurrences, &Occurrence::searched);
      for (const LockUse& held : dependency.held) {
        links_.push_back({Number(held), Number(dependency.wanted), dependency.can_block, is_new,
                          SiteKey(held, dependency.wanted)});
      }
    }
    on_shortest_cycle_.resize(count_);
    Connect(/*only_blocking=*/false);
    component_ = Components(successors_);
    cyclic_ = HasCycle(component_);
    if (!cyclic_) return;
    MarkShortestCycles();
    Connect(/*only_blocking=*/true);
    blocking_component_ = Components(successors_);
  }

  // The part of the block's `wanted`.
  uint64_t Needed(uint32_t held, const Block& block) const {
    if (!cyclic_) return 0;
    const bool can_block = pairs_.families_[block.family].member.can_block;
    uint64_t needed = 0;
    ForEachHeld(held, block, [&](uint32_t from, size_t) {
      if (!can_block && !on_shortest_cycle_[from]) return;
      ForEachBit(block.wanted, block.first, [&](uint32_t to) {
        if ((can_block && blocking_component_[from] == blocking_component_[to]) ||
            (on_shortest_cycle_[from] && on_shortest_cycle_[to])) {
          needed |= uint64_t{1} << to % kBlockLocks;
        }
      });
    });
    return needed;
  }

 private:
  struct Link {
    uint32_t from;
    uint32_t to;
    bool can_block;
    bool is_new;
    uint64_t site;
  };

  uint32_t Number(const LockUse& lock) {
    if (const auto node = pairs_.node_of_.find(lock.id); node != pairs_.node_of_.end())
      return node->second;
    const auto [entry, is_new] = other_numbers_.try_emplace(lock.id, count_);
    if (is_new) ++count_;
    return entry->second;
  }

  // Calls visit(number, index among the family's held locks).
  template <typename Visitor>
  void ForEachHeld(uint32_t held, const Block& block, const Visitor& visit) const {
    const base::Vector<uint32_t>& outer = outer_[block.family];
    for (size_t i = 0; i < outer.size(); ++i) visit(outer[i], i);
    visit(held, outer.size());
  }

  void Connect(bool only_blocking) {
    successors_.assign(count_, {});
    for (const Link& link : links_) {
      if (link.can_block || !only_blocking) successors_[link.from].push_back(link.to);
    }
    base::Vector<uint32_t> row;
    for (uint32_t held = 0; held < pairs_.nodes_.size(); ++held) {
      row.clear();
      Block seen{};
      for (const Block& block : pairs_.nodes_[held].blocks) {
        if (only_blocking && !pairs_.families_[block.family].member.can_block) continue;
        if (block.first != seen.first) seen = {block.first, 0, 0};
        ForEachBit(block.wanted & ~seen.wanted, block.first,
                   [&](uint32_t to) { row.push_back(to); });
        seen.wanted |= block.wanted;
        for (const uint32_t from : outer_[block.family]) {
          ForEachBit(block.wanted, block.first,
                     [&](uint32_t to) { successors_[from].push_back(to); });
        }
      }
      successors_[held].insert(successors_[held].end(), row.begin(), row.end());
    }
  }

  static bool HasCycle(base::Vector<uint32_t> component) {
    std::ranges::sort(component);
    return std::ranges::adjacent_find(component) != component.end();
  }

  bool AwaitsVerdict(uint64_t site) const {
    return !marked_sites_.contains(site) && !memory_.excused_sites.contains(site) &&
           !memory_.deadlocking_sites.contains(site);
  }

  void MarkShortestCycles() {
    for (const Link& link : links_) {
      if (link.is_new && component_[link.from] == component_[link.to] && AwaitsVerdict(link.site))
        MarkShortestCycle(link.site, link.from, link.to);
    }
    for (uint32_t held = 0; held < pairs_.nodes_.size(); ++held) {
      for (const Block& block : pairs_.nodes_[held].blocks) {
        const Dependency& member = pairs_.families_[block.family].member;
        ForEachHeld(held, block, [&](uint32_t from, size_t index) {
          const uint64_t site = SiteKey(member.held[index], member.wanted);
          if (!AwaitsVerdict(site)) return;
          ForEachBit(block.wanted, block.first, [&](uint32_t to) {
            if (component_[from] == component_[to] && AwaitsVerdict(site))
              MarkShortestCycle(site, from, to);
          });
        });
      }
    }
  }

  // A breadth-first search for the way back from `to`, which must exist.
  void MarkShortestCycle(uint64_t site, uint32_t from, uint32_t to) {
    constexpr uint32_t kUnreached = std::numeric_limits<uint32_t>::max();
    marked_sites_.insert(site);
    parent_.resize(count_, kUnreached);
    base::Vector<uint32_t> reached{to};
    parent_[to] = to;
    for (size_t i = 0; parent_[from] == kUnreached && memory_.steps_left > 0; ++i) {
      const base::Vector<uint32_t>& successors = successors_[reached[i]];
      memory_.steps_left -= std::min<uint64_t>(memory_.steps_left, successors.size());
      for (const uint32_t next : successors) {
        if (parent_[next] != kUnreached) continue;
        parent_[next] = reached[i];
        reached.push_back(next);
      }
    }
    if (parent_[from] != kUnreached) {
      for (uint32_t lock = from; lock != to; lock = parent_[lock]) on_shortest_cycle_[lock] = true;
      on_shortest_cycle_[to] = true;
    }
    for (const uint32_t lock : reached) parent_[lock] = kUnreached;
  }

  const LockPairs& pairs_;
  SearchMemory& memory_;
  uint32_t count_;  // A node's number is its index. Other locks follow.
  base::HashMap<LockId, uint32_t> other_numbers_;
  base::Vector<base::Vector<uint32_t>> outer_;  // By family.
  base::Vector<Link> links_;                    // Of the full dependencies.
  base::Vector<base::Vector<uint32_t>> successors_;
  base::Vector<uint32_t> component_;
  base::Vector<uint32_t> blocking_component_;
  base::Vector<uint32_t> parent_;
  base::Vector<bool> on_shortest_cycle_;
  base::HashSet<uint64_t> marked_sites_;
  bool cyclic_ = false;
};

FamilyId LockPairs::Open(Dependency member) {
  const uint32_t index = TakeIndex(families_, free_families_);
  families_[index] = {std::move(member), 1};
  return FamilyId{index};
}

void LockPairs::Release(uint32_t family) {
  if (--families_[family].references != 0) return;
  families_[family] = {};
  free_families_.push_back(family);
}

uint32_t LockPairs::NodeOf(const LockUse& lock) {
  const auto [entry, is_new] = node_of_.try_emplace(lock.id);
  if (is_new) entry->second = TakeIndex(nodes_, free_nodes_);
  // Written only on a change, so that threads share the cache line.
  if (LockUse& known = nodes_[entry->second].lock; is_new || known.name != lock.name) known = lock;
  return entry->second;
}

LockPairs::Added LockPairs::Add(FamilyId family_id, const LockUse& held, const LockUse& wanted,
                                uint64_t born) {
  const auto family = static_cast<uint32_t>(family_id);
  const uint32_t from = NodeOf(held);
  const uint32_t to = NodeOf(wanted);
  const uint32_t first = to - to % kBlockLocks;
  const uint64_t bit = uint64_t{1} << to % kBlockLocks;
  base::Vector<Block>& blocks = nodes_[from].blocks;
  Block* own = nullptr;
  uint32_t families = 0;
  auto at = std::ranges::lower_bound(blocks, first, {}, &Block::first);
  for (; at != blocks.end() && at->first == first; ++at) {
    if (at->family == family) own = &*at;
    families += (at->wanted & bit) != 0 ? 1 : 0;
  }
  if (own != nullptr && (own->wanted & bit) != 0) return Added::kKnown;
  if (families >= kMostFamiliesPerPair) return Added::kRecurring;
  if (own != nullptr) {
    own->wanted |= bit;
  } else {
    blocks.insert(at, {first, family, bit});
    ++families_[family].references;
  }
  if (born != 0) births_.push_back({PairKey(family, from, to), born});
  ++size_;
  return Added::kNew;
}

Dependency LockPairs::Expand(FamilyId family, const LockUse& held, const LockUse& wanted) const {
  Dependency dependency = families_[static_cast<uint32_t>(family)].member;
  SetLock(dependency.held.back(), held);
  SetLock(dependency.wanted, wanted);
  return dependency;
}

base::Vector<Dependency> LockPairs::Extract(const base::HashMap<uint64_t, Dependency>& full,
                                            SearchMemory& memory) {
  if (node_of_.empty()) return {};
  const Selection selection(*this, full, memory);
  base::Vector<uint64_t> ended(nodes_.size() / kBlockLocks + 1);
  for (const auto& [lock, age] : memory.ended_locks) {
    const auto node = node_of_.find(lock);
    if (node == node_of_.end()) continue;
    ended[node->second / kBlockLocks] |= uint64_t{1} << node->second % kBlockLocks;
    free_nodes_.push_back(node->second);
    node_of_.erase(node);
  }
  base::Vector<Dependency> extracted;
  base::HashMap<uint64_t, size_t> index_of_pair;
  for (uint32_t from = 0; from < nodes_.size(); ++from) {
    const bool held_ended = (ended[from / kBlockLocks] >> from % kBlockLocks & 1) != 0;
    base::Vector<Block>& blocks = nodes_[from].blocks;
    for (Block& block : blocks) {
      const base::Vector<LockUse>& held = families_[block.family].member.held;
      const size_t held_ends =
          size_t{held_ended} + std::count_if(held.begin(), held.end() - 1, [&](const LockUse& use) {
            return memory.ended_locks.contains(use.id);
          });
      const uint64_t alive = block.wanted & ~ended[block.first / kBlockLocks];
      // What is left of such a nesting has ended gates, which a family cannot keep.
      const bool shortened = held_ends != 0 && held_ends != held.size();
      const uint64_t needed = selection.Needed(from, block) | (shortened ? alive : 0);
      ForEachBit(needed, block.first, [&](uint32_t to) {
        if (!births_.empty()) index_of_pair[PairKey(block.family, from, to)] = extracted.size();
        extracted.push_back(Expand(FamilyId{block.family}, nodes_[from].lock, nodes_[to].lock));
      });
      const uint64_t kept = held_ends != 0 ? 0 : alive & ~needed;
      size_ -= std::popcount(block.wanted & ~kept);
      block.wanted = kept;
      if (kept == 0) Release(block.family);
    }
    std::erase_if(blocks, [](const Block& block) { return block.wanted == 0; });
    if (blocks.empty()) blocks.shrink_to_fit();
  }
  for (const auto [pair, born] : std::exchange(births_, {})) {
    if (const auto index = index_of_pair.find(pair); index != index_of_pair.end())
      extracted[index->second].born = born;
  }
  return extracted;
}

}  // namespace racegate::engine
