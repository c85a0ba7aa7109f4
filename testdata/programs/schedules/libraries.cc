// Stock oneTBB and libomp under the scheduler.

#include <omp.h>
#include <tbb/concurrent_queue.h>
#include <tbb/concurrent_unordered_map.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "testdata/harness/scenario.h"

SCENARIO(libraries_follow_the_processor_count, "none") {
  const int processors = static_cast<int>(std::thread::hardware_concurrency());
  REQUIRE(tbb::this_task_arena::max_concurrency() == processors);
  std::atomic<int> team = 0;
#pragma omp parallel
  ++team;
  REQUIRE(team == processors);
}

// RACY-REPORT: processors
SCENARIO(buffers_for_four_threads, "race") {
  static int sums[64];
#pragma omp parallel
  ++sums[omp_get_thread_num() % (racy ? 4 : 64)];  // RACE
  Opaque(sums);
}

SCENARIO(tasks_that_check_and_then_act, "failure") {
  static std::mutex mutex;
  static int packed;
  const auto pack_once = [&] {
    std::unique_lock lock(mutex);
    if (packed != 0) return;
    if (racy) lock.unlock(), lock.lock();
    ++packed;
  };
  tbb::parallel_for(0, 8, [&](int) { pack_once(); });
  if (packed != 1) std::abort();  // RACE
}

SCENARIO(critical_sections_that_check_and_then_act, "failure") {
  static int slots_left = 1;
#pragma omp parallel num_threads(2)
  {
    bool has_room = false;
#pragma omp critical
    {
      has_room = slots_left > 0;
      if (has_room && !racy) --slots_left;
    }
#pragma omp critical
    if (has_room && racy) --slots_left;
  }
  if (slots_left != 0) std::abort();  // RACE
}

// libomp's own waits for tasks never yield.
SCENARIO(waits_for_tasks_on_another_thread, "none") {
  static std::atomic<int> steps;
  static int tile;
  const auto update = [] {
    for (int i = 0; i < 4; ++i) ++steps;
    ++tile;
  };
#pragma omp parallel num_threads(3)
#pragma omp single
  {
#pragma omp task
    update();
#pragma omp taskwait
#pragma omp taskgroup
    {
#pragma omp task
      {
#pragma omp task
        update();
      }
    }
#pragma omp task depend(out : tile)
    update();
#pragma omp taskwait depend(in : tile)
    REQUIRE(tile == 3);
  }
}

SCENARIO(an_idle_thread_takes_a_new_task, "none") {
  for (int round = 0; round < 10; ++round) {
    int sum = 0;
    Turn turn;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
#pragma omp single
    {
#pragma omp task
      turn.Pass();
      turn.Await(1);
    }
  }
}

// Its headers load with no order, and rely on fences inside the library.
SCENARIO(bounded_queue_loses_no_wake_up, "none") {
  constexpr int kItems = 30;
  tbb::concurrent_bounded_queue<int> queue;
  queue.set_capacity(1);
  RunThreads(
      [&] {
        for (int i = 0; i < kItems; ++i) queue.push(i);
      },
      [&] {
        for (int i = 0, item = 0; i < kItems; ++i) queue.pop(item);
      });
}

// A window that reads an older link must still be ordered after the window that made its node.
SCENARIO(windows_share_a_concurrent_map, "none") {
  tbb::concurrent_unordered_map<int, int> map;
  tbb::parallel_for(0, 64, [&](int i) {
    map.emplace(i / 2, i);
    Use(map.emplace(-1, 0).first->second);
  });
}
