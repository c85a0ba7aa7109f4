#ifndef RACEGATE_TESTDATA_PROGRAMS_ASSEMBLY_BOUNDARY_H_
#define RACEGATE_TESTDATA_PROGRAMS_ASSEMBLY_BOUNDARY_H_

#include <sched.h>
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

// One thread reads a plain variable, runs `fence`, and sets a relaxed flag. Another acquires the
// flag, and overwrites the variable.
template <typename Fence>
void HandsBack(Fence fence) {
  static int slot;
  static int freed;
  RunThreads(
      [&] {
        Use(*Opaque(&slot));
        fence();
        __atomic_store_n(&freed, 1, __ATOMIC_RELAXED);
      },
      [] {
        while (__atomic_load_n(&freed, __ATOMIC_ACQUIRE) == 0) sched_yield();
        *Opaque(&slot) = 1;
      });
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_ASSEMBLY_BOUNDARY_H_
