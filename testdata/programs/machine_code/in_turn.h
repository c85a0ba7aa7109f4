#ifndef RACEGATE_TESTDATA_PROGRAMS_MACHINE_CODE_IN_TURN_H_
#define RACEGATE_TESTDATA_PROGRAMS_MACHINE_CODE_IN_TURN_H_

#include <atomic>

#include "testdata/harness/scenario.h"

// Runs the second after the first. Only the clean twin orders them.
template <typename First, typename Second>
void InTurn(First first, Second second) {
  Turn turn;
  std::atomic<bool> done = false;
  RunThreads(
      [&] {
        first();
        if (!racy) done = true;
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        Use(done.load());
        second();
      });
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_MACHINE_CODE_IN_TURN_H_
