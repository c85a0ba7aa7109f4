// OpenMP in AArch64 code that GCC has built with no instrumentation.

#include "testdata/programs/openmp/team.h"

namespace {

constexpr int kCount = 40;
float cells[kCount + 1];

SCENARIO(static_loops_and_a_reduction, "race") {
  float sum = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp for nowait
    for (int i = 0; i < kCount; ++i) Opaque(cells)[i] = 1;  // RACE
    if (!racy) {
#pragma omp barrier
    }
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < kCount; ++i) sum += Opaque(cells)[kCount - 1 - i];  // RACE
  }
  REQUIRE(racy || sum == kCount);
}

// RACY-REPORT: omp for
WINDOWS_SCENARIO(dynamic_loop, "race") {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < kCount; ++i) Opaque(cells)[racy ? 0 : i] += 1;  // RACE
}

// RACY-REPORT: omp task
WINDOWS_SCENARIO(tasks, "race") {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; ++i) {
#pragma omp task depend(inout : cells[racy ? i : 0])
    *Opaque(cells) += static_cast<float>(i);  // RACE
  }
}

}  // namespace
