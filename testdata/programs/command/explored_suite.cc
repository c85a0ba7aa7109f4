// A GoogleTest suite for explore_test.py. Each test notes in the file "log" that it ran.

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

namespace {

class Logged : public testing::Test {
  void SetUp() override {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    std::ofstream("log", std::ios::app) << std::string(test.name()) + "\n";
  }
};
using Sound = Logged;
using Faulty = Logged;
using Uncontrolled = Logged;

template <typename Work>
void OnTwoThreads(const Work& work) {
  std::thread other(work);
  work();
  other.join();
}

// Less than `2 * rounds` only if one thread stops between a load and its store.
int CountInTwoSteps(int rounds) {
  std::atomic<int> count = 0;
  OnTwoThreads([&] {
    for (int i = 0; i < rounds; ++i) count = count + 1;
  });
  return count;
}

int CountAtomically() {
  std::atomic<int> count = 0;
  OnTwoThreads([&] {
    for (int i = 0; i < 20; ++i) ++count;
  });
  return count;
}

TEST_F(Sound, Alone) { EXPECT_GT(getpid(), 0); }

TEST_F(Faulty, Crashes) {
  if (CountInTwoSteps(20) != 40) std::abort();
}

TEST_F(Faulty, Miscounts) { EXPECT_EQ(CountInTwoSteps(20), 40); }

TEST_F(Faulty, Races) {
  static std::mutex mutex;
  static int setting;
  std::thread late([] {
    std::unique_lock{mutex}.unlock();
    setting = 2;
  });
  {
    const std::lock_guard lock(mutex);
    setting = 1;
  }
  late.join();
  EXPECT_NE(setting, 0);
}

TEST_F(Faulty, InTheUsualSchedule) {
  std::atomic<bool> started = false;
  std::thread worker([&] { started = true; });
  EXPECT_TRUE(started);
  worker.join();
}

TEST_F(Sound, Threads) { EXPECT_EQ(CountAtomically(), 40); }

TEST_F(Uncontrolled, ReadsInput) {
  int expected = 0;
  std::cin >> expected;
  EXPECT_EQ(CountAtomically(), expected);
}

TEST_F(Uncontrolled, FailsTheThirdTime) {
  const auto logged = std::ifstream("log", std::ios::ate).tellg();
  EXPECT_NE(logged, 3 * sizeof "FailsTheThirdTime");
  EXPECT_EQ(CountAtomically(), 40);
}

TEST_F(Uncontrolled, AlwaysFails) { EXPECT_EQ(CountAtomically(), 41); }

}  // namespace
