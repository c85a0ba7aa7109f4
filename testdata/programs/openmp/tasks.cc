// OpenMP's tasks. Where a creator waits on a Turn, another thread has to run the task.

#include <vector>

#include "testdata/programs/openmp/team.h"

namespace {

OMP_SCENARIO(taskwait, "race") {
  int value = 0;
  Turn turn;
#pragma omp parallel
#pragma omp single
  {
    value = 1;
#pragma omp task
    {
      ++value;  // RACE
      turn.Pass();
    }
    turn.Await(1);
    if (!racy) {
#pragma omp taskwait
    }
    Use(value);  // RACE
  }
}

// taskwait does not wait for a grandchild; taskgroup does.
OMP_SCENARIO(taskgroup, "race") {
  int value = 0;
  Turn turn;
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskgroup
    {
#pragma omp task
      {
#pragma omp task
        {
          turn.Await(1);
          value = 1;  // RACE
          turn.Pass();
        }
      }
      turn.Pass();
      turn.Await(2);
#pragma omp taskwait
      if (racy) Use(value);  // RACE
    }
    REQUIRE(value == 1);
  }
}

int Fibonacci(int n) {
  if (n < 2) return n;
  int left;
  int right;
#pragma omp task shared(left) final(n < 5)
  left = Fibonacci(n - 1);
#pragma omp task shared(right) untied
  right = Fibonacci(n - 2);
#pragma omp taskwait
  return left + right;
}

// The runtime reuses the memory of the tasks' private variables.
// Its parts must neither move, since libomp may announce nothing of the last one's end, nor nest.
OMP_SCENARIO(untied_task_of_many_parts, "none") {
#pragma omp parallel
#pragma omp single
#pragma omp task untied
  {
    const pthread_t first = pthread_self();
    for (int part = 0; part < 200'000; ++part) {
#pragma omp taskyield
      REQUIRE(pthread_equal(Opaque(&pthread_self)(), first));
    }
  }
}

OMP_SCENARIO(many_tasks, "race") {
  int results[8] = {};
#pragma omp parallel
  {
    for (int i = 0; i < 50; ++i) {
      std::vector<int> copy(2, i);
#pragma omp task firstprivate(copy, i)
      REQUIRE(++copy[1] == ++i);
    }
    if (racy) ++results[0];  // RACE
    results[omp_get_thread_num()] = Fibonacci(10);
  }
  REQUIRE(racy || results[1] == 55);
}

// The second task becomes ready only when the first is done, so the faulty clause is all that
// lacks.
OMP_SCENARIO(depend_in_or_inout, "race") {
  int value = 0;
  Turn turn;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : value)
    value = 1;
#pragma omp task depend(in : value)
    {
      Use(value);  // RACE
      turn.Pass();
    }
    turn.Await(1);
    usleep(2000);
    if (racy) {
#pragma omp task depend(in : value) if (0)
      ++value;  // RACE
    } else {
#pragma omp task depend(inout : value) if (0)
      ++value;
    }
  }
  REQUIRE(value == 2);
}

OMP_SCENARIO(depend_wavefront, "race") {
  int grid[9][9] = {};
  Turn turn;
#pragma omp parallel
#pragma omp single
  {
    for (int y = 1; y < 9; ++y) {
      for (int x = 1; x < 9; ++x) {
#pragma omp task depend(in : grid[y - 1][x], grid[y][x - 1]) depend(out : grid[y][x])
        {
          grid[y][x] = grid[y - 1][x] + grid[y][x - 1] + 1;  // RACE
          turn.Pass();
        }
      }
    }
    turn.Await(64);
    if (!racy) {
#pragma omp taskwait depend(in : grid[8][8])
    }
    REQUIRE(grid[2][2] == 5);  // RACE
  }
}

OMP_SCENARIO(depend_sets, "race") {
  int count = 0;
  int cells[20] = {};
  Turn turn;
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < 20; ++i) {
#pragma omp task depend(mutexinoutset : count)
      ++count;
    }
    for (int i = 0; i < 20; ++i) {
#if HAS_OPENMP_51
#pragma omp task depend(inoutset : count)
#else
#pragma omp task depend(in : count)
#endif
      {
        if (i < 2) turn.Pass(), turn.Await(2);
        cells[racy ? i / 2 : i] = count;  // RACE
      }
    }
#if HAS_OPENMP_51
#pragma omp task depend(inout : omp_all_memory)
#else
#pragma omp task depend(inout : count)
#endif
    count = cells[9];
  }
  REQUIRE(count == 20);
}

OMP_SCENARIO(taskloop, "race") {
  constexpr int kCount = 3000;
#ifdef __clang__
  constexpr int kGrain = 3;  // So many tasks that libomp has helpers create them.
#else
  constexpr int kGrain = 30;  // So few that libgomp does not run them all at once.
#endif
  std::vector<int> cells(kCount, 1);
  int sum = 0;
  int started = 0;
  Turn turn;
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskloop grainsize(kGrain) reduction(+ : sum)
    for (int i = 0; i < kCount; ++i) {
      const bool early = __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED) < 2;
      if (early) turn.Pass(), turn.Await(2);
      sum += ++cells[early && racy ? 0 : i];  // RACE
    }
    REQUIRE(racy || (sum == 2 * kCount && cells.back() == 2));
  }
}

OMP_SCENARIO(task_reduction, "race") {
  int sum = 0;
  int count = 0;
#pragma omp parallel reduction(task, + : sum)
  {
    for (int i = 0; i < 20; ++i) {
#pragma omp task in_reduction(+ : sum)
      sum += 1;
    }
    if (racy) ++count;  // RACE
  }
  REQUIRE(sum == 20 * omp_get_max_threads());
}

OMP_SCENARIO(detached_task, "race") {
  int value = 0;
  omp_event_handle_t published{};
  Turn turn;
#pragma omp parallel
  if (omp_get_thread_num() == 0) {
    omp_event_handle_t event{};
#pragma omp task detach(event)
    Use(0);
    __atomic_store_n(&published, event, __ATOMIC_RELAXED);
    turn.Pass();
#pragma omp taskwait
    turn.Await(2);
    Use(value);  // RACE
  } else if (omp_get_thread_num() == 1) {
    turn.Await(1);
    if (!racy) value = 1;
    while (__atomic_load_n(&published, __ATOMIC_RELAXED) == omp_event_handle_t{}) {
    }
    omp_fulfill_event(__atomic_load_n(&published, __ATOMIC_RELAXED));
    if (racy) value = 1;  // RACE
    turn.Pass();
  }
}

}  // namespace
