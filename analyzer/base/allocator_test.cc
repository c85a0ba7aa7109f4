#include "analyzer/base/allocator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <random>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "analyzer/base/spin_lock.h"

namespace racegate::base {
namespace {

TEST(Allocator, BlocksThatPassBetweenThreadsNeverOverlap) {
  SpinLock lock;
  std::vector<std::span<uint8_t>> live;
  const auto retire = [](std::span<uint8_t> block) {
    EXPECT_EQ(std::ranges::count(block, block[0]), block.size());
    Deallocate(block.data(), block.size());
  };
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 20'000; ++i) {
        const size_t size = 1 + random() % (size_t{16} << random() % (i % 100 == 0 ? 13 : 6));
        std::span block(static_cast<uint8_t*>(Allocate(size)), size);
        std::ranges::fill(block, static_cast<uint8_t>(random()));
        const std::lock_guard hold(lock);
        if (live.size() < 2000) {
          live.push_back(block);
        } else {
          retire(std::exchange(live[random() % live.size()], block));
        }
      }
      ReleaseThreadCache();
    });
  }
  threads.clear();
  std::ranges::for_each(live, retire);
}

TEST(Allocator, LastingBlocksAreZeroAndApartInSmallAndHugePages) {
  for (int i = 0; i < 1000; ++i) {
    const size_t size = 1 + i * 997 % (32 << 10);
    const std::span block(static_cast<uint8_t*>(AllocateForGood(size)), size);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data()) % 128, 0);
    ASSERT_EQ(std::ranges::count(block, 0), size);
    std::ranges::fill(block, 1);
  }
}

// Under AddressSanitizer blocks come from malloc, which holds freed ones back.
#if !__has_feature(address_sanitizer)
TEST(Allocator, WhatOneThreadFreesAnotherReuses) {
  std::set<void*> seen;
  for (int round = 0; round < 50; ++round) {
    std::vector<void*> blocks(1000);
    for (void*& block : blocks) seen.insert(block = Allocate(48));
    std::jthread([&] {
      for (void* block : blocks) Deallocate(block, 48);
      ReleaseThreadCache();
    }).join();
  }
  EXPECT_LT(seen.size(), 3000);
}

TEST(Allocator, ALargeBlockIsKeptForItsSizeClass) {
  auto* block = static_cast<char*>(Allocate(200'000));
  block[100'000] = 7;
  Deallocate(block, 200'000);
  // A new mapping would have zeroes.
  auto* again = static_cast<char*>(Allocate(RoundUpToBlock(200'000)));
  EXPECT_EQ(again[100'000], 7);
  again[RoundUpToBlock(200'000) - 1] = 1;
  Deallocate(again, RoundUpToBlock(200'000));
}
#endif

}  // namespace
}  // namespace racegate::base
