// The shadow, the clocks and slot reuse against a model that keeps every access to every byte, with
// a full clock for every thread that ever lived.

#include "analyzer/engine/shadow/shadow.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <set>
#include <thread>
#include <tuple>
#include <vector>

#include "analyzer/engine/clocks/slot_pool.h"
#include "analyzer/engine/clocks/timeline.h"

namespace racegate::engine {
namespace {

// Around a boundary between chunks, and between the branches of their map.
constexpr uintptr_t kMiddle = uintptr_t{1} << 35;
constexpr uint64_t kBytes = 14 * kPageBytes;
constexpr uintptr_t kBase = kMiddle - kBytes / 2;

// A byte, and the places of the earlier and the later access.
using RacingPair = std::tuple<uintptr_t, uint32_t, uint32_t>;

std::set<uintptr_t> BytesOf(const std::set<RacingPair>& pairs) {
  std::set<uintptr_t> bytes;
  for (const RacingPair& pair : pairs) bytes.insert(bytes.end(), std::get<0>(pair));
  return bytes;
}

struct Findings {
  std::set<RacingPair> pairs;
  std::set<uintptr_t> with_stand_ins;  // The earlier record said that it may stand for others.
  std::vector<Stamp> earlier;
};

struct CollectingOrder {
  static void BeginSpans(const Region&) {}
  static void BeginLine(uintptr_t, uint64_t) {}
  bool Precedes(const Stamp& earlier) const {
    return timeline.Knowledge().All().Knows(earlier.epoch);
  }
  static bool Represents(const Stamp&, const Stamp&) { return false; }
  void Race(const Stamp& earlier, const Stamp& later, uintptr_t begin, uint64_t size) const {
    found.earlier.push_back(earlier);
    for (uintptr_t byte = begin; byte < begin + size; ++byte) {
      found.pairs.emplace(byte, PlaceOf(earlier.site), PlaceOf(later.site));
      if (MayStandForOthers(earlier.site)) found.with_stand_ins.insert(byte);
    }
  }
  static void Overwritten(Site, Attachments&, uintptr_t, uint64_t) {}

  const Timeline& timeline;
  Findings& found;
};

using ModelClock = std::map<int, int>;

void Join(ModelClock& into, const ModelClock& from) {
  for (const auto& [thread, time] : from) into[thread] = std::max(into[thread], time);
}

class Model {
 public:
  void Access(int thread, const ModelClock& clock, Site site, uintptr_t begin, uintptr_t end) {
    for (uintptr_t byte = begin; byte < end; ++byte) {
      for (const Past& past : history_[byte - kBase]) {
        if (!Races(KindOf(past.site), KindOf(site))) continue;
        const auto known = clock.find(past.thread);
        if (known == clock.end() || known->second < past.time)
          pairs.emplace(byte, PlaceOf(past.site), PlaceOf(site));
      }
      history_[byte - kBase].push_back({thread, clock.at(thread), site});
    }
  }

  void Erase(uintptr_t begin, uintptr_t end) {
    for (uintptr_t byte = begin; byte < end; ++byte) history_[byte - kBase].clear();
  }

  std::set<RacingPair> pairs;

 private:
  struct Past {
    int thread;
    int time;
    Site site;
  };

  static bool Races(AccessKind a, AccessKind b) {
    const auto writes = [](AccessKind k) {
      return k == AccessKind::kWrite || k == AccessKind::kAtomicWrite;
    };
    const auto atomic = [](AccessKind k) {
      return k == AccessKind::kAtomicRead || k == AccessKind::kAtomicWrite;
    };
    return (writes(a) || writes(b)) && !(atomic(a) && atomic(b));
  }

  std::vector<std::vector<Past>> history_{kBytes};
};

struct Recipe {
  uint32_t places;
  uint64_t reach;  // Accesses begin within this many bytes, around kMiddle.
  uint32_t accesses_per_sync = 1;
  bool keeps_all = false;  // Otherwise the places have all three retentions.
};

// One region, or a batch on one line.
struct RandomAccess {
  RandomAccess(std::mt19937& random, const Recipe& recipe) {
    const auto below = [&](uint64_t limit) { return random() % limit; };
    const uintptr_t begin = kMiddle - recipe.reach / 2 + below(recipe.reach);
    if (!recipe.keeps_all && below(5) == 0) {
      line = RoundDown(begin, kLineBytes);
      for (uint64_t left = 1 + below(8); left > 0; --left) {
        const uint32_t first = below(kLineBytes);
        const uint64_t run = LineMask(first, first + 1 + below(8));
        const uint32_t place = 100 + below(recipe.places);
        batch.push_back({below(3) == 0 ? run | run >> 16 : run,
                         MakeSite(place, static_cast<AccessKind>(place % 2), Retention::kNone)});
      }
      return;
    }
    const uint32_t place = 1 + below(recipe.places);
    site = MakeSite(place, static_cast<AccessKind>(place % 7 % 4),
                    recipe.keeps_all ? Retention::kAll : static_cast<Retention>(place % 3));
    const uint64_t room = kBase + kBytes - begin;
    const uint64_t size = 1 + below(std::min(room, below(6) == 0 ? recipe.reach : 24));
    const uint64_t stride = size + below(below(8) == 0 ? 5000 : 3 * size);
    const uint64_t most = std::min((room - size) / stride + 1, 1 + recipe.reach / 32);
    region = MakeRegion(begin, size, stride, below(2) == 0 ? 1 : 1 + below(most));
  }

  void Check(Shadow& shadow, const Timeline& timeline, Findings& found) const {
    CollectingOrder order{timeline, found};
    const Stamp stamp{timeline.Now(), site, 0};
    if (batch.empty()) return shadow.Check(region, stamp, order);
    const LockedLine locked = shadow.LockLine(line);
    locked.CheckAll(batch, stamp, order);
    locked.Unlock();
  }

  void Tell(Model& model, int thread, const ModelClock& clock) const {
    for (uint64_t i = 0; batch.empty() && i < region.count; ++i) {
      const uintptr_t begin = region.begin + i * region.stride;
      model.Access(thread, clock, site, begin, begin + region.size);
    }
    for (const LineAccess& access : batch) {
      for (uint32_t i = 0; i < kLineBytes; ++i) {
        if ((access.mask >> i & 1) != 0)
          model.Access(thread, clock, access.site, line + i, line + i + 1);
      }
    }
  }

  Site site{};
  Region region{};
  uintptr_t line = 0;
  std::vector<LineAccess> batch;
};

Shadow& EmptyShadow() {
  static Shadow shadow;
  shadow.Erase(kMiddle - (uintptr_t{1} << 34), kMiddle + (uintptr_t{1} << 34));
  return shadow;
}

class Trace {
 public:
  Trace(uint32_t seed, const Recipe& recipe) : random_(seed), recipe_(recipe) { Start(nullptr); }

  void Step() {
    Runner& thread = *threads_[Below(threads_.size())];
    if (Below(recipe_.accesses_per_sync + 1) != 0)
      return Below(16) == 0 ? Allocate(thread) : Access(thread);
    Object& object = objects_[Below(std::size(objects_))];
    switch (Below(10)) {
      case 0:
        return threads_.size() < 6 ? Start(&thread) : Erase();
      case 1:
        return EndAnother(thread);
      case 2:
      case 3:
      case 4:
      case 5:
        thread.timeline.Release(object.clock);
        Join(object.model, thread.model);
        ++thread.model[thread.number];
        return;
      default:
        thread.timeline.Acquire(object.clock);
        return Join(thread.model, object.model);
    }
  }

  Model model;
  Findings found;

 private:
  struct Runner {
    SlotPool::Tenure tenure;
    Timeline timeline;
    int number;
    ModelClock model;
  };
  struct Object {
    Clock clock;
    ModelClock model;
  };

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  Region SomeRun() {
    const uintptr_t begin = kMiddle - recipe_.reach / 2 + Below(recipe_.reach);
    return {begin,
            1 + Below(std::min(Below(2) == 0 ? 160 : recipe_.reach, kBase + kBytes - begin))};
  }

  void Start(Runner* creator) {
    const SlotPool::Tenure tenure = *slots_.Take(creator != nullptr ? &creator->timeline : nullptr);
    const int number = threads_started_++;
    auto thread =
        std::make_unique<Runner>(tenure, Timeline(tenure.epoch), number, ModelClock{{number, 1}});
    if (creator != nullptr) Order(*creator, *thread);
    threads_.push_back(std::move(thread));
  }

  static void Order(Runner& first, Runner& second) {
    ForkJoinClock clock;
    first.timeline.ReleaseForkJoin(clock);
    second.timeline.AcquireForkJoin(clock);
    Join(second.model, first.model);
    ++first.model[first.number];
  }

  void EndAnother(Runner& thread) {
    const auto other = threads_.begin() + Below(threads_.size());
    if (other->get() == &thread) return;
    if (Below(3) != 0) Order(**other, thread);
    (*other)->tenure.epoch = (*other)->timeline.Now();
    slots_.Return((*other)->tenure);
    threads_.erase(other);
  }

  void Access(Runner& thread) {
    const RandomAccess access(random_, recipe_);
    thread.tenure.last_access = TimeOf(thread.timeline.Now());
    // A repeat finds nothing new, but may change the form of its pages.
    for (uint64_t left = Below(12) == 0 && access.region.count < 8 ? 40 : 1; left > 0; --left) {
      Findings repeated;
      access.Check(shadow_, thread.timeline, left == 1 || left == 40 ? found : repeated);
    }
    access.Tell(model, thread.number, thread.model);
  }

  void Allocate(Runner& thread) {
    const Region block = SomeRun();
    const Stamp stamp{thread.timeline.Now(), MakeSite(99, AccessKind::kWrite), 0};
    thread.tenure.last_access = TimeOf(stamp.epoch);
    CollectingOrder order{thread.timeline, found};
    shadow_.Replace(block.begin, block.End(), stamp, order);
    model.Erase(block.begin, block.End());
    model.Access(thread.number, thread.model, stamp.site, block.begin, block.End());
  }

  void Erase() {
    const Region erased = SomeRun();
    shadow_.Erase(erased.begin, erased.End());
    model.Erase(erased.begin, erased.End());
  }

  std::mt19937 random_;
  Recipe recipe_;
  Shadow& shadow_ = EmptyShadow();
  SlotPool slots_;
  std::vector<std::unique_ptr<Runner>> threads_;
  int threads_started_ = 0;
  Object objects_[2];
};

uint64_t ReachFor(uint32_t seed) { return seed % 4 == 0 ? 50'000 : seed % 4 == 1 ? 8000 : 300; }

// A leak checker cannot see the records that the shadow holds.
class ShadowTest : public testing::Test {
 protected:
  ~ShadowTest() override { EmptyShadow(); }

  void Check(const Timeline& thread, const Region& bytes, AccessKind kind, uint32_t place = 1) {
    CollectingOrder order{thread, found_};
    shadow_.Check(bytes, {thread.Now(), MakeSite(place, kind), 0}, order);
  }

  Shadow& shadow_ = EmptyShadow();
  Findings found_;
  Timeline first_{MakeEpoch(Slot{0}, 1)};
  Timeline second_{MakeEpoch(Slot{1}, 1)};
};

// A pair that is not found must have a stand-in on its byte, which says that it is one.
TEST_F(ShadowTest, FindsEachRacingByteAtTheModelsStepAndNoOtherPair) {
  size_t racing_bytes = 0;
  size_t lost_pairs = 0;
  for (uint32_t seed = 0; seed < 48; ++seed) {
    Trace trace(seed, {1 + seed % 40, ReachFor(seed), 1 + seed % 3});
    for (int step = 0; step < (seed % 4 == 0 ? 120 : 300); ++step) {
      trace.Step();
      const Findings found = std::exchange(trace.found, {});
      const std::set<RacingPair> real = std::exchange(trace.model.pairs, {});
      ASSERT_EQ(BytesOf(found.pairs), BytesOf(real)) << "seed " << seed << ", step " << step;
      ASSERT_TRUE(std::ranges::includes(real, found.pairs)) << "seed " << seed;
      for (const RacingPair& pair : real) {
        if (found.pairs.contains(pair)) continue;
        ASSERT_TRUE(found.with_stand_ins.contains(std::get<0>(pair))) << "seed " << seed;
        ++lost_pairs;
      }
      racing_bytes += BytesOf(real).size();
    }
  }
  EXPECT_GT(racing_bytes, 10'000);
  EXPECT_GT(lost_pairs, 100);
}

TEST_F(ShadowTest, FindsEveryPairOfSitesThatKeepAll) {
  for (uint32_t seed = 0; seed < 24; ++seed) {
    Trace trace(seed, {40, ReachFor(seed), 2, /*keeps_all=*/true});
    for (int step = 0; step < (seed % 4 == 0 ? 80 : 300); ++step) {
      trace.Step();
      ASSERT_EQ(std::exchange(trace.found, {}).pairs, std::exchange(trace.model.pairs, {}))
          << "seed " << seed << ", step " << step;
    }
  }
}

TEST_F(ShadowTest, ConcurrentThreadsFindTheModelsRacingBytes) {
  constexpr int kThreads = 4;
  for (uint32_t seed = 0; seed < 16; ++seed) {
    EmptyShadow();
    Model model;
    std::mt19937 random(seed);
    std::vector<RandomAccess> work[kThreads];
    for (int i = 0; i < 12 * kThreads; ++i) {
      const int thread = i % kThreads;
      work[thread]
          .emplace_back(random, Recipe{20, seed % 2 == 0 ? 50'000U : 8000U})
          .Tell(model, thread, {{thread, 1}});
    }
    Findings found[kThreads];
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (uint32_t thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        Timeline timeline(MakeEpoch(Slot{thread}, 1));
        for (int round = 0; round < 5; ++round, timeline.Tick()) {
          for (const RandomAccess& access : work[thread])
            access.Check(shadow_, timeline, found[thread]);
        }
      });
    }
    threads.clear();
    for (int thread = 1; thread < kThreads; ++thread) found[0].pairs.merge(found[thread].pairs);
    ASSERT_EQ(BytesOf(found[0].pairs), BytesOf(model.pairs)) << "seed " << seed;
  }
}

TEST_F(ShadowTest, SmallAccessesTurnAPageToLinesAndLargeOnesTurnItBack) {
  for (uint32_t i = 0; i < 100; ++i)
    Check(first_, {kBase + i * 37 % 512 * 8, 4}, AccessKind::kWrite);
  const LockedLine locked = shadow_.LockLine(kBase);
  locked.Unlock();
  for (int round = 0; round < 100 && locked.page->HasLines(); ++round, first_.Tick())
    Check(first_, {kBase, kPageBytes}, AccessKind::kWrite);
  EXPECT_FALSE(locked.page->HasLines());
  EXPECT_EQ(locked.page->spans.Size(), 1);
  Check(second_, {kBase + 100, 3}, AccessKind::kRead);
  EXPECT_EQ(BytesOf(found_.pairs).size(), 3);
}

TEST_F(ShadowTest, TellsInterleavedColumnsApart) {
  constexpr uint32_t kColumns = 192;
  for (uint32_t column = 0; column < kColumns; ++column) {
    Check(Timeline(MakeEpoch(Slot{column}, 1)), {kMiddle + 4 * column, 4, 4 * kColumns, 1000},
          AccessKind::kWrite);
  }
  EXPECT_TRUE(found_.pairs.empty());
  Check(second_, {kMiddle + 4 * kColumns * 500, 8}, AccessKind::kRead);
  EXPECT_EQ(BytesOf(found_.pairs).size(), 4);
}

TEST_F(ShadowTest, AHugeBlockIsRecordedWhereItIsUsedAndUntilItIsErased) {
  constexpr uint64_t kHalf = uint64_t{1} << 33;
  CollectingOrder order{first_, found_};
  const Stamp making{first_.Now(), MakeSite(7, AccessKind::kWrite), 5};
  shadow_.Replace(kMiddle - kHalf + 10, kMiddle + kHalf, making, order);
  shadow_.Erase(kMiddle + (1 << 30) + 2, kMiddle + (1 << 30) + (1 << 20));
  Check(second_, {kMiddle - kHalf + 8, 4}, AccessKind::kRead);
  Check(second_, {kMiddle + (1 << 29), 4}, AccessKind::kRead);
  Check(second_, {kMiddle + (1 << 30), 4}, AccessKind::kRead);
  Check(second_, {kMiddle + (1 << 30) + (1 << 19), 4}, AccessKind::kRead);
  EXPECT_EQ(BytesOf(found_.pairs).size(), 2 + 4 + 2);
  EXPECT_EQ(found_.earlier, std::vector(3, making));
}

class LeasedRead : public ShadowTest {
 protected:
  static constexpr uint64_t kMask = 0xf0f;

  LeasedRead() {
    const Stamp stamp{first_.Now(), MakeSite(1, AccessKind::kRead), 0};
    CollectingOrder order{first_, found_};
    const LockedLine locked = shadow_.LockLine(kBase);
    locked.Check(kMask, stamp, order);
    locked.line->OpenLease(stamp, kMask, lease_);
    locked.Unlock();
    first_.Release(released_);
    EXPECT_TRUE(Renew());
  }
  ~LeasedRead() override { EmptyShadow(); }

  bool Renew() {
    return lease_.Latest() != Epoch{} && lease_.Renew(lease_.Latest(), first_.Now(), 9);
  }

  Lease lease_{};
  Clock released_;
};

TEST_F(LeasedRead, RacesWithAWriteThatKnowsAllButItsLastEpoch) {
  second_.Acquire(released_);
  Check(second_, {kBase + 3, 2}, AccessKind::kWrite);
  EXPECT_EQ(BytesOf(found_.pairs), std::set{kBase + 3});
  EXPECT_EQ(found_.earlier, std::vector{(Stamp{first_.Now(), MakeSite(1, AccessKind::kRead), 9})});
}

TEST_F(LeasedRead, PrecedesAWriteThatKnowsItsLastEpochAndEndsWithIt) {
  first_.Release(released_);
  second_.Acquire(released_);
  Check(second_, {kBase, kBytes}, AccessKind::kWrite);
  EXPECT_TRUE(found_.pairs.empty());
  EXPECT_FALSE(Renew());
}

TEST_F(LeasedRead, OutlastsReadsAndWritesBesideIt) {
  Check(second_, {kBase, 16}, AccessKind::kRead);
  Check(second_, {kBase + 4, 4}, AccessKind::kWrite);
  EXPECT_TRUE(found_.pairs.empty());
  EXPECT_TRUE(Renew());
}

TEST_F(LeasedRead, EndsWhenItsBytesAreReused) {
  shadow_.Erase(kBase, kBase + 16);
  EXPECT_FALSE(Renew());
}

}  // namespace
}  // namespace racegate::engine
