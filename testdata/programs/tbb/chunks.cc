// oneTBB's work is judged as parallel with no option. Each fault is made on one thread.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "testdata/programs/tbb/arena.h"

namespace {

using Range = tbb::blocked_range<int>;
constexpr int kCount = 64;
int cells[kCount + 1];

void ForEachIndex(int count, const std::function<void(int)>& body) {
  tbb::parallel_for(0, count, body, tbb::simple_partitioner());
}

// CLEAN-NOTE: worker-scratch
// CLEAN-REPORT: --explore
WINDOWS_SCENARIO(scratch_by_thread_index, "race") {
  ForEachIndex(kCount, [](int i) {
    ++Opaque(cells)[racy ? i / 32 : tbb::this_task_arena::current_thread_index()];  // RACE
  });
}

WINDOWS_SCENARIO(inner_loops_in_the_outer_ones_scratch, "race") {
  ForEachIndex(4, [](int) {
    int* mine = cells + 4 * tbb::this_task_arena::current_thread_index();
    tbb::this_task_arena::isolate([&] {
      ForEachIndex(4, [&](int i) { ++Opaque(mine)[racy ? 0 : i]; });  // RACE
    });
  });
}

// Chunks that run one after another share a copy of the body.
struct BodyWithScratch {
  BodyWithScratch() = default;
  BodyWithScratch(const BodyWithScratch&) {}
  void operator()(const Range& range) const {
    ++*Opaque(&calls);
    ++*Opaque(own.get());
    grown.push_back(range.begin());
    ++Opaque(output)[racy ? 0 : range.begin()];  // RACE: body_has_scratch
  }

  mutable int calls = 0;
  mutable std::vector<int> grown;
  std::unique_ptr<int> own = std::make_unique<int>();
  int* output = cells;
};

// CLEAN-NOT: possible data race
WINDOWS_SCENARIO(body_has_scratch, "race") {
  tbb::parallel_for(Range(0, kCount), BodyWithScratch());
}

WINDOWS_SCENARIO(function_against_its_spawner, "race") {
  int value = 1;
  tbb::task_group group;
  for (int i = 0; i < 3; ++i) {
    const std::vector<int> copied(4, i);
    group.run(
        [&value, copied] { *Opaque(copied[0] == 1 ? &value : cells + copied[1]) = 2; });  // RACE
  }
  if (racy) Use(*Opaque(&value));  // RACE
  group.wait();
  REQUIRE(*Opaque(&value) == 2);
}

WINDOWS_SCENARIO(groups_that_take_turns, "race") {
  tbb::task_group groups[2];
  for (int step = 0; step < 600; ++step) {
    groups[step % 2].wait();
    ++Opaque(cells)[racy ? 0 : step % 2];                         // RACE
    groups[step % 2].run([step] { ++Opaque(cells)[step % 2]; });  // RACE
  }
  for (tbb::task_group& group : groups) group.wait();
}

SCENARIO(functions_that_other_code_orders, "none") {
  RunInArena(4, [] {
    std::atomic<int> stage{0};
    const auto await = [&](int wanted) {
      while (stage.load() != wanted) usleep(50);
    };
    tbb::task_group group;
    group.run([&] { ++*Opaque(cells), stage = 1; });
    std::thread([&] {
      await(1);
      stage = 2;
    }).join();
    group.run([&] { await(2), ++*Opaque(cells); });
    group.wait();
  });
}

}  // namespace
