#ifndef RACEGATE_TESTDATA_PROGRAMS_ASSEMBLY_BOUNDARY_H_
#define RACEGATE_TESTDATA_PROGRAMS_ASSEMBLY_BOUNDARY_H_

#include <stdint.h>

#include "testdata/harness/scenario.h"

alignas(4096) inline uint8_t bytes[1 << 15];

// Runs `kernel`, whose accesses end at bytes[end], while another thread writes the last of those
// bytes or, in the clean twin, the next one.
template <typename Kernel>
void TouchesUpTo(size_t end, Kernel kernel) {
  RunThreads([&] { kernel(Opaque(bytes)); }, [&] { Opaque(bytes)[racy ? end - 1 : end] = 0; });
}

// Passes a plain variable from one thread to another. Each function is given the flag.
template <typename Publish, typename Receive>
void Hands(Publish publish, Receive receive) {
  alignas(16) static uint64_t flag[2];
  static int message;
  Turn turn;
  RunThreads(
      [&] {
        *Opaque(&message) = 1;
        publish(flag);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        receive(flag);
        Use(*Opaque(&message));
      });
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_ASSEMBLY_BOUNDARY_H_
