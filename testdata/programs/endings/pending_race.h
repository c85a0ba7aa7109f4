// A race whose two accesses are both still unchecked.

#ifndef RACEGATE_TESTDATA_PROGRAMS_ENDINGS_PENDING_RACE_H_
#define RACEGATE_TESTDATA_PROGRAMS_ENDINGS_PENDING_RACE_H_

#include <sys/resource.h>

#include "testdata/harness/scenario.h"

inline volatile int contested[2];

// Leaves a thread that never synchronizes again.
inline void LeaveRacePending() {
  static Turn turn;
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const auto write_and_block = [](void*) -> void* {
    contested[0] = 1;
    turn.Pass();
    for (;;) pause();
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, write_and_block, nullptr) == 0);
  turn.Await(1);
  contested[racy ? 0 : 1] = 2;
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_ENDINGS_PENDING_RACE_H_
