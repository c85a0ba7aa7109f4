// OpenMP's regions, barriers, worksharing, reductions and locks.

#include <vector>

#include "testdata/programs/openmp/team.h"

namespace {

constexpr int kCount = 240;
constexpr int kSum = kCount * (kCount - 1) / 2;

OMP_SCENARIO(regions_in_a_row, "race") {
  int cells[8] = {};
  for (int round = 0; round < 20; ++round) {
#pragma omp parallel
    ++cells[racy ? 0 : (omp_get_thread_num() + round) % 8];  // RACE
    for (int& cell : cells) *Opaque(&cell) = 0;
  }
}

OMP_SCENARIO(nested_regions, "race") {
  omp_set_max_active_levels(2);
  int cells[8][2] = {};
#pragma omp parallel
  for (int round = 0; round < 10; ++round) {  // Teams pass from one thread to another.
    const int row = omp_get_thread_num();
#pragma omp parallel num_threads(2)
    cells[racy ? 0 : row][omp_get_thread_num()] = 1;  // RACE
    Use(cells[row][1]);
  }
}

OMP_SCENARIO(teams, "race") {
  int cells[2] = {1, 1};
#pragma omp teams num_teams(2)
  ++cells[racy ? 0 : omp_get_team_num()];  // RACE
  Use(cells[0] + cells[1]);
}

OMP_SCENARIO(barrier_rounds, "race") {
  int cells[8] = {};
#pragma omp parallel
  for (int round = 0; round < 20; ++round) {
    const int self = omp_get_thread_num();
    cells[self] = round;  // RACE
#pragma omp barrier
    Use(cells[(self + 1) % omp_get_num_threads()]);  // RACE
    if (!racy) {
#pragma omp barrier
    }
  }
}

OMP_SCENARIO(loop_nowait, "race") {
  int input[kCount];
  int output[kCount];
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < kCount; ++i) input[i] = i;  // RACE
    if (!racy) {
#pragma omp barrier
    }
#pragma omp for
    for (int i = 0; i < kCount; ++i) output[i] = input[kCount - 1 - i];  // RACE
  }
  REQUIRE(racy || output[0] == kCount - 1);
}

// Iteration 0 waits for iteration 1, so two threads run them.
OMP_SCENARIO(loop_dynamic, "race") {
  int cells[kCount + 1] = {};
  Turn turn;
#pragma omp parallel
  {
#pragma omp for schedule(monotonic : dynamic)
    for (int i = 0; i < kCount; ++i) {
      if (i == 0) turn.Await(1);
      cells[i] = cells[i + racy] + 1;  // RACE
      if (i == 1) turn.Pass();
    }
#pragma omp for schedule(guided) collapse(2)
    for (int row = 0; row < kCount / 8; ++row) {
      for (int column = 0; column < 8; ++column) ++cells[column * kCount / 8 + row];
    }
  }
  REQUIRE(racy || cells[7] == 2);
}

OMP_SCENARIO(sections, "race") {
  int values[2] = {1, 1};
  Turn turn;
#pragma omp parallel sections
  {
#pragma omp section
    {
      ++values[0];  // RACE
      turn.Pass();
      turn.Await(2);
    }
#pragma omp section
    {
      turn.Await(1);
      turn.Pass();
      ++values[racy ? 0 : 1];  // RACE
    }
  }
  REQUIRE(values[0] + values[1] == 4);
}

OMP_SCENARIO(single_or_masked, "race") {
  int setting = 0;
#pragma omp parallel
  {
    if (racy) {
#pragma omp masked
      setting = 1;  // RACE
    } else {
#pragma omp single
      setting = 1;
    }
    Use(setting);  // RACE
  }
}

int seed;
#pragma omp threadprivate(seed)

OMP_SCENARIO(copied_variables, "race") {
  seed = 7;
  int last = 0;
  int latest = 0;
#pragma omp parallel copyin(seed)
  {
    std::vector<int> settings;
#pragma omp single copyprivate(settings)
    settings.assign(3, seed);
#pragma omp for lastprivate(last)
    for (int i = 0; i < kCount; ++i) (racy ? latest : last) = i + settings[2] + seed;  // RACE
  }
  REQUIRE(racy || last == kCount + 13);
}

// Small teams combine with atomics, and large ones in a tree.
OMP_SCENARIO(reduction_scalar, "race") {
  int sum = 0;
  int count = 0;
  float largest = 0;
#pragma omp parallel
  {
#pragma omp for reduction(+ : sum) reduction(max : largest)
    for (int i = 0; i < kCount; ++i) {
      sum += i;
      largest = largest > i ? largest : i;
      if (racy) ++count;  // RACE
    }
    REQUIRE(sum == kSum && largest == kCount - 1);
  }
}

// clang-format off
#pragma omp declare reduction(append : std::vector<int> : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))
// clang-format on

OMP_SCENARIO(reduction_of_objects, "race") {
  std::vector<int> list;
  int bins[4] = {};
  int* shared_bins = bins;
#pragma omp parallel for reduction(append : list) reduction(+ : bins)
  for (int i = 0; i < kCount; ++i) {
    list.push_back(i);
    ++(racy ? shared_bins : bins)[i % 4];  // RACE
  }
  REQUIRE(list.size() == kCount && (racy || bins[3] == kCount / 4));
}

OMP_SCENARIO(critical_names, "race") {
  int count = 0;
#pragma omp parallel
  for (int i = 0; i < 300; ++i) {
    if (racy && omp_get_thread_num() == 0) {
#pragma omp critical(other)
      ++count;  // RACE
    } else {
#pragma omp critical
      ++count;  // RACE
    }
  }
  REQUIRE(racy || count == 300 * omp_get_max_threads());
}

OMP_SCENARIO(atomic_and_flush, "race") {
  int value = 0;
  int ready = 0;
#pragma omp parallel
  if (omp_get_thread_num() == 0) {
    value = 1;  // RACE
    if (!racy) {
#pragma omp flush
    }
#pragma omp atomic write
    ready = 1;
  } else {
    for (int seen = 0; seen == 0; usleep(50)) {
#pragma omp atomic read
      seen = ready;
    }
#pragma omp flush
    Use(value);  // RACE
  }
}

OMP_SCENARIO(ordered, "race") {
  int sums[kCount + 1] = {};
#pragma omp parallel for ordered schedule(static, 1)
  for (int i = 0; i < kCount; ++i) {
    if (racy) Use(sums[i]);  // RACE
#pragma omp ordered
    sums[i + 1] = sums[i] + i;  // RACE
  }
  REQUIRE(sums[kCount] == kSum);
}

// The second loop's first block does not wait for the first loop's last.
SCENARIO(ordered_loops_after_nowait, "race") {
  int count = 0;
  Turn turn;
#pragma omp parallel num_threads(2)
  {
#pragma omp for ordered schedule(static, 1) nowait
    for (int i = 0; i < 2; ++i) {
#pragma omp ordered
      if (i == 1) ++count;  // RACE
    }
    omp_get_thread_num() == 1 ? turn.Pass() : turn.Await(1);
    if (!racy) {
#pragma omp barrier
    }
#pragma omp for ordered schedule(static, 1) nowait
    for (int i = 0; i < 2; ++i) {
#pragma omp ordered
      if (i == 0) count += 2;  // RACE
    }
  }
  REQUIRE(count == 3);
}

OMP_SCENARIO(doacross, "race") {
  int grid[9][9] = {};
#pragma omp parallel for ordered(2) schedule(static, 1)
  for (int y = 1; y < 9; ++y) {
    for (int x = 1; x < 8; ++x) {
#pragma omp ordered depend(sink : y - 1, x) depend(sink : y, x - 1)
      grid[y][x] = grid[y - 1][x + racy] + grid[y][x - 1] + 1;  // RACE
#pragma omp ordered depend(source)
    }
  }
  REQUIRE(racy || grid[2][2] == 5);
}

OMP_SCENARIO(locks, "race") {
  omp_lock_t locks[2];
  for (omp_lock_t& lock : locks) omp_init_lock(&lock);
  int count = 0;
#pragma omp parallel
  for (int i = 0; i < 300; ++i) {
    omp_lock_t* lock = &locks[racy ? omp_get_thread_num() % 2 : 0];
    if (i % 2 == 0 || omp_test_lock(lock) == 0) omp_set_lock(lock);
    ++count;  // RACE
    omp_unset_lock(lock);
  }
  for (omp_lock_t& lock : locks) omp_destroy_lock(&lock);
  REQUIRE(racy || count == 300 * omp_get_max_threads());
}

OMP_SCENARIO(nested_lock, "race") {
  omp_nest_lock_t lock;
  omp_init_nest_lock(&lock);
  int count = 0;
#pragma omp parallel
  {
    omp_set_nest_lock(&lock);
    omp_set_nest_lock(&lock);
    omp_unset_nest_lock(&lock);
    if (racy) omp_unset_nest_lock(&lock);
    ++count;  // RACE
    if (!racy) omp_unset_nest_lock(&lock);
  }
  omp_destroy_nest_lock(&lock);
}

OMP_SCENARIO(lock_order, "lock-order") {
  omp_lock_t lock;
  omp_init_lock(&lock);
  Turn turn;
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) {
      omp_set_lock(&lock);
#pragma omp critical  // RACE
      Use(0);
      omp_unset_lock(&lock);
      turn.Pass();
    }
    if (!racy) {
#pragma omp barrier
    }
    if (omp_get_thread_num() == 1) {
      turn.Await(1);
#pragma omp critical
      {
        omp_set_lock(&lock);  // RACE
        omp_unset_lock(&lock);
      }
    }
  }
  omp_destroy_lock(&lock);
}

}  // namespace
