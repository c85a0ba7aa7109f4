// Each thread adds to its part of a row. The parts overlap if `racy` is set.

#include <omp.h>

static int row[101];

// Returns whether each cell was reached once.
int Fill(int racy) {
  for (int i = 0; i < 100; ++i) row[i] = 0;
#pragma omp parallel num_threads(2)
  {
    const int size = 100 / omp_get_num_threads();
    for (int i = 0; i < size + racy; ++i) ++row[size * omp_get_thread_num() + i];
#pragma omp barrier
#pragma omp critical
    row[100] += row[0] + row[99];
  }
  int sum = 0;
  for (int i = 0; i < 100; ++i) sum += row[i];
  return racy || sum == 100;
}

#ifdef AT_LOAD
__attribute__((constructor)) static void FillAtLoad(void) { Fill(0); }
#endif
