// What the ITT scenarios share.

#ifndef RACEGATE_TESTDATA_PROGRAMS_ITT_THREADS_H_
#define RACEGATE_TESTDATA_PROGRAMS_ITT_THREADS_H_

#include "testdata/harness/scenario.h"

// Runs `first` to its end on one thread and then `second` on another, with no edge between them.
template <typename First, typename Second>
void OneAfterTheOther(First first, Second second) {
  Turn turn;
  RunThreads(
      [&] {
        first();
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        second();
        Use(0);
      });
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_ITT_THREADS_H_
