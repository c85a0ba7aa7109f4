#include "analyzer/engine/lock_graph.h"

#include <algorithm>
#include <utility>

#include "analyzer/engine/cycle_search.h"

namespace racegate::engine {

namespace {

// A thread's latest occurrence is the one most likely to be concurrent with what is yet to come,
// and the only one that a cycle of two can need.
constexpr uint32_t kOccurrencesPerSlot = 8;

void TrimOccurrences(base::Vector<Occurrence>& occurrences) {
  if (occurrences.size() <= kOccurrencesPerSlot) return;
  std::ranges::sort(occurrences, {}, &Occurrence::epoch);
  size_t kept = 0;
  for (size_t i = 0; i < occurrences.size(); ++i) {
    const size_t later = i + kOccurrencesPerSlot;
    if (later < occurrences.size() &&
        SlotOf(occurrences[later].epoch) == SlotOf(occurrences[i].epoch)) {
      continue;
    }
    std::swap(occurrences[kept++], occurrences[i]);
  }
  occurrences.resize(kept);
}

uint64_t DependencyKey(std::span<const LockUse> held, const LockUse& wanted, bool can_block) {
  uint64_t key = MixLockUse(uint64_t{can_block} << 63, wanted);
  for (const LockUse& use : held) key = MixLockUse(key, use);
  return key;
}

}  // namespace

void LockGraph::Add(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
                    const Occurrence& occurrence) {
  const auto [entry, is_new] = dependencies_.try_emplace(DependencyKey(held, wanted, can_block));
  Dependency& dependency = entry->second;
  if (is_new) {
    dependency.held.assign(held.begin(), held.end());
    dependency.wanted = wanted;
    dependency.can_block = can_block;
    dependency.born = ++age_;
    weight_ += held.size();
    changes_ += held.size();
  } else if (dependency.cyclic || dependency.occurrences.size() >= kOccurrencesPerSlot) {
    // Only a batch trims occurrences, so that none goes unsearched.
    ++changes_;
  }
  dependency.occurrences.push_back(occurrence);
  ++weight_;
}

void LockGraph::End(LockId lock) {
  memory_.ended_locks.try_emplace(lock, age_);
  ++changes_;
}

base::Vector<LockCycle> LockGraph::Search() {
  if (std::exchange(changes_, 0) == 0) return {};
  base::Vector<Dependency*> all;
  all.reserve(dependencies_.size());
  for (auto& [key, dependency] : dependencies_) all.push_back(&dependency);
  std::ranges::sort(all, {}, &Dependency::born);
  base::Vector<LockCycle> cycles = SearchCycles(all, memory_);
  Prune();
  return cycles;
}

void LockGraph::Prune() {
  const auto ended = [&](const LockUse& use) { return memory_.ended_locks.contains(use.id); };
  base::Vector<Dependency> shortened;
  for (auto entry = dependencies_.begin(); entry != dependencies_.end();) {
    Dependency& dependency = entry->second;
    for (Occurrence& occurrence : dependency.occurrences) occurrence.searched = true;
    if (!ended(dependency.wanted) && std::erase_if(dependency.held, ended) == 0) {
      ++entry;
      continue;
    }
    if (!ended(dependency.wanted) && !dependency.held.empty()) {
      shortened.push_back(std::move(dependency));
    }
    entry = dependencies_.erase(entry);
  }
  for (Dependency& dependency : shortened) {
    const uint64_t key = DependencyKey(dependency.held, dependency.wanted, dependency.can_block);
    if (const auto same = dependencies_.find(key); same != dependencies_.end()) {
      std::ranges::move(dependency.occurrences, std::back_inserter(same->second.occurrences));
    } else {
      dependencies_.emplace(key, std::move(dependency));
    }
  }
  memory_.ended_locks = {};
  weight_ = 0;
  for (auto& [key, dependency] : dependencies_) {
    TrimOccurrences(dependency.occurrences);
    weight_ += dependency.held.size() + dependency.occurrences.size();
  }
}

}  // namespace racegate::engine
