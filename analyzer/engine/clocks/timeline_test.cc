#include "analyzer/engine/clocks/timeline.h"

#include <gtest/gtest.h>

#include "analyzer/engine/clocks/barrier.h"
#include "analyzer/engine/clocks/slot_pool.h"

namespace racegate::engine {
namespace {

class Threads : public testing::Test {
 protected:
  static bool Knows(const Timeline& thread, Epoch epoch) {
    return thread.Knowledge().All().Knows(epoch);
  }

  Timeline a_{MakeEpoch(Slot{0}, 1)};
  Timeline b_{MakeEpoch(Slot{1}, 1)};
  Timeline c_{MakeEpoch(Slot{77}, kMaxTime - 100)};
  const Epoch a_first_ = a_.Now();
  Clock variable_;
};

TEST_F(Threads, AnUpdateContinuesAReleaseSequenceAndAStoreEndsIt) {
  a_.AtomicWrite(variable_, /*release=*/true, /*continues_sequence=*/false);
  b_.AtomicWrite(variable_, /*release=*/false, /*continues_sequence=*/true);
  EXPECT_TRUE(variable_.All().Knows(a_first_));
  b_.AtomicWrite(variable_, /*release=*/false, /*continues_sequence=*/false);
  c_.AtomicLoad(variable_, LoadKind::kAcquire);
  EXPECT_FALSE(Knows(c_, a_first_));
}

TEST_F(Threads, FencesOrderWhatCameBeforeTheRelease) {
  a_.Fence(/*acquire=*/false, /*release=*/true);
  b_.AtomicLoad(*a_.ShareFenceClock(), LoadKind::kRelaxed);
  EXPECT_FALSE(Knows(b_, a_first_));
  b_.Fence(/*acquire=*/true, /*release=*/false);
  EXPECT_TRUE(Knows(b_, a_first_));
  EXPECT_FALSE(Knows(b_, a_.Now()));
}

TEST_F(Threads, AClaimStaysAClaimThroughRealEdges) {
  a_.Release(variable_);
  b_.AcquireClaimed(variable_);
  const Epoch b_first = b_.Now();
  Clock real;
  b_.Release(real);
  c_.Acquire(real);
  EXPECT_TRUE(Knows(c_, a_first_));
  EXPECT_FALSE(c_.Knowledge().Real().Knows(a_first_));
  EXPECT_TRUE(c_.Knowledge().Real().Knows(b_first));
}

TEST_F(Threads, LateTimesJoinExactly) {
  const Epoch late = c_.Now();
  c_.Release(variable_);
  a_.Acquire(variable_);
  EXPECT_TRUE(Knows(a_, late));
  EXPECT_FALSE(Knows(a_, c_.Now()));
  EXPECT_TRUE(a_.Knowledge().Knows(variable_));
  EXPECT_FALSE(b_.Knowledge().Knows(variable_));
}

TEST_F(Threads, ASlowThreadLeavesItsOwnRoundOfABarrier) {
  Barrier barrier(0);
  barrier.Arrive(a_);
  barrier.Arrive(b_);
  barrier.Depart(a_, /*claimed=*/false);
  const Epoch second_round = a_.Now();
  barrier.Arrive(a_);
  barrier.Depart(b_, /*claimed=*/false);
  EXPECT_TRUE(Knows(b_, a_first_));
  EXPECT_TRUE(b_.ForkJoin()->Knows(a_first_));
  EXPECT_FALSE(Knows(b_, second_round));
}

TEST_F(Threads, ALeaderGathersAndReleasesEveryRound) {
  Barrier barrier(0);
  for (int round = 0; round < 3; ++round) {
    const Epoch worker = b_.Now();
    barrier.Arrive(b_);
    barrier.Depart(a_, /*claimed=*/false);
    EXPECT_TRUE(Knows(a_, worker));
    const Epoch leader = a_.Now();
    barrier.Arrive(a_);
    barrier.Depart(b_, /*claimed=*/false);
    EXPECT_TRUE(Knows(b_, leader));
  }
}

TEST_F(Threads, ASlotIsReusedOnlyAfterAllThatItsThreadLeft) {
  SlotPool pool;
  ASSERT_EQ(SlotOf(pool.Take(nullptr)->epoch), Slot{0});
  ASSERT_EQ(SlotOf(pool.Take(nullptr)->epoch), Slot{1});
  pool.Return({.epoch = MakeEpoch(Slot{1}, 5), .last_access = 1, .last_nested_lock = 1});
  EXPECT_EQ(SlotOf(pool.Take(&a_)->epoch), Slot{2});
  b_.Release(variable_);
  a_.Acquire(variable_);
  EXPECT_EQ(SlotOf(pool.Take(&a_)->epoch), Slot{3});
  ForkJoinClock join;
  b_.ReleaseForkJoin(join);
  a_.AcquireForkJoin(join);
  EXPECT_EQ(pool.Take(&a_)->epoch, MakeEpoch(Slot{1}, 6));
}

}  // namespace
}  // namespace racegate::engine
