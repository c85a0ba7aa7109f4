// The lock graph against a model that tries every sequence of nestings.

#include "analyzer/engine/lock_order/lock_graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "analyzer/engine/clocks/timeline.h"

namespace racegate::engine {
namespace {

LockUse Use(uint64_t lock, uint32_t stack = 0, bool shared = false) {
  return {LockId{lock}, shared, false, false, false, stack, 0, 0};
}

struct Nesting {
  std::vector<LockUse> held;
  LockUse wanted;
  bool can_block;
  uint32_t thread;
  std::set<size_t> after;  // The nestings that fork-join edges put before it.
};

// Its edges, each by the stacks of the lock held and the lock wanted.
using Cycle = std::set<std::pair<uint32_t, uint32_t>>;

bool Clash(const LockUse& a, const LockUse& b) { return a.id == b.id && !(a.shared && b.shared); }

class Model {
 public:
  explicit Model(const std::vector<Nesting>& nestings) : nestings_(nestings) {
    for (size_t i = 0; i < nestings.size(); ++i) Extend(i);
  }

  std::set<Cycle> cycles;

 private:
  bool CanStandTogether(size_t i, size_t j) const {
    const Nesting& a = nestings_[i];
    const Nesting& b = nestings_[j];
    for (const LockUse& lock : a.held) {
      if (std::ranges::any_of(b.held, [&](const LockUse& other) { return Clash(lock, other); }))
        return false;
    }
    return a.thread != b.thread && !a.after.contains(j) && !b.after.contains(i) &&
           a.wanted.id != b.wanted.id;
  }

  const LockUse* Blocker(size_t waiter, size_t holder) const {
    for (const LockUse& lock : nestings_[holder].held) {
      if (Clash(nestings_[waiter].wanted, lock)) return &lock;
    }
    return nullptr;
  }

  void Extend(size_t next) {
    if (!nestings_[next].can_block || (!path_.empty() && Blocker(path_.back(), next) == nullptr) ||
        !std::ranges::all_of(path_, [&](size_t other) { return CanStandTogether(other, next); })) {
      return;
    }
    path_.push_back(next);
    if (Blocker(next, path_.front()) != nullptr) {
      Cycle cycle;
      for (size_t i = 0; i < path_.size(); ++i) {
        const size_t holder = path_[(i + 1) % path_.size()];
        cycle.insert({Blocker(path_[i], holder)->stack, nestings_[holder].wanted.stack});
      }
      cycles.insert(cycle);
    }
    for (size_t i = 0; i < nestings_.size(); ++i) Extend(i);
    path_.pop_back();
  }

  const std::vector<Nesting>& nestings_;
  std::vector<size_t> path_;
};

class Graph : public testing::Test {
 protected:
  void Reset(uint32_t threads, uint64_t budget = LockGraph::kDefaultBudget) {
    graph_ = LockGraph(budget);
    families_.clear();
    cycles_.clear();
    excuses_.clear();
    threads_.clear();
    for (uint32_t i = 0; i < threads; ++i) threads_.emplace_back(MakeEpoch(Slot{i}, 1));
  }

  void Add(uint32_t thread, const std::vector<LockUse>& held, const LockUse& wanted,
           bool can_block = true, WindowPlace place = {}) {
    const Occurrence occurrence{threads_[thread].Now(), threads_[thread].ForkJoin(), 0, place};
    if (as_pairs_) {
      // Its first member has other locks, as it does in a program.
      std::vector<LockUse> first = held;
      first.back().id = LockId{1'000'001};
      std::vector<uint64_t> key = {thread,       threads_[thread].ForkJoinEdges(),
                                   wanted.stack, wanted.shared,
                                   can_block,    place.tree,
                                   place.window};
      for (const LockUse& use : first) key.push_back(MixLockUse(0, use));
      const auto [family, is_new] = families_.try_emplace(key);
      if (is_new) {
        family->second = graph_.OpenFamily(first, Use(1'000'002, wanted.stack, wanted.shared),
                                           can_block, occurrence);
      }
      graph_.AddToFamily(family->second, held.back(), wanted);
    } else {
      graph_.Add(held, wanted, can_block, occurrence);
    }
    if (graph_.BatchIsDue()) Search();
  }

  void Order(uint32_t first, uint32_t second) {
    ForkJoinClock clock;
    threads_[first].ReleaseForkJoin(clock);
    threads_[second].AcquireForkJoin(clock);
  }

  void Search() {
    for (const LockCycle& cycle : graph_.Search()) {
      Cycle edges;
      for (const LockCycle::Edge& edge : cycle.edges)
        edges.insert({edge.held.stack, edge.wanted.stack});
      cycle.excuse == Excuse::kNone ? void(cycles_.insert(edges))
                                    : void(excuses_.insert(cycle.excuse));
    }
  }

  LockGraph graph_;
  bool as_pairs_ = false;
  std::map<std::vector<uint64_t>, FamilyId> families_;
  std::vector<Timeline> threads_;
  std::set<Cycle> cycles_;
  std::set<Excuse> excuses_;
};

TEST_F(Graph, FindsTheModelsCycles) {
  size_t total = 0;
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    const uint32_t thread_count = 2 + random() % 4;
    Reset(thread_count);
    std::vector<std::set<size_t>> past(thread_count);
    std::vector<Nesting> nestings;
    std::map<std::vector<uint64_t>, uint32_t> stacks;  // So that equal nestings are one dependency.
    for (int step = 0; step < 16; ++step) {
      const uint32_t thread = random() % thread_count;
      if (const uint32_t other = random() % thread_count; random() % 5 == 0 && other != thread) {
        Order(other, thread);
        past[thread].insert(past[other].begin(), past[other].end());
        continue;
      }
      std::vector<uint64_t> locks = {1, 2, 3, 4, 5, 6};
      std::ranges::shuffle(locks, random);
      locks.resize(2 + random() % 5 / 3);
      for (uint64_t& lock : locks) lock = lock * 2 + (random() % 5 == 0 ? 1 : 0);
      const uint32_t stack = 4 * stacks.try_emplace(locks, stacks.size()).first->second;
      Nesting nesting{{}, {}, random() % 8 != 0, thread, past[thread]};
      for (const uint64_t lock : locks)
        nesting.held.push_back(Use(lock / 2, stack + nesting.held.size(), lock % 2 != 0));
      nesting.wanted = nesting.held.back();
      nesting.held.pop_back();
      as_pairs_ = random() % 4 < seed % 5;
      Add(thread, nesting.held, nesting.wanted, nesting.can_block);
      past[thread].insert(nestings.size());
      nestings.push_back(nesting);
    }
    Search();
    ASSERT_EQ(cycles_, Model(nestings).cycles) << "seed " << seed;
    total += cycles_.size();
  }
  EXPECT_GT(total, 3000);
}

TEST_F(Graph, SaysWhyACycleCannotDeadlock) {
  const auto excuse_of = [&](const auto& second_half) {
    Reset(2);
    Add(0, {Use(9, 1), Use(1, 2)}, Use(2, 3));
    second_half();
    Search();
    EXPECT_TRUE(cycles_.empty());
    return excuses_;
  };
  for (const bool as_pairs : {false, true}) {
    as_pairs_ = as_pairs;
    EXPECT_EQ(excuse_of([&] { Add(0, {Use(2, 4)}, Use(1, 5)); }), std::set{Excuse::kOneThread});
    EXPECT_EQ(excuse_of([&] { Add(1, {Use(2, 4)}, Use(1, 5), false); }),
              std::set{Excuse::kCannotBlock});
    EXPECT_EQ(excuse_of([&] { Add(1, {Use(9, 6), Use(2, 4)}, Use(1, 5)); }),
              std::set{Excuse::kGateLock});
    EXPECT_EQ(excuse_of([&] {
                Order(0, 1);
                Add(1, {Use(2, 4)}, Use(1, 5));
              }),
              std::set{Excuse::kOrdered});
  }
}

TEST_F(Graph, FindsACycleOfFifty) {
  Reset(50);
  for (uint32_t i = 0; i < 50; ++i) Add(i, {Use(1 + i, i)}, Use(1 + (i + 1) % 50, 100 + i));
  Search();
  ASSERT_EQ(cycles_.size(), 1);
  EXPECT_EQ(cycles_.begin()->size(), 50);
}

TEST_F(Graph, AnEndedLockClosesNoLaterCycleAndLeavesNothingBehind) {
  Reset(3);
  for (uint64_t request = 10; request < 5000; ++request) {
    Add(0, {Use(1, 1)}, Use(request, 2));
    Add(1, {Use(request, 3)}, Use(2, 4));
    Add(1, {Use(3, 5), Use(request, 3)}, Use(2, 4));
    graph_.End(LockId{request});
  }
  Add(2, {Use(2, 6)}, Use(1, 7));
  Search();
  EXPECT_TRUE(cycles_.empty());
  EXPECT_EQ(graph_.Size(), 2);
}

TEST_F(Graph, AGateStillExcusesAfterItsEnd) {
  for (const int repeats : {1, 5000}) {
    for (const uint64_t second_gate : {8, 9}) {
      Reset(3);
      for (int i = 0; i < repeats; ++i) {
        Add(0, {Use(9, 1), Use(1, 2)}, Use(2, 3));
        Add(1, {Use(second_gate, 4), Use(2, 5)}, Use(3, 6));
        threads_[0].Tick(), threads_[1].Tick();
      }
      graph_.End(LockId{8}), graph_.End(LockId{9});
      Search();
      Add(2, {Use(3, 7)}, Use(1, 8));
      Search();
      EXPECT_EQ(cycles_.size(), second_gate == 9 ? 0 : 1);
      EXPECT_EQ(excuses_, second_gate == 9 ? std::set{Excuse::kGateLock} : std::set<Excuse>{});
      EXPECT_TRUE(graph_.Doubts().empty());
    }
  }
}

TEST_F(Graph, AnOldOccurrenceClosesACycleOrPutsItInDoubt) {
  for (const int phases : {500, 20'000}) {
    for (const bool last_is_ordered : {false, true}) {
      Reset(3);
      Add(1, {Use(2, 3)}, Use(3, 4));
      for (int i = 0; i < phases; ++i) {
        Add(0, {Use(1, 1)}, Use(2, 2));
        threads_[0].Tick(), Order(1, 0);
      }
      if (last_is_ordered) Order(0, 2);
      Add(2, {Use(3, 5)}, Use(1, 6));
      Search();
      EXPECT_EQ(cycles_.size(), !last_is_ordered && phases == 500 ? 1 : 0);
      EXPECT_EQ(graph_.Doubts().size(), !last_is_ordered && phases != 500 ? 1 : 0);
    }
  }
}

TEST_F(Graph, ACycleThatPhasesKeepApartIsNeverInDoubt) {
  Reset(3);
  for (uint32_t phase = 0; phase < 30'000; ++phase) {
    const uint32_t thread = phase % 3;
    Add(thread, {Use(1 + thread, thread)}, Use(1 + (thread + 1) % 3, 3 + thread));
    Order(thread, (thread + 1) % 3);
  }
  Search();
  EXPECT_TRUE(cycles_.empty());
  EXPECT_TRUE(graph_.Doubts().empty());
  EXPECT_FALSE(graph_.OverBudget());
}

// Two threads nest in turn, at rates of their own, and a third closes the cycle at the end.
TEST_F(Graph, AggregatesAreInDoubtOnlyIfTheyEverMet) {
  constexpr int kPhases = 6000;
  const auto barrier = [&] { Order(0, 1), Order(1, 0); };
  for (const auto& [first_period, second_period] : {std::pair{1, 1}, {1, 40}, {40, 1}}) {
    for (const int meeting : {-1, 0, 5000, kPhases - 40}) {
      Reset(3);
      for (int phase = 0; phase < kPhases; ++phase) {
        if (phase % first_period == 0) Add(0, {Use(1, 1)}, Use(2, 2));
        if (phase != meeting) barrier();
        if (phase % second_period == 0) Add(1, {Use(2, 3)}, Use(3, 4));
        barrier();
      }
      Add(2, {Use(3, 5)}, Use(1, 6));
      Search();
      EXPECT_EQ(cycles_.size() + graph_.Doubts().size(), meeting < 0 ? 0 : 1)
          << first_period << " " << second_period << " " << meeting;
    }
  }
}

TEST_F(Graph, AnAggregateMeetsWhatComesAfterIt) {
  for (const bool ordered : {false, true}) {
    Reset(3);
    for (int i = 0; i < 5000; ++i) Add(0, {Use(1, 1)}, Use(2, 2)), threads_[0].Tick();
    if (ordered) Order(0, 1);
    Add(1, {Use(2, 3)}, Use(3, 4));
    Search();
    Order(1, 0);
    for (int i = 0; i < 50; ++i) Add(0, {Use(1, 1)}, Use(2, 2)), threads_[0].Tick();
    Order(0, 1);
    for (int i = 0; i < 50; ++i) Add(1, {Use(2, 3)}, Use(3, 4)), threads_[1].Tick();
    Search();
    Add(2, {Use(3, 5)}, Use(1, 6));
    Search();
    EXPECT_TRUE(cycles_.empty());
    EXPECT_EQ(graph_.Doubts().size(), ordered ? 0 : 1);
  }
}

// One thread nests in one place, then very often in a second, and closes the cycle in a third.
TEST_F(Graph, AnAggregateKeepsAllItsWindows) {
  const auto in = [](uint32_t tree, uint32_t window) {
    return WindowPlace{tree, window, 1, window};
  };
  const auto is_flagged = [&](WindowPlace first, WindowPlace often, WindowPlace closing) {
    Reset(1);
    Add(0, {Use(1, 1)}, Use(2, 2), true, first);
    for (int i = 0; i < 10'000; ++i)
      threads_[0].Tick(), Add(0, {Use(1, 1)}, Use(2, 2), true, often);
    Search();
    Add(0, {Use(2, 3)}, Use(1, 4), true, closing);
    Search();
    return cycles_.size() + graph_.Doubts().size() != 0;
  };
  EXPECT_TRUE(is_flagged(in(1, 1), in(1, 2), in(1, 2)));
  EXPECT_TRUE(is_flagged(in(1, 1), in(2, 1), in(1, 2)));
  EXPECT_TRUE(is_flagged(in(1, 1), {}, in(1, 2)));
  EXPECT_FALSE(is_flagged(in(1, 2), in(1, 2), in(1, 2)));
  EXPECT_FALSE(is_flagged(in(1, 1), in(2, 2), in(2, 2)));
  EXPECT_FALSE(is_flagged(in(1, 1), in(1, 2), in(2, 1)));
  EXPECT_FALSE(is_flagged(in(1, 1), in(2, 2), {}));
}

TEST_F(Graph, ALargeOrderedGraphNeedsNoBudget) {
  Reset(4, /*budget=*/1);
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const uint64_t low = 1 + random() % 1000;
    Add(i % 4, {Use(low)}, Use(low + 1 + random() % 1000));
  }
  Search();
  EXPECT_FALSE(graph_.OverBudget());
  EXPECT_TRUE(cycles_.empty());
}

TEST_F(Graph, PairsOnNoBlockingCycleStayCompact) {
  for (const bool can_block : {false, true}) {
    Reset(3);
    as_pairs_ = true;
    std::mt19937 random(1);
    for (int i = 0; i < 50'000; ++i) {
      uint64_t held = 1 + random() % 300;
      uint64_t wanted = 1 + random() % 300;
      if (can_block && held > wanted) std::swap(held, wanted);
      if (held != wanted) Add(i % 2, {Use(held, 1)}, Use(wanted, 2), can_block);
    }
    Search();
    EXPECT_TRUE(cycles_.empty());
    EXPECT_EQ(excuses_, can_block ? std::set<Excuse>{} : std::set{Excuse::kCannotBlock});
    EXPECT_LT(graph_.Size(), 100);
    EXPECT_GT(graph_.PairCount(), 30'000);

    Add(0, {Use(7, 1)}, Use(8, 2));
    Add(2, {Use(8, 3)}, Use(7, 4));
    Search();
    EXPECT_EQ(cycles_, (std::set<Cycle>{{{1, 2}, {3, 4}}}));
    for (uint64_t lock = 1; lock <= 300; ++lock) graph_.End(LockId{lock});
    Search();
    EXPECT_EQ(graph_.Size() + graph_.PairCount(), 0);
  }
}

TEST_F(Graph, OneInversionInALargeOrderedGraphNeedsLittleBudget) {
  for (const bool ordered : {false, true}) {
    Reset(3, /*budget=*/2'000'000);
    as_pairs_ = true;
    std::mt19937 random(1);
    for (int i = 0; i < 20'000; ++i) {
      const uint64_t low = 1 + random() % 299;
      Add(i % 2, {Use(low, 1)}, Use(low + 1 + random() % (300 - low), 2));
    }
    if (ordered) Order(0, 2), Order(1, 2);
    Add(2, {Use(295, 3)}, Use(3, 4));
    Search();
    EXPECT_FALSE(graph_.OverBudget());
    EXPECT_EQ(cycles_, (ordered ? std::set<Cycle>{} : std::set<Cycle>{{{1, 2}, {3, 4}}}));
    EXPECT_EQ(excuses_.empty(), !ordered);
  }
}

TEST_F(Graph, APairThatRecursInEveryPhaseIsSummedUp) {
  Reset(2);
  as_pairs_ = true;
  for (int phase = 0; phase < 1000; ++phase) Add(0, {Use(1, 1)}, Use(2, 2)), Order(0, 1);
  EXPECT_LE(graph_.PairCount(), 16);
  EXPECT_EQ(graph_.Size(), 1);
}

// With locks that end on the way, and batches that hold many nestings and ends.
TEST_F(Graph, PairsGiveTheCyclesThatDependenciesDo) {
  const auto run = [&](uint32_t seed, bool as_pairs) {
    std::mt19937 random(seed);
    Reset(4);
    as_pairs_ = false;
    std::vector<LockUse> ballast;
    for (uint64_t lock = 1000; lock < 1000 + seed % 300; ++lock) ballast.push_back(Use(lock));
    if (!ballast.empty()) Add(0, ballast, Use(999));
    as_pairs_ = as_pairs;
    std::vector<uint64_t> locks = {1, 2, 3, 4, 5};
    for (uint32_t step = 0; step < 16; ++step) {
      std::ranges::shuffle(locks, random);
      if (random() % 5 == 0) {
        graph_.End(LockId{std::exchange(locks[0], 10 + step)});
        continue;
      }
      std::vector<LockUse> held = {Use(locks[1], 4 * step)};
      if (random() % 3 == 0) held.push_back(Use(locks[2], 4 * step + 1));
      Add(random() % 4, held, Use(locks[0], 4 * step + 2));
    }
    Search();
    return cycles_;
  };
  size_t total = 0;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    const std::set<Cycle> expected = run(seed, false);
    ASSERT_EQ(run(seed, true), expected) << "seed " << seed;
    total += expected.size();
  }
  EXPECT_GT(total, 1500);
}

TEST_F(Graph, SaysWhenItsBudgetIsUsedUp) {
  Reset(1, /*budget=*/100);
  for (uint64_t i = 0; i < 400; ++i) {
    if (i / 20 != i % 20) Add(0, {Use(1 + i / 20)}, Use(1 + i % 20));
  }
  Search();
  EXPECT_TRUE(graph_.OverBudget());
}

}  // namespace
}  // namespace racegate::engine
