#include "analyzer/engine/lock_order/lock_graph.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analyzer/engine/lock_order/aggregates.h"
#include "analyzer/engine/lock_order/cycle_search.h"

namespace racegate::engine {

namespace {

uint64_t DependencyKey(std::span<const LockUse> held, const LockUse& wanted, bool can_block) {
  uint64_t key = MixLockUse(uint64_t{can_block} << 63, wanted);
  for (const LockUse& use : held) key = MixLockUse(key, use);
  return key;
}

}  // namespace

void LockGraph::Add(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
                    const Occurrence& occurrence) {
  Add(held, wanted, can_block, occurrence, ++age_);
}

void LockGraph::Add(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
                    const Occurrence& occurrence, uint64_t born) {
  const auto [entry, is_new] = dependencies_.try_emplace(DependencyKey(held, wanted, can_block));
  Dependency& dependency = entry->second;
  if (is_new) {
    dependency.held.assign(held.begin(), held.end());
    dependency.wanted = wanted;
    dependency.can_block = can_block;
    weight_ += held.size();
    changes_ += held.size();
  } else if (dependency.cyclic || dependency.occurrences.size() >= kOccurrencesPerSlot) {
    // Only a batch sums up occurrences, so that none goes unsearched.
    ++changes_;
  }
  dependency.born = is_new ? born : std::min(dependency.born, born);
  dependency.occurrences.push_back(occurrence);
  ++weight_;
}

FamilyId LockGraph::OpenFamily(std::span<const LockUse> held, const LockUse& wanted, bool can_block,
                               const Occurrence& occurrence) {
  return pairs_.Open({{held.begin(), held.end()}, wanted, can_block, {occurrence}});
}

void LockGraph::AddToFamily(FamilyId family, const LockUse& held, const LockUse& wanted) {
  // An age is only ever compared with the ends of this batch.
  const uint64_t born = memory_.ended_locks.empty() ? 0 : ++age_;
  const LockPairs::Added added = pairs_.Add(family, held, wanted, born);
  if (added == LockPairs::Added::kNew) ++new_pairs_;
  if (added != LockPairs::Added::kRecurring) return;
  const Dependency pair = pairs_.Expand(family, held, wanted);
  Add(pair.held, pair.wanted, pair.can_block, pair.occurrences.front());
}

void LockGraph::End(LockId lock) {
  memory_.ended_locks.try_emplace(lock, age_);
  ++changes_;
}

base::Vector<LockCycle> LockGraph::Search() {
  if (changes_ == 0 && new_pairs_ == 0) return {};
  for (const Dependency& pair : pairs_.Extract(dependencies_, memory_))
    Add(pair.held, pair.wanted, pair.can_block, pair.occurrences.front(), pair.born);
  changes_ = new_pairs_ = 0;
  base::Vector<Dependency*> all;
  all.reserve(dependencies_.size());
  for (auto& [key, dependency] : dependencies_) all.push_back(&dependency);
  std::ranges::sort(all, {}, &Dependency::born);
  base::Vector<LockCycle> cycles = SearchCycles(all, memory_);
  Prune();
  return cycles;
}

base::Vector<LockUse> LockGraph::Doubts() const {
  base::Vector<LockUse> waits;
  for (const auto& [site, wanted] : memory_.doubted_sites) {
    if (!memory_.deadlocking_sites.contains(site)) waits.push_back(wanted);
  }
  return waits;
}

void LockGraph::DropEndedLocks() {
  const auto ended = [&](const LockUse& use) { return memory_.ended_locks.contains(use.id); };
  base::Vector<Dependency> shortened;
  for (auto entry = dependencies_.begin(); entry != dependencies_.end();) {
    Dependency& dependency = entry->second;
    if (!ended(dependency.wanted) && std::ranges::none_of(dependency.held, ended)) {
      ++entry;
      continue;
    }
    if (!ended(dependency.wanted) && !std::ranges::all_of(dependency.held, ended)) {
      for (Occurrence& occurrence : dependency.occurrences) {
        std::ranges::copy_if(dependency.held, std::back_inserter(occurrence.ended_gates), ended);
      }
      std::erase_if(dependency.held, ended);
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
}

void LockGraph::Prune() {
  DropEndedLocks();
  aggregates_ |= budget_ - memory_.steps_left > kMostExactSteps;
  if (aggregates_) Aggregate(dependencies_);
  weight_ = 0;
  uint64_t repeats = 0;
  for (auto& [key, dependency] : dependencies_) {
    for (Occurrence& occurrence : dependency.occurrences) occurrence.searched = true;
    weight_ += dependency.held.size() + dependency.occurrences.size();
    repeats += dependency.occurrences.size() - 1;
  }
  aggregates_ |= repeats > kMostExactRepeats;
}

}  // namespace racegate::engine
