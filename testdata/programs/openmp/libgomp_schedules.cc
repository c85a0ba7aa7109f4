// libgomp under the scheduler.

#include <atomic>
#include <cstdlib>

#include "testdata/programs/openmp/team.h"

namespace {

// GCC divides this loop in line, so only the number of threads cuts it.
// RACY-REPORT: processors
SCENARIO(static_loop_under_other_processor_counts, "race") {
  static int cells[13];
#pragma omp parallel for
  for (int i = 0; i < 12; ++i) ++Opaque(cells)[i + (racy && i == 3)];  // RACE
}

SCENARIO(check_and_then_act, "failure") {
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

SCENARIO(any_thread_may_run_a_single_block, "failure") {
  int runner = 0;
#pragma omp parallel num_threads(2)
  if (racy) {
#pragma omp single
    runner = omp_get_thread_num();
  } else {
#pragma omp master
    runner = omp_get_thread_num();
  }
  if (runner != 0) std::abort();  // RACE
}

SCENARIO(every_kind_of_wait, "none") {
  static std::atomic<int> steps;
  static int sums[7];
  const auto update = [] { sums[0] += ++steps > 0; };
#pragma omp parallel num_threads(3)
  {
#pragma omp single
    {
#pragma omp task
      update();
#pragma omp taskwait
#pragma omp taskgroup
      {
#pragma omp task
        update();
      }
#pragma omp task depend(out : sums)
      update();
#pragma omp taskwait depend(in : sums)
      REQUIRE(sums[0] == 3);
    }
#pragma omp for ordered schedule(dynamic)
    for (int i = 0; i < 3; ++i) {
#pragma omp ordered
      sums[i + 1] = sums[i] + 1;
    }
#pragma omp for ordered(1) schedule(static, 1)
    for (int i = 3; i < 6; ++i) {
#pragma omp ordered depend(sink : i - 1)
      sums[i + 1] = sums[i] + 1;
#pragma omp ordered depend(source)
    }
  }
  REQUIRE(sums[6] == 9);
}

}  // namespace
