// GCC's OpenMP runtime is not modelled: a run that uses it has no verdict, and no false race.

#include <legacy/ittnotify.h>

#include "testdata/harness/scenario.h"

namespace {

void CountInRegion() {
  int count = 0;
#pragma omp parallel for num_threads(4) schedule(dynamic)
  for (int i = 0; i < 100; ++i) {
#pragma omp critical
    __itt_memory_update(&count, sizeof count);
  }
  __itt_memory_read(&count, sizeof count);
}

// RACY-REPORT: libgomp
SCENARIO(first_notification_in_a_region, "unchecked") {
  int value = 0;
  racy ? CountInRegion() : __itt_memory_read(&value, sizeof value);
}

// A race elsewhere is still found.
// RACY-REPORT: libgomp
// CLEAN-STATUS: 67
SCENARIO(race_beside_a_region, "race") {
  int value = 0;
  __itt_memory_write(&value, sizeof value);
  CountInRegion();
  const auto touch = [&] {
    if (racy) __itt_memory_write(&value, sizeof value);  // RACE
    Use(0);
  };
  RunThreads(touch, touch);
}

}  // namespace
