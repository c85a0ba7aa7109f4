// oneTBB under --all-schedules.

#include <oneapi/tbb/combinable.h>
#include <oneapi/tbb/concurrent_hash_map.h>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/concurrent_unordered_map.h>
#include <oneapi/tbb/concurrent_vector.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/spin_mutex.h>
#include <oneapi/tbb/task_group.h>

#include <functional>
#include <map>
#include <vector>

#include "testdata/programs/tbb/arena.h"

namespace {

using Range = tbb::blocked_range<int>;
constexpr int kCount = 64;

// RACY-REPORT: tbb::parallel_for
WINDOWS_SCENARIO(loop_overlap, "race") {
  int cells[kCount + 1] = {};
  for (int round = 0; round < 2; ++round) {
    tbb::parallel_for(Range(0, kCount), [&](const Range& range) {
      int own[4] = {};
      Opaque(own)[0] = 1;
      for (int i = range.begin(); i < range.end() + racy; ++i) cells[i] += own[0];  // RACE
    });
  }
}

void ForEachIndex(int count, const std::function<void(int)>& body) {
  tbb::parallel_for(0, count, body);
}

WINDOWS_SCENARIO(nested_loops, "race") {
  int common[8];
  ForEachIndex(8, [&](int row) {
    int own[8];
    int* cells = racy ? common : own;
    ForEachIndex(8, [&](int i) { cells[i] = row; });  // RACE
    if (!racy) ForEachIndex(8, [&](int i) { Use(own[7 - i]); });
  });
}

WINDOWS_SCENARIO(lock_excludes_but_does_not_order, "race") {
  tbb::spin_mutex mutex;
  int count = 0;
  ForEachIndex(kCount, [&](int) {
    tbb::spin_mutex::scoped_lock lock(mutex);
    if (racy) lock.release();
    ++count;  // RACE
  });
}

WINDOWS_SCENARIO(loop_throws, "race") {
  int cells[kCount] = {};
  try {
    ForEachIndex(kCount, [&](int i) {
      ++cells[racy ? 0 : i];  // RACE
      if (i == 40) throw i;
    });
  } catch (int) {
    ForEachIndex(kCount, [&](int i) { ++cells[kCount - 1 - i]; });
  }
}

WINDOWS_SCENARIO(thread_specific_storage, "race") {
  tbb::enumerable_thread_specific<std::vector<int>> lists(16);
  tbb::enumerable_thread_specific<std::map<int, int>> maps;
  tbb::combinable<int> counts;
  int total = 0;
  Use(lists.local().size());
  for (int round = 0; round < 2; ++round) {
    ForEachIndex(kCount, [&](int i) {
      ++lists.local()[0];
      lists.local().push_back(i);
      ++maps.local()[i % 5];
      ++(racy ? total : counts.local());  // RACE
    });
  }
  REQUIRE(total + counts.combine(std::plus<>()) == 2 * kCount);
}

void FillContainers() {
  tbb::concurrent_vector<int> vector;
  tbb::concurrent_queue<int> queue;
  tbb::concurrent_hash_map<int, int> hash_map;
  tbb::concurrent_unordered_map<int, int> map;
  ForEachIndex(24, [&](int i) {
    ++*vector.push_back(i);
    queue.push(i);
    if (int popped; i % 3 != 0) queue.try_pop(popped);
    Use(map.emplace(i / 2, i).first->second);
    decltype(hash_map)::accessor entry;
    hash_map.insert(entry, i % 5);
    ++entry->second;
  });
}

SCENARIO(concurrent_containers, "none") { RunInArena(8, FillContainers); }

// RACY-REPORT: tbb::parallel_reduce
WINDOWS_SCENARIO(reduction_by_lambda, "race") {
  std::vector<int> cells(kCount + 1);
  const auto collect = [&](const Range& range, std::vector<int> list) {
    for (int i = range.begin(); i < range.end() + racy; ++i) list.push_back(++cells[i]);  // RACE
    return list;
  };
  const auto append = [](std::vector<int> left, const std::vector<int>& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
  };
  const auto list = tbb::parallel_reduce(Range(0, kCount), std::vector<int>(1), collect, append);
  REQUIRE(list.size() > kCount);
}

int chunks;

struct Histogram {
  Histogram() = default;
  Histogram(Histogram&, tbb::split) {}
  void operator()(const Range& range) {
    for (int i = range.begin(); i < range.end(); ++i) ++bins[i % 4];
    if (racy) ++chunks;  // RACE: reduction_by_body
  }
  void join(const Histogram& other) {
    for (size_t bin = 0; bin < bins.size(); ++bin) bins[bin] += other.bins[bin];
  }
  std::vector<int> bins = std::vector<int>(4);
};

WINDOWS_SCENARIO(reduction_by_body, "race") {
  Histogram histogram;
  tbb::parallel_reduce(Range(0, kCount), histogram);
  tbb::parallel_deterministic_reduce(Range(0, kCount, 8), histogram);
  REQUIRE(histogram.bins[3] == kCount / 2);
}

// Returns before the tasks run, so their frames take the place of its own.
[[gnu::noinline]] void SpawnAll(tbb::task_group& group, int* cells) {
  char large[8192];
  Opaque(large)[0] = 0;
  for (int i = 0; i < 4; ++i) {
    group.run([=] {
      int own[64] = {};
      cells[racy ? 0 : i] += ++Opaque(own)[0];  // RACE: group
    });
  }
}

// RACY-REPORT: tbb::task_group
WINDOWS_SCENARIO(group, "race") {
  int cells[4] = {};
  tbb::task_group group;
  SpawnAll(group, cells);
  group.wait();
  group.run_and_wait([&] { ++cells[3]; });
}

WINDOWS_SCENARIO(groups_of_one_context, "race") {
  int cells[2] = {};
  tbb::task_group_context context;
  tbb::task_group group(context);
  tbb::task_group other(context);
  group.run([&] { ++cells[0]; });  // RACE
  other.wait();
  group.run([&] { ++cells[racy ? 0 : 1]; });  // RACE
  group.wait();
}

// A task follows what its spawner did before, but not what it does next.
WINDOWS_SCENARIO(task_spawns_a_sibling, "race") {
  int value = 0;
  tbb::task_group group;
  group.run([&] {
    if (!racy) *Opaque(&value) = 1;
    group.run([&] { ++value; });    // RACE
    if (racy) *Opaque(&value) = 1;  // RACE
  });
  group.wait();
}

int leaves;

int Fibonacci(int n) {
  if (n < 2) {
    if (racy) ++leaves;  // RACE: recursive_groups
    return n;
  }
  int left = 0;
  int right = 0;
  tbb::task_group group;
  group.run([&] { left = Fibonacci(n - 1); });
  group.run_and_wait([&] { right = Fibonacci(n - 2); });
  return left + right;
}

WINDOWS_SCENARIO(recursive_groups, "race") { REQUIRE(Fibonacci(10) == 55); }

}  // namespace
