// OpenMP under --all-schedules.

#include <vector>

#include "testdata/programs/openmp/team.h"

namespace {

constexpr int kCount = 61;

// RACY-REPORT: omp for
WINDOWS_SCENARIO(dynamic_chunks, "race") {
  int cells[kCount + 1] = {};
  int last = 0;
  // Otherwise libomp may steal a chunk after the last one, and lose the last value.
#pragma omp parallel for schedule(monotonic : dynamic, 4) lastprivate(last)
  for (int i = 0; i < kCount; ++i) last = cells[i] = cells[i + racy] + i;  // RACE
  REQUIRE(last == kCount - 1 && cells[7] == 7);
}

WINDOWS_SCENARIO(static_chunks, "race") {
  int cells[kCount + 1] = {};
  int last = 0;
#pragma omp parallel for schedule(static, 4) lastprivate(last)
  for (size_t i = 0; i < kCount; ++i)
    last = cells[i] = cells[i + racy] + static_cast<int>(i);  // RACE
  REQUIRE(last == kCount - 1 && cells[7] == 7);
}

WINDOWS_SCENARIO(plain_static_schedule, "race") {
  constexpr int kLong = 1000;
  int cells[kLong + 1] = {};
  int last = 0;
  int sum = 0;
#pragma omp parallel for lastprivate(last) reduction(+ : sum)
  for (int i = 0; i < kLong; ++i) sum += last = cells[i] = cells[i + racy] + i;  // RACE
#pragma omp parallel for simd reduction(- : sum)
  for (size_t i = kLong; i > 0; --i) sum -= cells[i - 1];
  REQUIRE(last == kLong - 1 && sum == 0);
}

WINDOWS_SCENARIO(static_chunk_owns_what_is_kept_by_thread_number, "race") {
  int sums[8] = {};
#pragma omp parallel for
  for (int i = 0; i < kCount; ++i) ++Opaque(sums)[racy ? 0 : omp_get_thread_num()];  // RACE
}

// RACY-REPORT: omp sections
WINDOWS_SCENARIO(sections, "race") {
  int values[3] = {};
  int last = 0;
#pragma omp parallel sections lastprivate(last)
  {
    last = Opaque(values)[0] = 1;  // RACE
#pragma omp section
    last = Opaque(values)[1] = 2;
#pragma omp section
    last = Opaque(values)[racy ? 0 : 2] = 3;  // RACE
  }
  REQUIRE(last == 3 && values[1] == 2);
}

WINDOWS_SCENARIO(sections_own_what_is_kept_by_thread_number, "race") {
  int sums[8] = {};
  const auto add = [&] { ++Opaque(sums)[racy ? 0 : omp_get_thread_num()]; };  // RACE
#pragma omp parallel sections
  {
    add();
#pragma omp section
    add();
#pragma omp section
    add();
  }
}

// The racy twin gets one thread too, but might have got more.
WINDOWS_SCENARIO(region_that_asks_for_one_thread, "race") {
  int sums[kCount + 1] = {};
  const auto add = [&](int i) { Opaque(sums)[i + 1] += Opaque(sums)[i]; };  // RACE
  const auto share = [&] {
#pragma omp for
    for (int i = 0; i < kCount; ++i) add(i);
#pragma omp for schedule(dynamic)
    for (int i = 0; i < kCount; ++i) add(i);
    for (int i = 0; i < 2; ++i) {
#pragma omp task
      add(0);
    }
  };
#pragma omp parallel num_threads(1)
  share();
  if (!racy) return;
#pragma omp parallel
  share();
}

WINDOWS_SCENARIO(allocator_reuses_memory, "race") {
  int* common = static_cast<int*>(omp_calloc(1, sizeof(int)));
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; ++i) {
#pragma omp task
    {
      int* own = static_cast<int*>(omp_realloc(omp_alloc(sizeof(int)), 2 * sizeof(int)));
      int variable = 0;
#ifdef __clang__
#pragma omp allocate(variable) allocator(omp_low_lat_mem_alloc)
#endif
      *Opaque(racy ? common : own) = ++*Opaque(&variable);  // RACE
      omp_free(own);
    }
  }
  omp_free(common);
}

WINDOWS_SCENARIO(private_scratch, "race") {
  std::vector<int> common;
  int sum = 0;
#pragma omp parallel
  {
    int on_stack[4] = {};
    std::vector<int> on_heap(4);
#pragma omp single
    common.resize(4);
    int* scratch = racy ? common.data() : on_heap.data();
#pragma omp for schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < kCount; ++i) {
      scratch[i % 4] = ++Opaque(on_stack)[0];  // RACE
      ++sum;
    }
  }
  REQUIRE(sum == kCount);
}

WINDOWS_SCENARIO(critical_excludes_but_does_not_order, "race") {
  int count = 0;
#pragma omp parallel for schedule(static, 1)
  for (int i = 0; i < kCount; ++i) {
#pragma omp critical
    ++count;               // RACE
    if (racy) Use(count);  // RACE
  }
}

WINDOWS_SCENARIO(ordered_loops, "race") {
  int sums[kCount + 1] = {};
#pragma omp parallel
  {
#pragma omp for ordered schedule(dynamic)
    for (int i = 0; i < kCount; ++i) {
      if (racy) Use(sums[i]);  // RACE
#pragma omp ordered
      sums[i + 1] = sums[i] + i;  // RACE
    }
#pragma omp for ordered(1) schedule(static, 1)
    for (int i = 0; i < kCount; ++i) {
#pragma omp ordered depend(sink : i - 1)
      sums[i + 1] = sums[i] + i;
#pragma omp ordered depend(source)
    }
  }
}

// RACY-REPORT: omp task
WINDOWS_SCENARIO(missing_taskwait, "race") {
  int value = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task
    ++value;  // RACE
    if (!racy) {
#pragma omp taskwait
    }
#pragma omp task if (racy)
    ++value;  // RACE
#pragma omp task if (false)
    if (!racy) ++value;
  }
}

WINDOWS_SCENARIO(wrong_dependence, "race") {
  int values[3] = {};
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : values[0])
    values[0] = 1;  // RACE
#pragma omp task depend(in : values[racy ? 2 : 0]) depend(out : values[1])
    values[1] = 1;
#pragma omp task depend(in : values[1])
    Use(values[0]);  // RACE
  }
}

int leaves;

int Fibonacci(int n) {
  if (n < 2) {
    if (racy) ++leaves;  // RACE: recursive_tasks
    return n;
  }
  int left;
  int right;
#pragma omp task shared(left) final(n < 4)
  left = Fibonacci(n - 1);
#pragma omp task shared(right) untied
  right = Fibonacci(n - 2);
#pragma omp taskwait
  return left + right;
}

WINDOWS_SCENARIO(recursive_tasks, "race") {
#pragma omp parallel
#pragma omp single
  REQUIRE(Fibonacci(10) == 55);
}

WINDOWS_SCENARIO(taskloop_with_reduction, "race") {
  int cells[kCount + 1] = {};
  int sum = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskloop grainsize(1) reduction(+ : sum)
  for (int i = 0; i < kCount; ++i) sum += cells[i] = cells[i + racy] + 1;  // RACE
  REQUIRE(racy || sum == kCount);
}

}  // namespace
