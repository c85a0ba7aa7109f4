#ifndef RACEGATE_TESTDATA_PROGRAMS_LIBRARIES_HALVES_H_
#define RACEGATE_TESTDATA_PROGRAMS_LIBRARIES_HALVES_H_

#include <stdint.h>

#include "testdata/harness/scenario.h"

template <typename T, size_t N>
void FillPattern(T (&values)[N]) {
  for (size_t i = 0; i < N; ++i) values[i] = static_cast<T>(i * 37 % 251);
}

// Two threads call `kernel(first)` to fill one half of `output` each, starting at that element. In
// the racy twin the second starts one element early. Prints a checksum of the output.
template <typename T, size_t N, typename Kernel>
void RunOnHalves(T (&output)[N], Kernel kernel) {
  RunThreads([&] { kernel(0); }, [&] { kernel(N / 2 - (racy ? 1 : 0)); });
  uint64_t checksum = 0;
  for (size_t i = 0; i < sizeof(output); ++i) {
    checksum = checksum * 1000003 + reinterpret_cast<const uint8_t*>(output)[i];
  }
  REQUIRE(checksum != 0);
  printf("checksum %016lx\n", checksum);
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_LIBRARIES_HALVES_H_
