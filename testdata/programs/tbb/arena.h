// What the oneTBB scenarios share.

#ifndef RACEGATE_TESTDATA_PROGRAMS_TBB_ARENA_H_
#define RACEGATE_TESTDATA_PROGRAMS_TBB_ARENA_H_

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include "testdata/harness/scenario.h"

// A scenario that runs in an arena of 2 threads and then one of 8, or of $THREADS alone.
#define TBB_SCENARIO(name, kind)                     \
  static void Body_##name();                         \
  SCENARIO(name, kind) { RunInArenas(Body_##name); } \
  static void Body_##name()

// A scenario that runs on one thread. The corrected twin must also hold with several.
#define WINDOWS_SCENARIO(name, kind)     \
  static void Body_##name();             \
  SCENARIO(name, kind) {                 \
    RunInArena(1, Body_##name);          \
    if (!racy) RunInArenas(Body_##name); \
  }                                      \
  static void Body_##name()

inline void RunInArena(int threads, void (*body)()) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena(threads).execute(body);
}

inline void RunInArenas(void (*body)()) {
  if (const char* threads = getenv("THREADS"))
    return RunInArena(static_cast<int>(strtol(threads, nullptr, 10)), body);
  RunInArena(2, body);
  RunInArena(8, body);
}

// Makes sure that work is shared out: the first two callers wait for each other, with no edge.
class Meeting {
 public:
  // Returns whether the caller was one of the two.
  bool Join() {
    if (__atomic_fetch_add(&callers_, 1, __ATOMIC_RELAXED) >= 2) return false;
    turn_.Pass();
    turn_.Await(2);
    return true;
  }

  // Whether the caller is to make the scenario's mistake.
  bool Errs() { return Join() && racy; }

 private:
  int callers_ = 0;
  Turn turn_;
};

#endif  // RACEGATE_TESTDATA_PROGRAMS_TBB_ARENA_H_
