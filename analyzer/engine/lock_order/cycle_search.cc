#include "analyzer/engine/lock_order/cycle_search.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <queue>
#include <tuple>
#include <utility>

#include "analyzer/engine/lock_order/aggregates.h"
#include "analyzer/engine/lock_order/components.h"

namespace racegate::engine {

namespace {

constexpr uint32_t kUnreachable = std::numeric_limits<uint32_t>::max();

// Once a dependency is in a finding, further cycles through it are a courtesy: they get this many
// steps for each start, and this many in a batch.
constexpr uint64_t kCourtesyStepsPerStart = 20'000;
constexpr uint64_t kCourtesyStepsPerBatch = 2'000'000;

// With more new occurrences than this on cycles, it pays to look for fewer starts.
constexpr size_t kManyStarts = 256;

// A dependency, seen from one of the locks that it holds.
struct Link {
  bool MayDeadlock() const {
    return dependency->can_block && !dependency->wanted.unpublished && !held->unpublished;
  }

  const Dependency* dependency;
  const LockUse* held;
  uint32_t from;
  uint32_t to;
};

struct Step {
  const Link* link;
  const Occurrence* occurrence;
};

bool Excludes(const LockUse& a, const LockUse& b) { return !a.shared || !b.shared; }

bool ShareGate(std::span<const LockUse> a, std::span<const LockUse> b) {
  return std::ranges::any_of(a, [&](const LockUse& mine) {
    return std::ranges::any_of(
        b, [&](const LockUse& theirs) { return mine.id == theirs.id && Excludes(mine, theirs); });
  });
}

bool Concurrent(const Occurrence& a, const Occurrence& b) {
  if (SlotOf(a.epoch) == SlotOf(b.epoch)) return a.place.IsParallelTo(b.place);
  return !a.fork_join->Knows(b.epoch) && !b.fork_join->Knows(a.epoch);
}

bool CanCoincide(const Step& a, const Step& b) {
  return Concurrent(*a.occurrence, *b.occurrence) &&
         !ShareGate(a.occurrence->ended_gates, b.occurrence->ended_gates) &&
         !OnlyTookTurns(*a.link->dependency, *a.occurrence, *b.link->dependency, *b.occurrence);
}

uint64_t SiteKey(const Link& link) { return engine::SiteKey(*link.held, link.dependency->wanted); }

class CycleSearch {
 public:
  CycleSearch(std::span<Dependency* const> dependencies, SearchMemory& memory) : memory_(memory) {
    base::HashMap<LockId, uint32_t> numbers;
    base::Vector<base::Vector<uint32_t>> successors;
    const auto number = [&](const LockUse& use) {
      const auto [entry, is_new] = numbers.try_emplace(use.id, successors.size());
      if (is_new) successors.emplace_back();
      return entry->second;
    };
    for (const Dependency* dependency : dependencies) {
      const uint32_t to = number(dependency->wanted);
      for (const LockUse& held : dependency->held) {
        const uint32_t from = number(held);
        successors[from].push_back(to);
      }
    }
    const base::Vector<uint32_t> component = Components(successors);
    for (Dependency* dependency : dependencies) {
      const size_t before = links_.size();
      const uint32_t to = number(dependency->wanted);
      for (const LockUse& held : dependency->held) {
        const uint32_t from = number(held);
        if (component[from] == component[to]) links_.push_back({dependency, &held, from, to});
      }
      dependency->cyclic = links_.size() > before;
    }
    if (links_.empty()) return;
    leaving_.resize(successors.size());
    entering_.resize(successors.size());
    distance_.assign(successors.size(), kUnreachable);
    on_path_.resize(successors.size());
    for (const Link& link : links_) {
      leaving_[link.from].push_back(&link);
      entering_[link.to].push_back(&link);
    }
  }

  base::Vector<LockCycle> Run() {
    const bool may_deadlock = !RuleOutFromBackLinks();
    for (const Link& link : links_) {
      bool is_new = false;
      for (const Occurrence& occurrence : link.dependency->occurrences) {
        if (occurrence.searched) continue;
        is_new = true;
        if (may_deadlock && link.MayDeadlock()) SearchFrom({&link, &occurrence});
      }
      if (is_new && !IsDeadlocking(link) && memory_.excused_sites.insert(SiteKey(link)).second) {
        NoteShortestCycle(link);
      }
    }
    return std::move(cycles_);
  }

 private:
  bool IsDeadlocking(const Link& link) const {
    return memory_.deadlocking_sites.contains(SiteKey(link));
  }

  // Ranks the locks so that few blocking links lead backwards: each time, it takes the lock with
  // the fewest such links from those that are left.
  base::Vector<uint32_t> RankLocks() const {
    using Candidate = std::tuple<size_t, size_t, uint32_t>;
    std::priority_queue<Candidate, base::Vector<Candidate>, std::greater<>> candidates;
    base::Vector<size_t> entering(leaving_.size());
    for (const Link& link : links_) entering[link.to] += link.MayDeadlock() ? 1 : 0;
    const auto offer = [&](uint32_t lock) {
      candidates.emplace(entering[lock], ~leaving_[lock].size(), lock);
    };
    for (uint32_t lock = 0; lock < leaving_.size(); ++lock) offer(lock);
    base::Vector<uint32_t> rank(leaving_.size(), kUnreachable);
    for (uint32_t next = 0; next < rank.size();) {
      const uint32_t lock = std::get<2>(candidates.top());
      candidates.pop();
      if (rank[lock] != kUnreachable) continue;
      rank[lock] = next++;
      for (const Link* link : leaving_[lock]) {
        if (!link->MayDeadlock() || rank[link->to] != kUnreachable) continue;
        --entering[link->to];
        offer(link->to);
      }
    }
    return rank;
  }

  // One inversion puts all of a large, ordered graph on cycles. But every cycle has a link that
  // leads backwards, so a search from those alone may show that none can deadlock. If one can, its
  // sites are then known, and the searches from them are a courtesy.
  bool RuleOutFromBackLinks() {
    size_t starts = 0;
    for (const Link& link : links_) {
      if (link.MayDeadlock() && !IsDeadlocking(link))
        starts += std::ranges::count(link.dependency->occurrences, false, &Occurrence::searched);
    }
    if (starts <= kManyStarts) return false;
    const base::Vector<uint32_t> rank = RankLocks();
    base::Vector<Step> back;
    for (const Link& link : links_) {
      if (!link.MayDeadlock() || rank[link.from] < rank[link.to]) continue;
      for (const Occurrence& each : link.dependency->occurrences) back.push_back({&link, &each});
    }
    if (back.size() >= starts) return false;
    bool ruled_out = true;
    for (const Step& start : back) {
      SearchFrom(start);
      ruled_out &= !courtesy_;  // Such a search may have been cut short.
    }
    return ruled_out && !closed_a_cycle_;
  }

  // Returns false if the search from this start must stop.
  bool Spend(uint64_t steps) {
    if (courtesy_) {
      start_steps_ += steps;
      batch_steps_ += steps;
      return start_steps_ < kCourtesyStepsPerStart && batch_steps_ < kCourtesyStepsPerBatch;
    }
    memory_.steps_left -= std::min(memory_.steps_left, steps);
    return memory_.steps_left > 0;
  }

  // Measures how many usable links each lock is from `goal`, until the budget ends.
  template <typename Usable>
  void MeasureDistances(uint32_t goal, const Usable& usable) {
    for (const uint32_t lock : measured_) distance_[lock] = kUnreachable;
    measured_.assign(1, goal);
    distance_[goal] = 0;
    for (size_t i = 0; i < measured_.size(); ++i) {
      const uint32_t lock = measured_[i];
      if (!Spend(entering_[lock].size())) return;
      for (const Link* link : entering_[lock]) {
        if (distance_[link->from] != kUnreachable || !usable(*link)) continue;
        distance_[link->from] = distance_[lock] + 1;
        measured_.push_back(link->from);
      }
    }
  }

  void SearchFrom(const Step& start) {
    courtesy_ = IsDeadlocking(*start.link);
    start_steps_ = 0;
    MeasureDistances(start.link->from, [&](const Link& link) {
      return link.MayDeadlock() &&
             std::ranges::any_of(
                 link.dependency->occurrences,
                 [&](const Occurrence& other) { return Concurrent(*start.occurrence, other); }) &&
             !ShareGate(start.link->dependency->held, link.dependency->held);
    });
    // Short cycles first: they are the ones to read.
    for (uint32_t limit = distance_[start.link->to]; limit != kUnreachable;) {
      limit = SearchWithin(start, limit);
    }
  }

  // Finds the cycles with up to `limit` links after the start. Returns the next limit to try.
  uint32_t SearchWithin(const Step& start, uint32_t limit) {
    struct Choice {
      size_t link = 0;
      size_t occurrence = 0;
    };
    uint32_t next_limit = kUnreachable;
    base::Vector<Choice> choices(1);
    Push(start);
    while (!path_.empty()) {
      const base::Vector<const Link*>& links = leaving_[path_.back().link->to];
      Choice& choice = choices.back();
      if (!Spend(1)) next_limit = kUnreachable;
      if (choice.link == links.size() || !Spend(0)) {
        Pop();
        choices.pop_back();
        continue;
      }
      const Link& link = *links[choice.link];
      if (choice.occurrence == link.dependency->occurrences.size() ||
          (choice.occurrence == 0 && !CanFollow(link))) {
        choice = {.link = choice.link + 1};
        continue;
      }
      const Step step{&link, &link.dependency->occurrences[choice.occurrence++]};
      if (!std::ranges::all_of(path_,
                               [&](const Step& other) { return CanCoincide(step, other); })) {
        continue;
      }
      if (const uint32_t length = path_.size() + distance_[link.to]; length > limit) {
        next_limit = std::min(next_limit, length);
        continue;
      }
      Push(step);
      if (link.to != start.link->from) {
        choices.emplace_back();
        continue;
      }
      if (Excludes(link.dependency->wanted, *start.link->held)) Found();
      Pop();
    }
    return next_limit;
  }

  bool CanFollow(const Link& link) const {
    return link.MayDeadlock() && distance_[link.to] != kUnreachable && !on_path_[link.to] &&
           Excludes(path_.back().link->dependency->wanted, *link.held) &&
           std::ranges::none_of(path_, [&](const Step& step) {
             return ShareGate(step.link->dependency->held, link.dependency->held);
           });
  }

  void Push(const Step& step) {
    path_.push_back(step);
    on_path_[step.link->to] = true;
  }

  void Pop() {
    on_path_[path_.back().link->to] = false;
    path_.pop_back();
  }

  bool AllLocksLivedTogether() const {
    uint64_t closed = 0;
    for (const Step& step : path_) closed = std::max(closed, step.link->dependency->born);
    return std::ranges::all_of(path_, [&](const Step& step) {
      const auto ended = memory_.ended_locks.find(step.link->held->id);
      return ended == memory_.ended_locks.end() || ended->second >= closed;
    });
  }

  void Found() {
    if (!AllLocksLivedTogether()) return;
    // An earlier batch has checked it, from more exact occurrences.
    if (std::ranges::all_of(path_, [](const Step& step) { return step.occurrence->searched; }))
      return;
    closed_a_cycle_ = true;
    if (std::ranges::any_of(path_,
                            [](const Step& step) { return step.occurrence->is_aggregate; })) {
      const Link& start = *std::ranges::find(path_, false, [](const Step& step) {
                             return step.occurrence->searched;
                           })->link;
      memory_.doubted_sites.try_emplace(SiteKey(start), start.dependency->wanted);
      return;
    }
    courtesy_ = true;
    for (const Step& step : path_) memory_.deadlocking_sites.insert(SiteKey(*step.link));
    Emit(Excuse::kNone);
  }

  void NoteShortestCycle(const Link& start) {
    courtesy_ = false;
    MeasureDistances(start.from, [](const Link&) { return true; });
    if (distance_[start.to] == kUnreachable) return;
    for (const Link* link = &start;;) {
      path_.push_back({link, &link->dependency->occurrences.back()});
      if (link->to == start.from) break;
      const uint32_t nearer = distance_[link->to] - 1;
      link = *std::ranges::find_if(leaving_[link->to],
                                   [&](const Link* next) { return distance_[next->to] == nearer; });
    }
    if (AllLocksLivedTogether()) Emit(ExcuseOfPath());
    path_.clear();
  }

  Excuse ExcuseOfPath() const {
    Excuse excuse = Excuse::kOrdered;
    bool is_concurrent = true;
    for (size_t i = 0; i < path_.size(); ++i) {
      const Dependency& dependency = *path_[i].link->dependency;
      const LockUse& next_held = *path_[(i + 1) % path_.size()].link->held;
      if (!dependency.can_block || !Excludes(dependency.wanted, next_held)) {
        return Excuse::kCannotBlock;
      }
      for (size_t j = 0; j < i; ++j) {
        is_concurrent &= Concurrent(*path_[i].occurrence, *path_[j].occurrence);
        if (ShareGate(dependency.held, path_[j].link->dependency->held) ||
            ShareGate(path_[i].occurrence->ended_gates, path_[j].occurrence->ended_gates)) {
          excuse = Excuse::kGateLock;
        } else if (excuse == Excuse::kOrdered &&
                   SlotOf(path_[i].occurrence->epoch) == SlotOf(path_[j].occurrence->epoch)) {
          excuse = Excuse::kOneThread;
        }
      }
    }
    const bool is_unpublished =
        std::ranges::any_of(path_, [](const Step& step) { return !step.link->MayDeadlock(); });
    return excuse == Excuse::kOrdered && is_concurrent && is_unpublished ? Excuse::kCannotBlock
                                                                         : excuse;
  }

  void Emit(Excuse excuse) {
    base::Vector<uint64_t> sites;
    for (const Step& step : path_) sites.push_back(SiteKey(*step.link));
    std::ranges::sort(sites);
    sites.erase(std::ranges::unique(sites).begin(), sites.end());
    uint64_t key = excuse == Excuse::kNone ? 0 : 1;
    for (const uint64_t site : sites) key = base::Mix(key, site);
    if (!memory_.reported_cycles.insert(key).second) return;
    LockCycle& cycle = cycles_.emplace_back();
    cycle.excuse = excuse;
    for (const auto& [link, occurrence] : path_) {
      base::Vector<LockUse> all_held = occurrence->ended_gates;
      std::ranges::copy(link->dependency->held, std::back_inserter(all_held));
      cycle.edges.push_back({std::move(all_held), *link->held, link->dependency->wanted,
                             occurrence->epoch, occurrence->test});
    }
  }

  SearchMemory& memory_;
  base::Vector<Link> links_;  // Only those that lie on some cycle.
  base::Vector<base::Vector<const Link*>> leaving_;
  base::Vector<base::Vector<const Link*>> entering_;
  base::Vector<uint32_t> distance_;
  base::Vector<uint32_t> measured_;
  base::Vector<Step> path_;
  base::Vector<bool> on_path_;
  bool courtesy_ = false;
  bool closed_a_cycle_ = false;
  uint64_t start_steps_ = 0;
  uint64_t batch_steps_ = 0;
  base::Vector<LockCycle> cycles_;
};

}  // namespace

base::Vector<LockCycle> SearchCycles(std::span<Dependency* const> dependencies,
                                     SearchMemory& memory) {
  return CycleSearch(dependencies, memory).Run();
}

}  // namespace racegate::engine
