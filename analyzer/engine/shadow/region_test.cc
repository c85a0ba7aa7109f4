#include "analyzer/engine/shadow/region.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <set>
#include <vector>

namespace racegate::engine {
namespace {

using Bytes = std::set<uintptr_t>;

void Insert(Bytes& bytes, const Region& region) {
  EXPECT_TRUE(region.count == 1 || region.stride > region.size);
  for (uint64_t i = 0; i < region.count * region.size; ++i) {
    bytes.insert(region.begin + i / region.size * region.stride + i % region.size);
  }
}

Bytes BytesOf(const Region& region) {
  Bytes bytes;
  Insert(bytes, region);
  return bytes;
}

Region RandomRegion(std::mt19937& random) {
  return MakeRegion(100 + random() % 24, 1 + random() % 4, 1 + random() % 8, 1 + random() % 4);
}

TEST(Region, MergeGivesTheExactUnionAndCoversIsNeverWrong) {
  std::mt19937 random(1);
  int merges = 0;
  for (int i = 0; i < 50'000; ++i) {
    const Region a = RandomRegion(random);
    const Region b = RandomRegion(random);
    Bytes both = BytesOf(a);
    Insert(both, b);
    if (Covers(a, b)) ASSERT_EQ(BytesOf(a), both);
    Region merged = a;
    const bool did = Merge(merged, b);
    ASSERT_EQ(BytesOf(merged), did ? both : BytesOf(a));
    merges += did ? 1 : 0;
  }
  EXPECT_GT(merges, 5'000);
}

TEST(Region, FlattenKeepsExactlyTheBytesOfALoopNest) {
  std::mt19937 random(2);
  for (int i = 0; i < 5'000; ++i) {
    std::vector<Loop> storage(random() % 4);
    for (Loop& loop : storage) loop = {static_cast<int64_t>(random() % 41) - 20, 1 + random() % 5};
    const Region element{1000, 1 + random() % 6};
    Bytes expected;
    ForEachRegion(element, storage, [&](const Region& part) { Insert(expected, part); });
    std::span<Loop> loops(storage);
    const Region region = Flatten(element.begin, element.size, loops);
    Bytes actual;
    ForEachRegion(region, loops, [&](const Region& part) { Insert(actual, part); });
    ASSERT_EQ(actual, expected);
  }
}

TEST(Region, FlattenMakesOneRunOfAMatrixWalkedByColumns) {
  Loop storage[] = {{400, 50}, {4, 100}};
  std::span<Loop> loops(storage);
  EXPECT_EQ(Flatten(64, 4, loops), (Region{64, 20'000}));
  EXPECT_TRUE(loops.empty());
}

TEST(ByteSet, FindsRowsInAnyOrder) {
  ByteSet set;
  for (int row = 63; row >= 0; --row) {
    set.Add(1004 + row * 100, 8);
    set.Add(1000 + row * 100, 4);
  }
  EXPECT_EQ(set.Regions(), (base::Vector<Region>{{1000, 12, 100, 64}}));
}

Bytes BytesOf(ByteSet set) {
  Bytes bytes;
  for (const Region& region : set.Regions()) {
    EXPECT_TRUE(bytes.empty() || region.begin > *bytes.rbegin() + 1);
    Insert(bytes, region);
  }
  EXPECT_EQ(set.Size(), bytes.size());
  return bytes;
}

TEST(ByteSet, HoldsWhatASetOfBytesHolds) {
  std::mt19937 random(4);
  for (int round = 0; round < 2000; ++round) {
    ByteSet sets[2];
    Bytes models[2];
    for (uint32_t left = random() % 30; left > 0; --left) {
      Region region = RandomRegion(random);
      region.begin += random() % 300;
      ByteSet added;
      for (uint64_t i = 0; i < region.count; ++i) {
        added.Add(region.begin + i * region.stride, region.size);
      }
      if (random() % 2 == 0) added.Regions();
      sets[left % 2].Add(added);
      Insert(models[left % 2], region);
    }
    ASSERT_EQ(BytesOf(sets[0]), models[0]);
    Bytes both;
    std::ranges::set_intersection(models[0], models[1], std::inserter(both, both.end()));
    ASSERT_EQ(BytesOf(sets[0].Intersection(sets[1])), both);
    const uintptr_t low = 100 + random() % 300;
    const uintptr_t high = low + 1 + random() % 100;
    ASSERT_EQ(BytesOf(sets[1].Within(low, high)),
              Bytes(models[1].lower_bound(low), models[1].lower_bound(high)));
  }
}

TEST(ByteSet, NeverTakesInAGap) {
  ByteSet set;
  uint64_t size = 0;
  for (uint64_t i = 100'000; i > 0; --i) {
    set.Add(10 * i, 1 + i % 3);
    size += 1 + i % 3;
  }
  EXPECT_EQ(set.Size(), size);
}

}  // namespace
}  // namespace racegate::engine
