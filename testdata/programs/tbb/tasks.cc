// oneTBB's task groups, arenas, thread-specific storage and allocators.

#include <oneapi/tbb/cache_aligned_allocator.h>
#include <oneapi/tbb/combinable.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/scalable_allocator.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/task_scheduler_observer.h>
#include <oneapi/tbb/tbb_allocator.h>

#include <vector>

#include "testdata/programs/tbb/arena.h"

namespace {

TBB_SCENARIO(group_read_before_wait, "race") {
  int value = 1;
  Turn turn;
  tbb::task_group group;
  group.run([&] {
    value *= 2;  // RACE
    turn.Pass();
  });
  turn.Await(1);
  if (!racy) group.wait();
  Use(value);  // RACE
  group.wait();
}

TBB_SCENARIO(group_write_after_spawn, "race") {
  int value = 0;
  Turn turn;
  tbb::task_group group;
  if (!racy) value = 1;
  group.run([&] {
    turn.Await(1);
    Use(value);  // RACE
    turn.Pass();
  });
  if (racy) *Opaque(&value) = 1;  // RACE
  turn.Pass();
  turn.Await(2);
  group.wait();
}

TBB_SCENARIO(group_waits_for_another, "race") {
  int value = 0;
  Turn turn;
  tbb::task_group writers;
  tbb::task_group others;
  writers.run([&] {
    value = 1;  // RACE
    turn.Pass();
  });
  turn.Await(1);
  (racy ? others : writers).wait();
  Use(value);  // RACE
  writers.wait();
}

TBB_SCENARIO(group_waits_for_another_of_its_context, "race") {
  int value = 0;
  Turn turn;
  tbb::task_group_context context;
  tbb::task_group writers(context);
  tbb::task_group others(context);
  writers.run([&] {
    value = 1;  // RACE
    turn.Pass();
  });
  turn.Await(1);
  (racy ? others : writers).wait();
  Use(value);  // RACE
  writers.wait();
}

int Fibonacci(int n, Meeting& meeting, int& leaves) {
  if (n < 2) {
    if (meeting.Errs()) ++leaves;  // RACE: group_recursive
    return n;
  }
  int left = 0;
  int right = 0;
  tbb::task_group group;
  group.run([&] { left = Fibonacci(n - 1, meeting, leaves); });
  group.run_and_wait([&] { right = Fibonacci(n - 2, meeting, leaves); });
  return left + right;
}

TBB_SCENARIO(group_recursive, "race") {
  Meeting meeting;
  int leaves = 0;
  REQUIRE(Fibonacci(13, meeting, leaves) == 233);
}

TBB_SCENARIO(group_deferred, "race") {
  int values[2] = {};
  Meeting meeting;
  tbb::task_group group;
  const auto defer = [&](int index) {
    return group.defer([&, index] { values[meeting.Errs() ? 0 : index] *= 2; });  // RACE
  };
  tbb::task_handle first = defer(0);
  tbb::task_handle second = defer(1);
  values[0] = values[1] = 1;
  group.run(std::move(first));
  tbb::this_task_arena::enqueue(std::move(second));
  group.wait();
  REQUIRE(racy || values[0] + values[1] == 4);
}

TBB_SCENARIO(group_throws, "race") {
  int value = 0;
  Turn turn;
  tbb::task_group group;
  group.run([&] {
    value = 1;  // RACE
    turn.Pass();
    throw 1;
  });
  turn.Await(1);
  if (racy) Use(value);  // RACE
  try {
    group.wait();
  } catch (int) {
    ++value;
  }
  REQUIRE(value == 2);
}

// The arena has no slot for the caller, so a worker runs the function.
TBB_SCENARIO(arena_delegates, "race") {
  tbb::task_arena arena(1, 0);
  int value = 1;
  int other = 0;
  Turn turn;
  tbb::task_group group;
  arena.enqueue(group.defer([&] {
    turn.Pass();
    turn.Await(2);
    usleep(5000);
  }));
  turn.Await(1);
  RunThreads(
      [&] {
        value = 2;
        turn.Pass();
        try {
          arena.execute([&] {
            other = ++value;  // RACE
            throw 1;
          });
        } catch (int) {
          REQUIRE(value == 3);
        }
      },
      [&] {
        if (racy) Use(other);  // RACE
      });
  group.wait();
}

TBB_SCENARIO(arena_enqueue, "race") {
  static int value;
  static int done;
  done = 0;
  tbb::task_arena arena(2);
  value = 1;
  arena.enqueue([] {
    ++value;  // RACE
    racy ? __atomic_store_n(&done, 1, __ATOMIC_RELAXED)
         : __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
  });
  while (__atomic_load_n(&done, __ATOMIC_ACQUIRE) == 0) usleep(50);
  REQUIRE(value == 2);  // RACE
}

TBB_SCENARIO(arena_shared_by_threads, "race") {
  tbb::task_arena arena(2);
  int cells[2][64] = {};
  Meeting meeting;
  const auto fill = [&](int row) {
    if (meeting.Errs()) cells[0][0] = row;  // RACE
    arena.execute([&] {
      tbb::this_task_arena::isolate(
          [&] { tbb::parallel_for(0, 64, [&](int i) { ++cells[row][i]; }); });
    });
    REQUIRE(cells[row][63] == 1);
  };
  RunThreads([&] { fill(0); }, [&] { fill(1); });
}

TBB_SCENARIO(scratch_by_thread_index, "race") {
  std::vector<int> counts(tbb::this_task_arena::max_concurrency());
  Meeting meeting;
  tbb::parallel_for(0, 500, [&](int) {
    ++counts[meeting.Errs() ? 0 : tbb::this_task_arena::current_thread_index()];  // RACE
  });
  int total = 0;
  for (const int count : counts) total += count;
  REQUIRE(racy || total == 500);
}

class Greeter : public tbb::task_scheduler_observer {
 public:
  explicit Greeter(tbb::task_arena& arena) : task_scheduler_observer(arena), greeted_(2) {
    observe(true);
  }
  ~Greeter() override { observe(false); }

  void on_scheduler_entry(bool is_worker) override {
    if (is_worker && __atomic_exchange_n(&first_, 0, __ATOMIC_RELAXED) != 0) {
      ++greeted_[0];  // RACE: observer
      turn.Pass();
    }
  }

  int greeted() const { return greeted_[0]; }  // RACE: observer

  Turn turn;

 private:
  std::vector<int> greeted_;
  int first_ = 1;
};

TBB_SCENARIO(observer, "race") {
  tbb::task_arena arena(2);
  Greeter greeter(arena);
  REQUIRE(greeter.is_observing());
  arena.enqueue([] {});
  greeter.turn.Await(1);
  if (!racy) greeter.observe(false);
  REQUIRE(greeter.greeted() == 1 && greeter.is_observing() == racy);
}

TBB_SCENARIO(suspended_task, "race") {
  int reply = 0;
  tbb::task::suspend_point point = nullptr;
  Turn turn;
  pthread_t server;
  auto serve = [&] {
    tbb::task::suspend_point waiting;
    while ((waiting = __atomic_load_n(&point, __ATOMIC_ACQUIRE)) == nullptr) usleep(50);
    if (racy) tbb::task::resume(waiting);
    reply = 1;  // RACE
    turn.Pass();
    if (!racy) tbb::task::resume(waiting);
  };
  const auto start = [](void* function) -> void* {
    return (*static_cast<decltype(serve)*>(function))(), nullptr;
  };
  REQUIRE(pthread_create(&server, nullptr, start, &serve) == 0);
  int seen = 0;
  tbb::task_group group;
  group.run([&] {
    seen = 1;
    tbb::task::suspend([&](auto here) { __atomic_store_n(&point, here, __ATOMIC_RELEASE); });
    turn.Await(1);
    seen += reply;  // RACE
  });
  group.wait();
  REQUIRE(seen == 2);
  pthread_join(server, nullptr);
}

TBB_SCENARIO(thread_specific, "race") {
  tbb::enumerable_thread_specific<std::vector<int>> lists;
  std::vector<int>& callers = lists.local();
  callers.reserve(500);
  int* first = callers.data();
  Meeting meeting;
  tbb::parallel_for(0, 500, [&](int i) {
    if (meeting.Errs()) *first = i;  // RACE
    lists.local().push_back(i);
  });
  REQUIRE(tbb::flatten2d(lists).size() == 500);
}

TBB_SCENARIO(combinable, "race") {
  tbb::combinable<int> counts;
  int& callers = counts.local();
  Meeting meeting;
  tbb::parallel_for(0, 500, [&](int) { ++(meeting.Errs() ? callers : counts.local()); });  // RACE
  REQUIRE(racy || counts.combine(std::plus<>()) == 500);
}

// A block that one thread frees returns to the thread that allocated it, with no edge.
template <typename Allocator>
void ReuseBlocks() {
  constexpr int kRounds = 300;
  int* handed[kRounds] = {};
  Turn turn;
  RunThreads(
      [&] {
        for (int round = 0; round < kRounds; ++round) {
          int* block = Allocator().allocate(200);
          *block = round;
          __atomic_store_n(&handed[round], block, __ATOMIC_RELEASE);
          if (racy && round == 0)
            Use(block[1]);  // RACE: scalable, cache_aligned, default_allocator
          turn.Pass();
          turn.Await(2 * round + 2);
        }
      },
      [&] {
        for (int round = 0; round < kRounds; ++round) {
          turn.Await(2 * round + 1);
          int* block = nullptr;
          while (block == nullptr) block = __atomic_load_n(&handed[round], __ATOMIC_ACQUIRE);
          ++*Opaque(block);
          Allocator().deallocate(block, 200);  // RACE: scalable, cache_aligned, default_allocator
          turn.Pass();
        }
      });
}

SCENARIO(scalable, "race") { ReuseBlocks<tbb::scalable_allocator<int>>(); }
SCENARIO(cache_aligned, "race") { ReuseBlocks<tbb::cache_aligned_allocator<int>>(); }
SCENARIO(default_allocator, "race") { ReuseBlocks<tbb::tbb_allocator<int>>(); }

}  // namespace
