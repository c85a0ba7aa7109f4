// How many records a line keeps. shadow_test.cc has what they find.

#include "analyzer/engine/shadow/line.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace racegate::engine {
namespace {

// Only a thread's own accesses precede each other.
struct ProgramOrder {
  static void BeginSpans(const Region&) {}
  static void BeginLine(uintptr_t, uint64_t) {}
  bool Precedes(const Stamp& earlier) const { return SlotOf(earlier.epoch) == slot; }
  bool Represents(const Stamp&, const Stamp&) const { return represents; }
  static void Race(const Stamp&, const Stamp&, uintptr_t, uint64_t) { ADD_FAILURE(); }
  static void Overwritten(Site, Attachments&, uintptr_t, uint64_t) {}

  Slot slot;
  bool represents = false;
};

Site HotRead(uint32_t place) { return MakeSite(place, AccessKind::kRead, Retention::kNone); }
Stamp ReadBy(uint32_t thread, Time time = 1) {
  return {MakeEpoch(Slot{thread}, time), HotRead(1), 0};
}

class LineTest : public testing::Test {
 protected:
  ~LineTest() override { line_.Erase(~uint64_t{0}); }

  void Read(uint32_t thread, uint64_t mask, bool represents = false) {
    ProgramOrder order{Slot{thread}, represents};
    line_.Check(0, mask, ReadBy(thread), order);
  }

  void CheckAll(const std::vector<LineAccess>& accesses, Time time = 1) {
    ProgramOrder order{Slot{0}};
    line_.CheckAll(0, accesses, ReadBy(0, time), order);
  }

  std::vector<uint64_t> Masks() {
    std::vector<uint64_t> masks;
    line_.ForEach([&](const Stamp&, uint64_t mask) { masks.push_back(mask); });
    std::ranges::sort(masks);
    return masks;
  }

  Line line_{};
};

TEST_F(LineTest, AnAccessThatAnotherRepresentsLeavesNoRecord) {
  Read(0, 0xff);
  for (uint32_t thread = 1; thread < 100; ++thread) Read(thread, 0xff, /*represents=*/true);
  EXPECT_EQ(Masks(), std::vector<uint64_t>{0xff});
  Read(100, 0xff0, /*represents=*/true);
  EXPECT_EQ(Masks(), (std::vector<uint64_t>{0xff, 0xf00}));
}

TEST_F(LineTest, TheSameHoldsBesideAnOverflow) {
  for (uint32_t thread = 0; thread < 20; ++thread) Read(thread, 0xff);
  for (uint32_t thread = 20; thread < 100; ++thread) Read(thread, 0xff, /*represents=*/true);
  EXPECT_EQ(Masks().size(), 20);
}

TEST_F(LineTest, ManyReadersKeepOneRecordEach) {
  for (int round = 0; round < 3; ++round) {
    for (uint32_t thread = 0; thread < 200; ++thread) Read(thread, 0xff);
  }
  EXPECT_EQ(Masks().size(), 200);
}

TEST_F(LineTest, ABatchLeavesNoRecordOfAReadThatItsOtherAccessesCover) {
  CheckAll({{0x00ff, HotRead(1)},
            {0x0ff0, HotRead(2)},
            {0xff00, HotRead(3)},
            {0xf0000, HotRead(4)},
            {0xf0000, MakeSite(5, AccessKind::kWrite, Retention::kNone)}});
  EXPECT_EQ(Masks(), (std::vector<uint64_t>{0x00ff, 0xff00, 0xf0000}));
}

TEST_F(LineTest, BatchesOfOneEpochExtendTheirRecords) {
  for (uint32_t byte = 0; byte < kLineBytes; ++byte) CheckAll({{uint64_t{1} << byte, HotRead(1)}});
  EXPECT_EQ(Masks(), std::vector{~uint64_t{0}});
}

TEST_F(LineTest, ABatchGoesThroughAnOverflowOfAnyLength) {
  for (uint32_t thread = 1; thread <= 150; ++thread) Read(thread, 0xffff);
  for (Time time = 1; time <= 40; ++time) {
    std::vector<LineAccess> accesses;
    accesses.reserve(16);
    for (uint32_t byte = 0; byte < 16; ++byte) accesses.push_back({1U << byte, HotRead(byte + 1)});
    CheckAll(accesses, time);
    ASSERT_EQ(Masks().size(), 150 + 16);
  }
}

TEST_F(LineTest, ARepeatHasTheSameStampAndNoNewByte) {
  for (uint32_t thread = 0; thread < 20; ++thread) Read(thread, 0xff);
  EXPECT_TRUE(line_.IsCostlyRepeat(ReadBy(19), 0x0f));
  EXPECT_FALSE(line_.IsCostlyRepeat(ReadBy(19), 0x1ff));
  EXPECT_FALSE(line_.IsCostlyRepeat(ReadBy(19, 2), 0x0f));
}

}  // namespace
}  // namespace racegate::engine
