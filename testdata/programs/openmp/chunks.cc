// OpenMP's work is judged as parallel with no option. Each fault is made on one thread.

#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "testdata/programs/openmp/team.h"

namespace {

constexpr int kCount = 60;
int cells[20'001];

// Buffers that a lock hands out.
class Pool {
 public:
  int* Take() {
    const std::lock_guard hold(mutex_);
    return idle_[--count_];
  }
  void Give(int* buffer) {
    const std::lock_guard hold(mutex_);
    idle_[count_++] = buffer;
  }

 private:
  std::mutex mutex_;
  int buffers_[8] = {};
  int* idle_[8] = {buffers_,     buffers_ + 1, buffers_ + 2, buffers_ + 3,
                   buffers_ + 4, buffers_ + 5, buffers_ + 6, buffers_ + 7};
  int count_ = 8;
};

// RACY-REPORT: of kernel 'omp for'
WINDOWS_SCENARIO(first_iteration_of_a_long_loop, "race") {
#pragma omp parallel for
  for (int i = 0; i < 20'000; ++i) ++Opaque(cells)[i + (racy && i == 0)];  // RACE
}

SCENARIO(neighbours_inside_one_threads_half, "race") {
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < kCount; ++i) ++Opaque(cells)[i + (racy && i == 7)];  // RACE
}

WINDOWS_SCENARIO(guided_loop, "race") {
#pragma omp parallel for schedule(guided)
  for (int i = 0; i < kCount; ++i) ++Opaque(cells)[i + (racy && i == 7)];  // RACE
}

// A count of one that the program was given says nothing. One that it has chosen does.
SCENARIO(one_thread_by_choice, "race") {
  int threads = racy ? 1 : 4;
  bool is_safe = racy;
  Opaque(&threads), Opaque(&is_safe);
  const auto add = [](int i) { Opaque(cells)[i + 1] += Opaque(cells)[i]; };  // RACE
  if (racy) {
#pragma omp parallel for num_threads(threads)
    for (int i = 0; i < kCount; ++i) add(i);
  }
#pragma omp parallel for num_threads(is_safe ? threads : 1)
  for (int i = 0; i < kCount; ++i) add(i);
}

WINDOWS_SCENARIO(static_loops_with_no_wait, "race") {
#pragma omp parallel
  {
#pragma omp for schedule(static) nowait
    for (int i = 0; i < kCount; ++i) Opaque(cells)[i] = i;  // RACE
#pragma omp for schedule(static, 3) nowait
    for (int i = 0; i < kCount; ++i) Opaque(cells)[100 + i] = i;
#pragma omp for schedule(static) nowait
    for (int i = 0; i < kCount; ++i) Use(Opaque(cells)[i + racy]);  // RACE
#pragma omp for schedule(static, 3) nowait
    for (int i = 0; i < kCount; ++i) Use(Opaque(cells)[100 + i]);
  }
}

// RACY-REPORT: omp single
WINDOWS_SCENARIO(single_after_no_wait, "race") {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < kCount; ++i) Opaque(cells)[i] = i;  // RACE
    if (!racy) {
#pragma omp barrier
    }
#pragma omp single
    Use(*Opaque(cells));  // RACE
  }
}

WINDOWS_SCENARIO(loop_after_a_reduction_and_a_barrier, "race") {
  int sum = 0;
#pragma omp parallel
  for (int round = 0; round < 3; ++round) {
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < kCount; ++i) sum += Opaque(cells)[kCount - i];
#pragma omp for
    for (int i = 0; i < kCount; ++i) ++Opaque(cells)[i + (racy && round == 2 && i == 3)];  // RACE
  }
}

WINDOWS_SCENARIO(programs_own_barrier_orders_loops, "race") {
  int arrived = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < kCount; ++i) Opaque(cells)[i] = i;  // RACE
    if (!racy) {
      __atomic_fetch_add(&arrived, 1, __ATOMIC_RELEASE);
      while (__atomic_load_n(&arrived, __ATOMIC_ACQUIRE) < omp_get_num_threads()) usleep(50);
    }
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < kCount; ++i) Use(Opaque(cells)[kCount - 1 - i]);  // RACE
  }
}

// CLEAN-NOTE: worker-scratch
// CLEAN-REPORT: --explore
WINDOWS_SCENARIO(scratch_by_thread_number, "race") {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < kCount; ++i) ++Opaque(cells)[racy ? 0 : omp_get_thread_num()];  // RACE
}

// RUN-FLAGS: --all-schedules
SCENARIO(option_makes_a_note_a_finding, "race") {
  omp_set_num_threads(1);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < kCount; ++i) ++Opaque(cells)[racy ? omp_get_thread_num() : i];  // RACE
}

// CLEAN-NOTE: worker-scratch
WINDOWS_SCENARIO(other_ways_to_find_scratch, "none") {
  static int next;
  static thread_local int slot = -1;
  const auto draw = [] { return __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED); };
#pragma omp parallel for
  for (int i = 0; i < kCount; ++i) ++Opaque(cells)[slot < 0 ? slot = draw() : slot];
#pragma omp parallel
  {
    int* mine = cells + draw();
#pragma omp barrier
#pragma omp for
    for (int i = 0; i < kCount; ++i) ++*Opaque(mine);
  }
#pragma omp parallel
  {
    int* lazy = nullptr;
#pragma omp for schedule(dynamic)
    for (int i = 0; i < kCount; ++i) ++*Opaque(lazy != nullptr ? lazy : lazy = cells + draw());
  }
}

WINDOWS_SCENARIO(scan_of_a_threads_own_share, "race") {
#pragma omp parallel
  {
    int before = -1;
#pragma omp for
    for (int i = 0; i < kCount; ++i) {
      if (before >= 0) Opaque(cells)[i] += Opaque(cells)[before];
      before = i;
    }
  }
#pragma omp parallel for
  for (int i = 1; i < kCount; ++i) Opaque(cells)[i] += Opaque(cells)[i - racy];  // RACE
}

// CLEAN-NOT: possible data race
WINDOWS_SCENARIO(private_vector, "race") {
  std::vector<int> common(4);
#pragma omp parallel
  {
    std::vector<int> own(4);
    std::vector<int> grown;
#pragma omp for
    for (int i = 0; i < kCount; ++i) {
      ++Opaque((racy ? common : own).data())[i % 4];  // RACE
      grown.push_back(i);
    }
  }
}

// CLEAN-NOTE: hand-over
WINDOWS_SCENARIO(buffer_from_a_pool, "race") {
  Pool pool;
#pragma omp parallel for
  for (int i = 0; i < kCount; ++i) {
    int* buffer = pool.Take();
    if (racy) pool.Give(buffer);
    ++*Opaque(buffer);  // RACE
    if (!racy) pool.Give(buffer);
  }
}

// The lock orders the two threads in this run, and hands nothing over.
SCENARIO(statistics_under_a_lock, "race") {
  static int total;
  static int most;
  Turn turn;
  const auto count = [](int amount) {
#pragma omp critical
    {
      total += amount;
      most = std::max(most, amount);
    }
  };
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 2; ++i) {
    turn.Await(i);
    count(i);
    ++Opaque(cells)[racy ? 0 : i];  // RACE
    count(i + 1);
    turn.Pass();
  }
  REQUIRE(total + most == 6);
}

WINDOWS_SCENARIO(task_against_its_creator, "race") {
#pragma omp parallel
#pragma omp single
  {
    int value = 1;
#pragma omp task shared(value)
    ++*Opaque(&value);               // RACE
    if (racy) Use(*Opaque(&value));  // RACE
#pragma omp taskwait
    REQUIRE(*Opaque(&value) == 2);
  }
}

WINDOWS_SCENARIO(grandchild_is_not_awaited, "race") {
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskgroup
    {
#pragma omp task
      {
#pragma omp task
        Opaque(cells)[1] = 1;  // RACE
        Opaque(cells)[0] = 1;
      }
#pragma omp taskwait
      Use(Opaque(cells)[racy]);  // RACE
    }
    Use(Opaque(cells)[1]);
  }
}

WINDOWS_SCENARIO(tasks_that_their_creator_orders, "race") {
  int done = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task
    {
      ++*Opaque(cells);  // RACE
      __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
    }
    while (!racy && __atomic_load_n(&done, __ATOMIC_ACQUIRE) == 0) {
#pragma omp taskyield
    }
#pragma omp task
    ++*Opaque(cells);  // RACE
  }
}

// CLEAN-REPORT: too many windows
SCENARIO(fault_beside_a_loop_that_has_used_its_allowance, "race") {
  omp_set_num_threads(1);
  for (int round = 0; round < 400; ++round) {
#pragma omp parallel for
    for (int i = 0; i < 256; ++i) ++Opaque(cells)[i];
  }
  REQUIRE(cells[0] == 400 && cells[255] == 400);
#pragma omp parallel for
  for (int i = 0; i < kCount; ++i) ++Opaque(cells)[racy ? 0 : i];  // RACE
}

int Fibonacci(int n) {
  if (n < 2) return n;
  int left;
#pragma omp task shared(left)
  left = Fibonacci(n - 1);
  const int right = Fibonacci(n - 2);
#pragma omp taskwait
  return left + right;
}

// There are 120,000 tasks, each of which would keep a kilobyte or more.
SCENARIO(recursive_tasks_keep_little_memory, "none") {
  const auto peak_kib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kib();
  omp_set_num_threads(1);
#pragma omp parallel
#pragma omp single
  REQUIRE(Fibonacci(25) == 75'025);
  REQUIRE(peak_kib() - before < 60'000);
}

// CLEAN-REPORT: 1 launch, 1 window
SCENARIO(sum_in_lanes_is_not_cut, "none") {
  omp_set_num_threads(1);
  std::vector<float> values(10'000, 0.1F);
  float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int i = 0; i < 10'000; ++i) sum += values[i];
  Use(sum);
}

}  // namespace
