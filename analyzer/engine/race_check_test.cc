// The shadow, the clocks and slot reuse against a model that keeps every access to every byte, with
// a full clock for every thread that ever lived.

#include "analyzer/engine/race_check.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <tuple>
#include <vector>

#include "analyzer/engine/read_leases.h"
#include "analyzer/engine/slot_pool.h"
#include "analyzer/engine/timeline.h"

namespace racegate::engine {
namespace {

// Three pages, across a boundary between leaves of the page table.
constexpr uintptr_t kBase = (uintptr_t{1} << 35) - kPageBytes;
constexpr uint64_t kBytes = 3 * kPageBytes;

using RacingPair = std::tuple<uintptr_t, Site, Site>;

RacingPair MakePair(uintptr_t byte, Site a, Site b) {
  return {byte, std::min(a, b), std::max(a, b)};
}

std::set<uintptr_t> BytesOf(const std::set<RacingPair>& pairs) {
  std::set<uintptr_t> bytes;
  for (const RacingPair& pair : pairs) bytes.insert(std::get<0>(pair));
  return bytes;
}

struct CollectingJudge {
  static constexpr bool kMayUseCells = true;
  bool Precedes(const Stamp& earlier) const {
    return timeline.Knowledge().All().Knows(earlier.epoch);
  }
  static bool Represents(const Stamp&, const Stamp&) { return false; }
  void Race(const Stamp& earlier, const Stamp& later, uintptr_t begin, uint64_t size) const {
    for (uint64_t i = 0; i < size; ++i) found.insert(MakePair(begin + i, earlier.site, later.site));
  }
  static void Overwritten(Site, Page&, uintptr_t, uint32_t, uint32_t) {}

  const Timeline& timeline;
  std::set<RacingPair>& found;
};

using ModelClock = std::map<int, int>;

void Join(ModelClock& into, const ModelClock& from) {
  for (const auto& [thread, time] : from) into[thread] = std::max(into[thread], time);
}

class Model {
 public:
  void Access(int thread, const ModelClock& clock, Site site, const std::set<uintptr_t>& bytes) {
    for (const uintptr_t byte : bytes) {
      for (const Past& past : history_[byte - kBase]) {
        const auto known = clock.find(past.thread);
        const bool ordered = known != clock.end() && known->second >= past.time;
        if (!ordered && Races(KindOf(past.site), KindOf(site)))
          pairs.insert(MakePair(byte, past.site, site));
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

// One random access, in the engine's terms and as plain bytes.
struct RandomAccess {
  RandomAccess(std::mt19937& random, uint32_t places, uint64_t reach, uint64_t unit = 1) {
    const auto below = [&](uint64_t limit) { return random() % limit; };
    const auto whole = [&](uint64_t bytes) { return (bytes + unit - 1) / unit * unit; };
    const uint32_t place = 1 + below(places);
    site = MakeSite(place, static_cast<AccessKind>(place % 7 % 4));
    const uintptr_t begin = whole(kBase + kPageBytes - reach / 2 + below(reach));
    const uint64_t room = kBase + kBytes - begin;
    if (below(4) == 0) {
      for (uint64_t count = 1 + below(40), i = 0; i < count; ++i) {
        const uintptr_t line =
            (kBase + kPageBytes - reach / 2 + below(reach)) / kLineBytes * kLineBytes;
        const uint32_t first = below(kLineBytes) / unit * unit;
        const uint64_t run =
            BitRange(first, std::min<uint32_t>(first + whole(1 + below(8)), kLineBytes));
        lines.push_back({line, below(3) == 0 ? run | run >> 16 : run, site});
        ForEachBitRun(lines.back().mask,
                      [&](uint32_t low, uint32_t high) { AddRun(line + low, high - low); });
        if (reach < kPageBytes) break;
      }
      return;
    }
    const uint64_t size = whole(1 + below(std::min(room, below(6) == 0 ? reach : 24)));
    const uint64_t stride = size + whole(below(below(8) == 0 ? 5000 : 3 * size));
    const uint64_t count =
        below(2) == 0 ? 1 : 1 + below(std::min((room - size) / stride + 1, 1 + reach / 8));
    region = MakeRegion(begin, size, stride, count);
    for (uint64_t i = 0; i < count; ++i) AddRun(begin + i * stride, size);
  }

  void AddRun(uintptr_t begin, uint64_t size) {
    for (uint64_t i = 0; i < size; ++i) bytes.insert(begin + i);
  }

  void Check(PageTable& shadow, const Timeline& timeline, std::set<RacingPair>& found) const {
    CollectingJudge judge{timeline, found};
    const Stamp stamp{timeline.Now(), site, 0};
    if (lines.empty() && region.count == 1 &&
        (shadow.IsFresh(stamp.epoch, region.begin, region.size) ||
         shadow.Saw(stamp.epoch, region.begin, region.size, Writes(site)))) {
      return;
    }
    lines.empty() ? CheckRegion(shadow, region, stamp, judge)
                  : CheckLines(shadow, lines, stamp, judge);
  }

  Site site;
  Region region{};
  std::vector<LineAccess> lines;
  std::set<uintptr_t> bytes;
};

// As if each page had been used piecemeal for long, with no race.
void PackPages(PageTable& shadow, Page::Packing packing) {
  shadow.Sweep(kBase, kBase + kBytes, [&](Page& page, auto...) {
    EXPECT_TRUE(page.SelfCheck());
    page.raced = false;
    page.lean = true;
    if (page.packing != packing) page.Pack(packing);
  });
}

PageTable& EmptyShadow() {
  static PageTable shadow;
  shadow.Sweep(kBase, kBase + kBytes, [](Page& page, uintptr_t, uint32_t begin, uint32_t end) {
    EXPECT_TRUE(page.SelfCheck());
    page.Erase(begin, end);
  });
  return shadow;
}

class Trace {
 public:
  Trace(uint32_t seed, uint32_t places, uint64_t reach, uint32_t accesses_per_sync,
        uint64_t unit = 1)
      : random_(seed),
        places_(places),
        reach_(reach),
        unit_(unit),
        accesses_per_sync_(accesses_per_sync) {
    Start(nullptr);
  }

  void Step() {
    Runner& thread = *threads_[Below(threads_.size())];
    if (Below(accesses_per_sync_ + 1) != 0)
      return Below(12) == 0 && unit_ > 1 ? Allocate(thread) : Access(thread);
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

  void Pack(Page::Packing packing) { PackPages(shadow_, packing); }

  Model model;
  std::set<RacingPair> found;

 private:
  struct Runner {
    SlotPool::Lease lease;
    Timeline timeline;
    int number;
    ModelClock model;
  };
  struct Object {
    Clock clock;
    ModelClock model;
  };

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  void Start(Runner* creator) {
    const SlotPool::Lease lease = *slots_.Take(creator != nullptr ? &creator->timeline : nullptr);
    const int number = threads_started_++;
    auto thread =
        std::make_unique<Runner>(lease, Timeline(lease.epoch), number, ModelClock{{number, 1}});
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
    (*other)->lease.epoch = (*other)->timeline.Now();
    slots_.Return((*other)->lease);
    threads_.erase(other);
  }

  void Access(Runner& thread) {
    const RandomAccess access(random_, places_, reach_, Below(20) == 0 ? 1 : unit_);
    thread.lease.last_access = TimeOf(thread.timeline.Now());
    access.Check(shadow_, thread.timeline, found);
    model.Access(thread.number, thread.model, access.site, access.bytes);
  }

  void Allocate(Runner& thread) {
    const uintptr_t begin = (kBase + kPageBytes - reach_ / 2 + Below(reach_)) / 16 * 16;
    const uintptr_t end = begin + 4 * (1 + Below(40));
    const Stamp stamp{thread.timeline.Now(), MakeSite(places_ + 1, AccessKind::kWrite), 0};
    thread.lease.last_access = TimeOf(stamp.epoch);
    ForEachShape({begin, end - begin}, [&](uintptr_t address, const Shape& shape) {
      Page& page = shadow_.Lock(address);
      page.Replace(address, shape.Low(), shape.High(), stamp);
      page.lock.unlock();
    });
    std::set<uintptr_t> bytes;
    for (uintptr_t byte = begin; byte < end; ++byte) bytes.insert(byte);
    model.Erase(begin, end);
    model.Access(thread.number, thread.model, stamp.site, bytes);
  }

  void Erase() {
    const uintptr_t begin = (kBase + kPageBytes - reach_ / 2 + Below(reach_)) / unit_ * unit_;
    const uintptr_t end = std::min(begin + unit_ * (1 + Below(reach_ / unit_)), kBase + kBytes);
    shadow_.Sweep(begin, end, [](Page& page, uintptr_t, uint32_t low, uint32_t high) {
      page.Erase(low, high);
    });
    model.Erase(begin, end);
  }

  std::mt19937 random_;
  uint32_t places_;
  uint64_t reach_;
  uint64_t unit_;
  uint32_t accesses_per_sync_;
  PageTable& shadow_ = EmptyShadow();
  SlotPool slots_;
  std::vector<std::unique_ptr<Runner>> threads_;
  int threads_started_ = 0;
  Object objects_[2];
};

// A leak checker cannot see the records that a page table holds.
class RaceCheck : public testing::Test {
 protected:
  ~RaceCheck() override { EmptyShadow(); }
};

TEST_F(RaceCheck, FindsTheModelsRacingBytesAndNoOtherPair) {
  size_t racing_bytes = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    Trace trace(seed, 1 + seed % 40, seed % 3 == 0 ? 200 : 8000, seed % 2 == 0 ? 1 : 4);
    for (int step = 0; step < 160; ++step) trace.Step();
    ASSERT_EQ(BytesOf(trace.found), BytesOf(trace.model.pairs)) << "seed " << seed;
    ASSERT_TRUE(std::ranges::includes(trace.model.pairs, trace.found)) << "seed " << seed;
    racing_bytes += BytesOf(trace.found).size();
  }
  EXPECT_GT(racing_bytes, 10'000);
}

// Once a byte has raced, comparing bytes says no more of it. So this one compares at every step of
// traces with few races.
TEST_F(RaceCheck, FindsEachRacingByteAtTheModelsStep) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    Trace trace(seed, 30, seed % 2 == 0 ? 600 : 8000, 1);
    for (int step = 0; step < 400; ++step) {
      trace.Step();
      ASSERT_EQ(BytesOf(std::exchange(trace.found, {})),
                BytesOf(std::exchange(trace.model.pairs, {})))
          << "seed " << seed << ", step " << step;
    }
  }
}

class PackedPages : public RaceCheck, public testing::WithParamInterface<Page::Packing> {};
INSTANTIATE_TEST_SUITE_P(Packings, PackedPages,
                         testing::Values(Page::Packing::kNone, Page::Packing::kSheet,
                                         Page::Packing::kCells));

// A page is packed only until its first race, so these traces pack it again. An epoch's first
// access stands for its later ones, which may therefore skip a byte that has been found.
TEST_P(PackedPages, FindEachRacingByteByTheModelsStep) {
  size_t racing_bytes = 0;
  for (uint32_t seed = 0; seed < 90; ++seed) {
    Trace trace(seed, 3 + seed % 40, seed % 4 == 0 ? 8000 : 400, 1 + seed % 5,
                seed % 3 == 0 ? 8 : 4);
    std::set<uintptr_t> found;
    for (int step = 0; step < 150; ++step) {
      trace.Pack(GetParam());
      trace.Step();
      ASSERT_TRUE(std::ranges::includes(trace.model.pairs, trace.found)) << "seed " << seed;
      found.merge(BytesOf(std::exchange(trace.found, {})));
      ASSERT_TRUE(std::ranges::includes(found, BytesOf(std::exchange(trace.model.pairs, {}))))
          << "seed " << seed << ", step " << step;
    }
    racing_bytes += found.size();
  }
  EXPECT_GT(racing_bytes, 10'000);
}

TEST_P(PackedPages, KeepTheWholeStamp) {
  struct RememberingJudge : CollectingJudge {
    void Race(const Stamp& earlier, const Stamp&, uintptr_t, uint64_t) {
      stamps.push_back(earlier);
    }
    std::vector<Stamp> stamps;
  };
  std::set<RacingPair> unused;
  for (const uint32_t number : {1U, 0x1234'5U, 0x3f'ffffU, 0xff'ffffU, 0x3fff'ffffU}) {
    PageTable& shadow = EmptyShadow();
    shadow.Lock(kBase).lock.unlock();
    PackPages(shadow, GetParam());
    const Timeline first(MakeEpoch(Slot{700}, kMaxTime));
    const Timeline second(MakeEpoch(Slot{1}, 1));
    const Stamp write{first.Now(), MakeSite(number >> number % 2 * 2 | 1, AccessKind::kWrite),
                      number};
    RememberingJudge writer{{first, unused}, {}};
    RememberingJudge reader{{second, unused}, {}};
    CheckRegion(shadow, {kBase + 24, 8}, write, writer);
    CheckRegion(shadow, {kBase + 30, 1}, {second.Now(), MakeSite(2, AccessKind::kRead), 0}, reader);
    EXPECT_EQ(reader.stamps, std::vector{write});
  }
}

// Words in a fixed, scattered order.
class BulkUse : public RaceCheck {
 protected:
  Page::Packing PackingAfter(uint32_t words, uint32_t words_per_epoch) {
    for (uint32_t i = 0; i < words; ++i) {
      if (i % words_per_epoch == 0) timeline_.Tick();
      CollectingJudge judge{timeline_, found_};
      CheckRegion(shadow_, {kBase + i * 37 % 512 * 8, 4},
                  {timeline_.Now(), MakeSite(1, AccessKind::kWrite), 0}, judge);
    }
    return shadow_.Find(kBase)->packing;
  }

  PageTable& shadow_ = EmptyShadow();
  Timeline timeline_{MakeEpoch(Slot{0}, 1)};
  std::set<RacingPair> found_;
};

TEST_F(BulkUse, ChoosesThePackingByTheNumberOfStamps) {
  EXPECT_EQ(PackingAfter(100, 100), Page::Packing::kNone);
  EXPECT_EQ(PackingAfter(400, 400), Page::Packing::kSheet);
  EXPECT_EQ(PackingAfter(400, 1), Page::Packing::kCells);
  EXPECT_EQ(PackingAfter(10'000, 10'000), Page::Packing::kSheet);
}

TEST_F(BulkUse, EndsAtTheFirstRace) {
  ASSERT_EQ(PackingAfter(400, 400), Page::Packing::kSheet);
  timeline_ = Timeline(MakeEpoch(Slot{1}, 1));
  EXPECT_EQ(PackingAfter(10'000, 10'000), Page::Packing::kNone);
  EXPECT_EQ(BytesOf(found_).size(), 400 * 4);
}

class LeasedRead : public RaceCheck {
 protected:
  LeasedRead() {
    // Enough epochs to earn the lease, and to renew it.
    for (int i = 0; i < 40; ++i) {
      reader_.Release(released_);
      Read();
    }
    EXPECT_TRUE(shadow_.Find(kBase)->has_leases);
  }

  void Read() {
    const LineAccess access{kBase, 0xf0f, MakeSite(1, AccessKind::kRead)};
    const Stamp stamp{reader_.Now(), access.site, 0};
    const auto answer = leases_.Renew(shadow_, access, stamp.epoch, [] { return 0; });
    if (answer == ReadLeases::Answer::kRenewed || answer == ReadLeases::Answer::kRepeated) return;
    CollectingJudge judge{reader_, found_};
    CheckLines(shadow_, {&access, 1}, stamp, judge);
    if (answer == ReadLeases::Answer::kEarned) leases_.Open(shadow_, stamp);
  }

  void Write(const Region& region) {
    CollectingJudge judge{writer_, found_};
    CheckRegion(shadow_, region, {writer_.Now(), MakeSite(2, AccessKind::kWrite), 0}, judge);
  }

  PageTable& shadow_ = EmptyShadow();
  ReadLeases leases_{};
  Timeline reader_{MakeEpoch(Slot{0}, 1)};
  Timeline writer_{MakeEpoch(Slot{1}, 1)};
  Clock released_;
  std::set<RacingPair> found_;
};

TEST_F(LeasedRead, RacesWithAWriteThatKnowsAllButItsLastEpoch) {
  writer_.Acquire(released_);
  Write({kBase + 3, 2});
  EXPECT_EQ(BytesOf(found_), std::set{kBase + 3});
}

TEST_F(LeasedRead, PrecedesAWriteThatKnowsItsLastEpochAndIsCheckedAfterIt) {
  reader_.Release(released_);
  writer_.Acquire(released_);
  Write({kBase, kBytes});
  EXPECT_TRUE(found_.empty());
  Read();
  EXPECT_EQ(BytesOf(found_).size(), 8);
}

TEST_F(LeasedRead, RacesWithAWriteOnAPackedPage) {
  for (const auto packing : {Page::Packing::kSheet, Page::Packing::kCells}) {
    EmptyShadow();
    PackPages(shadow_, packing);
    for (int i = 0; i < 80; ++i) {
      reader_.Release(released_);
      Read();
    }
    EXPECT_TRUE(shadow_.Find(kBase)->has_leases);
    writer_.Acquire(released_);
    Write({kBase, 4});
    EXPECT_EQ(BytesOf(std::exchange(found_, {})).size(), 4);
  }
}

TEST_F(LeasedRead, IsRecordedAgainOnceItsBytesAreReused) {
  shadow_.Sweep(kBase, kBase + 16,
                [](Page& page, uintptr_t, uint32_t low, uint32_t high) { page.Erase(low, high); });
  Read();
  Write({kBase, 1});
  EXPECT_EQ(BytesOf(found_), std::set{kBase});
}

TEST_F(LeasedRead, StaysItsThreadsWhenTheTablePassesToAnother) {
  reader_ = Timeline(MakeEpoch(Slot{2}, 1));
  for (int i = 0; i < 80; ++i, reader_.Release(released_)) Read();
  writer_.Acquire(released_);
  Write({kBase, 1});
  EXPECT_EQ(BytesOf(found_), std::set{kBase});
}

TEST_F(RaceCheck, FindsEveryPairOfSitesWhileThereIsRoom) {
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    Trace trace(seed, 8, 100, 1);
    for (int step = 0; step < 10; ++step) trace.Step();
    ASSERT_EQ(trace.found, trace.model.pairs) << "seed " << seed;
  }
}

TEST_P(PackedPages, ConcurrentThreadsFindTheModelsRacingBytes) {
  constexpr int kThreads = 4;
  for (uint32_t seed = 0; seed < 12; ++seed) {
    PageTable& shadow = EmptyShadow();
    Model model;
    std::mt19937 random(seed);
    std::vector<RandomAccess> work[kThreads];
    for (int i = 0; i < 12 * kThreads; ++i) {
      const int thread = i % kThreads;
      const RandomAccess& access =
          work[thread].emplace_back(random, 20, 8000, seed % 2 == 0 ? 1 : 4);
      model.Access(thread, {{thread, 1}}, access.site, access.bytes);
    }
    std::set<RacingPair> found[kThreads];
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (uint32_t thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        Timeline timeline(MakeEpoch(Slot{thread}, 1));
        for (int round = 0; round < 5; ++round, timeline.Tick()) {
          for (const RandomAccess& access : work[thread]) {
            if (GetParam() != Page::Packing::kNone) PackPages(shadow, GetParam());
            access.Check(shadow, timeline, found[thread]);
          }
        }
      });
    }
    threads.clear();
    for (int thread = 1; thread < kThreads; ++thread) found[0].merge(found[thread]);
    ASSERT_EQ(BytesOf(found[0]), BytesOf(model.pairs)) << "seed " << seed;
  }
}

TEST_F(RaceCheck, ManyReadersOfOneTableCostOneRecordEach) {
  PageTable& shadow = EmptyShadow();
  std::set<RacingPair> found;
  for (uint32_t thread = 0; thread < 128; ++thread) {
    const Timeline timeline(MakeEpoch(Slot{thread}, 1));
    CollectingJudge judge{timeline, found};
    CheckRegion(shadow, {kBase, kBytes}, {timeline.Now(), MakeSite(1, AccessKind::kRead), 0},
                judge);
  }
  EXPECT_EQ(shadow.Find(kBase)->spans.Size(), 128);
  EXPECT_EQ(shadow.Find(kBase)->lines, nullptr);
}

TEST_F(RaceCheck, ALongRunStaysOneRecordForEachPage) {
  PageTable& shadow = EmptyShadow();
  Timeline timeline(MakeEpoch(Slot{0}, 1));
  std::set<RacingPair> found;
  CollectingJudge judge{timeline, found};
  for (int round = 0; round < 100; ++round, timeline.Tick()) {
    for (uintptr_t at = kBase; at < kBase + kBytes; at += 256) {
      CheckRegion(shadow, {at, 256}, {timeline.Now(), MakeSite(1, AccessKind::kWrite), 0}, judge);
    }
  }
  shadow.Sweep(kBase, kBase + kBytes, [](Page& page, auto...) {
    EXPECT_EQ(page.spans.Size(), 1);
    EXPECT_EQ(page.lines, nullptr);
  });
}

}  // namespace
}  // namespace racegate::engine
