#include "analyzer/engine/windows/launch_tree.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <vector>

namespace racegate::engine {
namespace {

using Order = LaunchTree::Order;

// A tree whose windows all take turns on one thread.
class LaunchTreeTest : public testing::Test {
 protected:
  // Returns a fresh epoch of the window.
  Epoch In(WindowId window) {
    const Epoch epoch = MakeEpoch(Slot{2}, ++time_);
    tree_.Run(window, epoch);
    return epoch;
  }
  WindowId Window(LaunchId launch) { return tree_.BeginWindow(launch); }
  LaunchId Launch(WindowId parent) { return tree_.BeginLaunch(parent, In(parent)); }
  void Release(WindowId window, int channel) {
    tree_.Release(window, Channel(channel), In(window));
  }
  bool Acquire(WindowId window, int channel) { return tree_.Acquire(window, Channel(channel)); }
  Order OrderOf(Epoch earlier, WindowId window) { return tree_.Compare(earlier, window).order; }
  void Reset() {
    tree_ = {};
    root_ = Launch(WindowId::kNone);
  }

  LaunchTree tree_;
  Time time_ = 0;
  LaunchId root_ = Launch(WindowId::kNone);
};

TEST_F(LaunchTreeTest, WindowsOfALaunchAreParallelAndTheRestIsForeign) {
  const Epoch before = In(WindowId::kNone);
  const WindowId first = Window(root_);
  const Epoch access = In(first);
  const Epoch between = In(WindowId::kNone);
  const WindowId second = Window(root_);
  EXPECT_EQ(OrderOf(access, first), Order::kOrdered);
  EXPECT_EQ(OrderOf(access, second), Order::kParallel);
  EXPECT_EQ(OrderOf(before, second), Order::kForeign);
  EXPECT_EQ(OrderOf(between, second), Order::kForeign);
  EXPECT_EQ(OrderOf(MakeEpoch(Slot{9}, TimeOf(access)), second), Order::kForeign);
  EXPECT_FALSE(tree_.Compare(access, second).earlier_side_ended);
  tree_.EndWindow(first);
  EXPECT_TRUE(tree_.Compare(access, second).earlier_side_ended);
}

TEST_F(LaunchTreeTest, FindsTheWindowOfEveryEpoch) {
  std::vector<std::pair<Epoch, WindowId>> runs;
  for (int count = 0; count < 70; ++count) {
    const WindowId window = Window(root_);
    runs.emplace_back(In(window), window);
    for (const auto& [epoch, owner] : runs) ASSERT_EQ(OrderOf(epoch, owner), Order::kOrdered);
  }
}

TEST_F(LaunchTreeTest, NestedWindowsPartAtTheirCommonLaunch) {
  const WindowId outer = Window(root_);
  const LaunchId inner = Launch(outer);
  const Epoch access = In(Window(inner));
  EXPECT_EQ(tree_.Compare(access, Window(inner)).launch, inner);
  tree_.EndLaunch(inner);
  EXPECT_EQ(OrderOf(access, outer), Order::kOrdered);
  EXPECT_EQ(OrderOf(access, Window(Launch(outer))), Order::kOrdered);
  const LaunchTree::Comparison cousin = tree_.Compare(access, Window(Launch(Window(root_))));
  EXPECT_EQ(cousin.order, Order::kParallel);
  EXPECT_EQ(cousin.launch, root_);
}

TEST_F(LaunchTreeTest, AReleaseOrdersOnlyWhatCameBefore) {
  const WindowId first = Window(root_);
  const WindowId second = Window(root_);
  const Epoch before = In(first);
  EXPECT_FALSE(Acquire(second, 1));
  Release(first, 1);
  const Epoch after = In(first);
  EXPECT_EQ(OrderOf(before, second), Order::kParallel);
  EXPECT_TRUE(tree_.Compare(before, second).earlier_side_released);
  EXPECT_FALSE(tree_.Compare(after, second).earlier_side_released);
  EXPECT_TRUE(Acquire(second, 1));
  EXPECT_FALSE(Acquire(second, 1));
  EXPECT_EQ(OrderOf(before, second), Order::kOrdered);
  EXPECT_EQ(OrderOf(after, second), Order::kParallel);
}

// Each window follows a few recent ones, so chains are long, fork, and leave some windows out.
TEST_F(LaunchTreeTest, WaypointsChangeNoAnswer) {
  int ordered = 0;
  int parallel = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    Reset();
    std::mt19937 random(seed);
    std::vector<Epoch> accesses;
    std::vector<std::set<Epoch>> released;
    for (int index = 0; index < 200; ++index) {
      const WindowId window = Window(root_);
      std::set<Epoch> known;
      for (unsigned sources = random() % 8 == 0 ? 0 : 2; sources > 0 && index > 0; --sources) {
        const int source = index - 1 - static_cast<int>(random() % std::min(index, 6));
        Acquire(window, 1 + source);
        known.insert(released[source].begin(), released[source].end());
      }
      for (const Epoch earlier : accesses) {
        ASSERT_EQ(OrderOf(earlier, window) == Order::kOrdered, known.contains(earlier)) << seed;
        ++(known.contains(earlier) ? ordered : parallel);
      }
      if (index % 10 == 0) known.insert(accesses.emplace_back(In(window)));
      Release(window, 1 + index);
      released.push_back(known);
      tree_.EndWindow(window);
    }
  }
  EXPECT_GT(ordered, 2'000);
  EXPECT_GT(parallel, 2'000);
}

TEST_F(LaunchTreeTest, KnowsAChannelThatOnlyCountsOneWay) {
  const WindowId window = Window(root_);
  tree_.Release(window, Channel{1}, In(window), Direction::kUp);
  tree_.Release(window, Channel{1}, In(window), Direction::kUp);
  EXPECT_TRUE(tree_.OnlyCounts(Channel{1}, Direction::kUp));
  EXPECT_FALSE(tree_.OnlyCounts(Channel{1}, Direction::kDown));
  tree_.Release(window, Channel{1}, In(window), Direction::kDown);
  for (const Direction direction : {Direction::kNone, Direction::kUp, Direction::kDown})
    EXPECT_FALSE(tree_.OnlyCounts(Channel{1}, direction));
}

TEST_F(LaunchTreeTest, AHandOverNeedsAGiverAfterTheAccessAndATaker) {
  const WindowId giver = Window(root_);
  const Epoch before = In(giver);
  tree_.Unlock(giver, before, /*informs=*/false);
  const Epoch after = In(giver);
  const WindowId taker = Window(root_);
  tree_.Unlock(taker, In(taker), /*informs=*/false);
  EXPECT_FALSE(tree_.MayBeHandedOver(before, taker, /*holds_lock=*/false));
  EXPECT_TRUE(tree_.MayBeHandedOver(before, taker, /*holds_lock=*/true));
  tree_.Unlock(taker, In(taker), /*informs=*/true);
  EXPECT_TRUE(tree_.MayBeHandedOver(before, taker, false));
  EXPECT_TRUE(tree_.MayBeHandedOver(before, Window(Launch(taker)), false));
  EXPECT_FALSE(tree_.MayBeHandedOver(after, taker, true));
  EXPECT_FALSE(tree_.MayBeHandedOver(before, Window(root_), false));
  EXPECT_EQ(OrderOf(before, taker), Order::kParallel);
}

TEST_F(LaunchTreeTest, AHandOverMayPassThroughOtherWindows) {
  const WindowId first = Window(root_);
  const Epoch access = In(first);
  Release(first, 1);
  const WindowId giver = Window(root_);
  const WindowId taker = Window(root_);
  tree_.Unlock(taker, In(taker), /*informs=*/true);
  EXPECT_FALSE(tree_.MayBeHandedOver(access, taker, false));
  Acquire(giver, 1);
  tree_.Unlock(giver, In(giver), /*informs=*/false);
  tree_.Unlock(taker, In(taker), /*informs=*/true);
  Release(taker, 2);
  const WindowId last = Window(root_);
  Acquire(last, 2);
  EXPECT_TRUE(tree_.MayBeHandedOver(access, last, false));
}

TEST_F(LaunchTreeTest, OnlyWindowsThatBothKnowTheirWorkerShareItsScratch) {
  const WindowId first = Window(root_);
  const Epoch access = In(first);
  const WindowId second = Window(root_);
  const LaunchId inner = Launch(second);
  tree_.IdentifyWorker(second, 0);
  EXPECT_FALSE(tree_.MayShareWorker(access, second));
  tree_.IdentifyWorker(first, 3);
  EXPECT_TRUE(tree_.MayShareWorker(access, second));
  EXPECT_TRUE(tree_.MayShareWorker(access, Window(inner)));
  EXPECT_FALSE(tree_.MayShareWorker(In(Window(inner)), Window(inner)));

  const WindowId elsewhere = Window(root_);
  tree_.Run(elsewhere, MakeEpoch(Slot{5}, 1));
  tree_.IdentifyWorker(elsewhere, 4);
  EXPECT_FALSE(tree_.MayShareWorker(access, elsewhere));
  tree_.IdentifyWorker(elsewhere, 3);
  EXPECT_TRUE(tree_.MayShareWorker(access, elsewhere));
}

// The model keeps, for each window and channel, the set of all accesses that it knows of.
TEST_F(LaunchTreeTest, AgreesWithAModel) {
  struct Running {
    WindowId id;
    LaunchId launch;
    std::set<Epoch> known;
    int children = 0;
    LaunchId launched{};
  };
  int parallel = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    Reset();
    std::mt19937 random(seed);
    // The longer runs take so many turns on a channel that their uses stretch.
    const bool brief = seed % 10 != 0;
    std::vector<Running> windows;
    windows.reserve(6);
    for (int i = 0; i < (brief ? 6 : 3); ++i) windows.push_back({Window(root_), root_, {}});
    std::map<int, std::set<Epoch>> channels;
    std::vector<Epoch> accesses;
    for (int step = 0; step < (brief ? 60 : 400) && !windows.empty(); ++step) {
      const size_t index = random() % windows.size();
      Running window = windows[index];
      if (window.children > 0) continue;
      const int channel = static_cast<int>(1 + random() % 3);
      const unsigned choice = random() % (brief ? 12 : 9);
      if (choice < 3) {
        Release(window.id, channel);
        channels[channel].insert(window.known.begin(), window.known.end());
      } else if (choice < 6) {
        Acquire(window.id, channel);
        window.known.insert(channels[channel].begin(), channels[channel].end());
      } else if (choice < 9) {
        for (const Epoch earlier : accesses) {
          const bool ordered = OrderOf(earlier, window.id) == Order::kOrdered;
          parallel += ordered ? 0 : 1;
          ASSERT_EQ(ordered, window.known.contains(earlier)) << seed;
        }
        window.known.insert(accesses.emplace_back(In(window.id)));
      } else if (choice == 9) {
        window.launched = Launch(window.id);
        for (; window.children < 2; ++window.children) {
          windows.push_back({Window(window.launched), window.launched, window.known});
        }
      } else if (window.launch != root_) {
        tree_.EndWindow(window.id);
        windows.erase(windows.begin() + static_cast<ptrdiff_t>(index));
        for (Running& parent : windows) {
          if (parent.children == 0 || parent.launched != window.launch) continue;
          parent.known.merge(window.known);
          if (--parent.children == 0) tree_.EndLaunch(window.launch);
        }
        continue;
      }
      windows[index] = window;
    }
  }
  EXPECT_GT(parallel, 10'000);
}

}  // namespace
}  // namespace racegate::engine
