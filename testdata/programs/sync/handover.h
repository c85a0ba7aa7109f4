// The shape that most scenarios of synchronization have.

#ifndef RACEGATE_TESTDATA_PROGRAMS_SYNC_HANDOVER_H_
#define RACEGATE_TESTDATA_PROGRAMS_SYNC_HANDOVER_H_

#include <time.h>

#include "testdata/harness/scenario.h"

__attribute__((weak)) int payload;  // NOLINT(misc-definitions-in-headers)

// Runs the functions one after the other, each on a thread of its own, with no edge between them.
template <typename... Functions>
void InTurn(Functions... functions) {
  Turn turn;
  int next = 0;
  const auto step = [&](auto& function) {
    return [&turn, &function, place = next++] {
      turn.Await(place);
      function();
      turn.Pass();
    };
  };
  // Clang evaluates arguments from the left.
  RunThreads(step(functions)...);
}

// One thread writes the payload and sends; another receives and reads it. The faulty twin writes it
// too late, so its report names Produce and Consume.
inline void Produce() { payload = 1; }
inline void Consume() { Use(payload); }

template <typename Send, typename Receive>
void HandOver(Send send, Receive receive) {
  InTurn(
      [&] {
        if (!racy) Produce();
        send();
        if (racy) Produce();
      },
      [&] {
        receive();
        Consume();
      });
}

inline timespec InAMinute(clockid_t clock = CLOCK_REALTIME) {
  timespec when{};
  clock_gettime(clock, &when);
  when.tv_sec += 60;
  return when;
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_SYNC_HANDOVER_H_
