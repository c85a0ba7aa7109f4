// oneTBB's parallel algorithms. Each scenario writes its input before, and reads its result after.

#include <oneapi/tbb/blocked_range2d.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_scan.h>
#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <list>
#include <memory>
#include <numeric>
#include <vector>

#include "testdata/programs/tbb/arena.h"

namespace {

using Range = tbb::blocked_range<int>;
using Mode = tbb::filter_mode;
constexpr int kCount = 600;
constexpr int kSum = kCount * (kCount - 1) / 2;

std::vector<int> Numbers() {
  std::vector<int> numbers(kCount);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

int Sum(const std::vector<int>& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0);
}

template <typename Partitioner>
void DoubleRepeatedly(Partitioner&& partitioner) {
  std::vector<int> numbers = Numbers();
  for (int round = 0; round < 3; ++round) {
    Meeting meeting;
    const auto body = [&](const Range& range) {
      if (meeting.Errs()) numbers[0] = 0;  // RACE: for_auto, for_simple, for_static, for_affinity
      for (int i = range.begin(); i < range.end(); ++i) numbers[i] *= 2;
    };
    tbb::parallel_for(Range(0, kCount, 8), body, partitioner);
  }
  REQUIRE(racy || Sum(numbers) == 8 * kSum);
}

TBB_SCENARIO(for_auto, "race") { DoubleRepeatedly(tbb::auto_partitioner()); }
TBB_SCENARIO(for_simple, "race") { DoubleRepeatedly(tbb::simple_partitioner()); }
TBB_SCENARIO(for_static, "race") { DoubleRepeatedly(tbb::static_partitioner()); }
TBB_SCENARIO(for_affinity, "race") { DoubleRepeatedly(tbb::affinity_partitioner()); }

TBB_SCENARIO(for_tiles, "race") {
  constexpr int kSide = 24;
  const std::vector<int> input = Numbers();
  std::vector<int> output(kCount);
  Meeting meeting;
  tbb::parallel_for(tbb::blocked_range2d<int>(0, kSide, 4, 0, kSide, 4), [&](const auto& tile) {
    if (meeting.Errs()) output.back() = 1;  // RACE
    for (int y = tile.rows().begin(); y < tile.rows().end(); ++y) {
      for (int x = tile.cols().begin(); x < tile.cols().end(); ++x)
        output[x * kSide + y] = input[y * kSide + x];
    }
  });
  REQUIRE(output[1] == kSide);
}

TBB_SCENARIO(for_nested, "race") {
  std::vector<int> totals(8);
  Meeting meeting;
  tbb::parallel_for(0, 8, [&](int row) {
    std::vector<int> numbers = Numbers();
    tbb::parallel_for(0, kCount, [&](int i) { numbers[i] += row; });
    totals[meeting.Errs() ? 0 : row] = Sum(numbers);  // RACE
  });
  REQUIRE(racy || totals[7] == kSum + 7 * kCount);
}

TBB_SCENARIO(for_throws, "race") {
  std::vector<int> visits(kCount);
  Meeting meeting;
  try {
    tbb::parallel_for(0, kCount, [&](int i) {
      const bool met = meeting.Join();
      ++visits[met && racy ? 0 : i];  // RACE
      if (met) throw std::vector<int>(3, i);
    });
    REQUIRE(false);
  } catch (const std::vector<int>& thrown) {
    REQUIRE(thrown[0] == thrown[2] && Sum(visits) >= 1);
  }
}

TBB_SCENARIO(for_cancelled, "race") {
  std::vector<int> visits(kCount);
  Meeting meeting;
  tbb::task_group_context context;
  const auto body = [&](int i) {
    ++visits[meeting.Errs() ? 0 : i];  // RACE
    if (i % 50 == 49) context.cancel_group_execution();
  };
  tbb::parallel_for(0, kCount, body, context);
  REQUIRE(context.is_group_execution_cancelled() && Sum(visits) >= 1);
}

TBB_SCENARIO(reduce_lambda, "race") {
  const std::vector<int> numbers = Numbers();
  int latest = 0;
  Meeting meeting;
  const auto count = [&](const Range& range, std::vector<int> bins) {
    if (meeting.Errs()) latest = range.begin();  // RACE
    for (int i = range.begin(); i < range.end(); ++i) ++bins[numbers[i] % 4];
    return bins;
  };
  const auto merge = [](std::vector<int> left, const std::vector<int>& right) {
    for (size_t bin = 0; bin < left.size(); ++bin) left[bin] += right[bin];
    return left;
  };
  REQUIRE(Sum(tbb::parallel_reduce(Range(0, kCount), std::vector<int>(4), count, merge)) == kCount);
  Use(latest);
}

struct Summer {
  Summer(std::vector<int>& numbers, Meeting& meeting) : numbers(numbers), meeting(meeting) {}
  Summer(const Summer& other, tbb::split) : Summer(other.numbers, other.meeting) {}
  void operator()(const Range& range) {
    if (meeting.Errs()) numbers[0] = 0;  // RACE: reduce_body, reduce_deterministic
    for (int i = range.begin(); i < range.end(); ++i) sum += numbers[i];
  }
  void join(const Summer& other) { sum += other.sum; }

  std::vector<int>& numbers;
  Meeting& meeting;
  int sum = 0;
};

TBB_SCENARIO(reduce_body, "race") {
  std::vector<int> numbers = Numbers();
  Meeting meeting;
  Summer summer(numbers, meeting);
  tbb::parallel_reduce(Range(0, kCount), summer);
  REQUIRE(summer.sum == kSum);
}

TBB_SCENARIO(reduce_deterministic, "race") {
  std::vector<int> numbers = Numbers();
  Meeting meeting;
  Summer summer(numbers, meeting);
  tbb::parallel_deterministic_reduce(Range(0, kCount, 16), summer);
  REQUIRE(summer.sum == kSum);
}

TBB_SCENARIO(scan, "race") {
  const std::vector<int> numbers = Numbers();
  std::vector<int> sums(kCount);
  Meeting meeting;
  const auto scan = [&](const Range& range, int sum, bool is_final) {
    if (meeting.Errs()) sums[0] = sum;  // RACE
    for (int i = range.begin(); i < range.end(); ++i) {
      sum += numbers[i];
      if (is_final) sums[i] = sum;
    }
    return sum;
  };
  REQUIRE(tbb::parallel_scan(Range(0, kCount), 0, scan, std::plus<>()) == kSum);
  REQUIRE(sums.back() == kSum);
}

// oneTBB compares the first ten elements before it shares out any work.
TBB_SCENARIO(sort, "race") {
  std::vector<int> keys(5000);
  for (size_t i = 0; i < keys.size(); ++i)
    keys[i] = static_cast<int>(i < 100 ? i : 100 + i * 7919 % 4900);
  int latest = 0;
  Meeting meeting;
  tbb::parallel_sort(keys, [&](int left, int right) {
    if (left > 20 && meeting.Errs()) latest = left;  // RACE
    return left < right;
  });
  REQUIRE(std::ranges::is_sorted(keys));
  Use(latest);
}

TBB_SCENARIO(invoke, "race") {
  std::vector<int> numbers = Numbers();
  Meeting meeting;
  const auto task = [&](int index) {
    return [&, index] { numbers[meeting.Errs() ? 0 : index] = 0; };  // RACE
  };
  tbb::parallel_invoke(task(0), task(1), task(2), task(3), task(4));
  REQUIRE(racy || Sum(numbers) == kSum - 10);
}

TBB_SCENARIO(for_each_list, "race") {
  std::list<int> numbers(100, 1);
  Meeting meeting;
  tbb::parallel_for_each(numbers, [&](int& number) {
    ++(meeting.Errs() ? numbers.back() : number);  // RACE
  });
  REQUIRE(racy || std::accumulate(numbers.begin(), numbers.end(), 0) == 200);
}

TBB_SCENARIO(for_each_feeder, "race") {
  std::vector<int> depths(256);
  const int roots[] = {1};
  Meeting meeting;
  tbb::parallel_for_each(roots, [&](int node, tbb::feeder<int>& feeder) {
    if (node > 1 && meeting.Errs()) ++depths[0];  // RACE
    for (int child = 2 * node; child < 2 * node + 2 && child < 256; ++child) {
      depths[child] = depths[node] + 1;
      feeder.add(child);
    }
  });
  REQUIRE(depths.back() == 7);
}

// The stages reuse a ring of as many buffers as there are tokens.
TBB_SCENARIO(pipeline_ring, "race") {
  constexpr int kTokens = 4;
  int ring[kTokens];
  int next = 0;
  int sum = 0;
  Meeting meeting;
  const auto read = [&](tbb::flow_control& control) {
    if (next == kCount) control.stop();
    ring[next % kTokens] = next;
    return next++ % kTokens;
  };
  const auto work = [&](int slot) {
    ring[meeting.Errs() ? 0 : slot] *= 2;  // RACE
    return slot;
  };
  tbb::parallel_pipeline(
      kTokens,
      tbb::make_filter<void, int>(Mode::serial_in_order, read) &
          tbb::make_filter<int, int>(Mode::parallel, work) &
          tbb::make_filter<int, void>(Mode::serial_in_order, [&](int slot) { sum += ring[slot]; }));
  REQUIRE(racy || sum == 2 * kSum);
}

TBB_SCENARIO(pipeline_ring_of_many_tokens, "none") {
  constexpr int kTokens = 1500;
  static int ring[kTokens];
  int next = 0;
  const auto read = [&](tbb::flow_control& control) {
    if (next == 2 * kTokens) control.stop();
    ring[next % kTokens] = next;
    return next++ % kTokens;
  };
  tbb::parallel_pipeline(
      kTokens,
      tbb::make_filter<void, int>(Mode::serial_in_order, read) &
          tbb::make_filter<int, void>(Mode::serial_in_order, [](int slot) { Use(ring[slot]); }));
}

// The second call of the last filter begins only when the first has ended.
TBB_SCENARIO(pipeline_filter_not_serial, "race") {
  using Item = std::unique_ptr<int>;
  int next = 0;
  int sum = 0;
  Meeting meeting;
  Turn turn;
  const auto read = [&](tbb::flow_control& control) {
    if (next == 2) control.stop();
    return std::make_unique<int>(++next);
  };
  const auto hold = [&](Item item) {
    meeting.Join();
    turn.Await(*item - 1);
    if (*item == 2) usleep(2000);
    return item;
  };
  const auto add = [&](Item item) {
    sum += *item;  // RACE
    turn.Pass();
  };
  tbb::parallel_pipeline(
      4, tbb::make_filter<void, Item>(Mode::serial_out_of_order, read) &
             tbb::make_filter<Item, Item>(Mode::parallel, hold) &
             tbb::make_filter<Item, void>(racy ? Mode::parallel : Mode::serial_out_of_order, add));
  REQUIRE(sum == 3);
}

TBB_SCENARIO(pipeline_parallel_input, "race") {
  std::vector<int> numbers = Numbers();
  int next = 0;
  Meeting meeting;
  const auto read = [&](tbb::flow_control& control) {
    const int index = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
    if (index >= kCount) control.stop();
    if (index < kCount) ++numbers[meeting.Errs() ? 0 : index];  // RACE
    return index;
  };
  int sum = 0;
  tbb::parallel_pipeline(8, tbb::make_filter<void, int>(Mode::parallel, read) &
                                tbb::make_filter<int, void>(Mode::serial_in_order, [&](int index) {
                                  sum += numbers[index];
                                }));
  REQUIRE(racy || sum == kSum + kCount);
}

TBB_SCENARIO(pipeline_throws, "race") {
  using Item = std::vector<int>;
  int made = 0;
  int latest = 0;
  Meeting meeting;
  const auto read = [&](tbb::flow_control&) { return Item(2, ++made); };
  const auto check = [&](const Item& item) {
    if (meeting.Errs()) latest = item[0];  // RACE
    if (item[0] == 40) throw 40;
  };
  try {
    tbb::parallel_pipeline(8, tbb::make_filter<void, Item>(Mode::serial_in_order, read) &
                                  tbb::make_filter<Item, void>(Mode::parallel, check));
  } catch (int) {
    Use(latest);
  }
  REQUIRE(made >= 40);
}

TBB_SCENARIO(pipeline_of_one_filter, "none") {
  int calls = 0;
  tbb::parallel_pipeline(3, tbb::make_filter<void, void>(Mode::serial_in_order, [&](auto& control) {
                           if (++calls == 20) control.stop();
                         }));
  REQUIRE(calls == 20);
}

}  // namespace
