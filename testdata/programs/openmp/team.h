// What the OpenMP scenarios share.

#ifndef RACEGATE_TESTDATA_PROGRAMS_OPENMP_TEAM_H_
#define RACEGATE_TESTDATA_PROGRAMS_OPENMP_TEAM_H_

#include <omp.h>

#include "testdata/harness/scenario.h"

#if defined(__clang__) || __GNUC__ >= 13
#define HAS_OPENMP_51 1
#else
#define HAS_OPENMP_51 0
#endif

// A scenario that runs with teams of 2 threads and then of 8, or of $THREADS alone.
#define OMP_SCENARIO(name, kind)                      \
  static void Body_##name();                          \
  SCENARIO(name, kind) { RunWithTeams(Body_##name); } \
  static void Body_##name()

// A scenario that runs on one thread. The corrected twin must also hold with several.
#define WINDOWS_SCENARIO(name, kind)      \
  static void Body_##name();              \
  SCENARIO(name, kind) {                  \
    RunWithTeam(1, Body_##name);          \
    if (!racy) RunWithTeams(Body_##name); \
  }                                       \
  static void Body_##name()

inline void RunWithTeam(int threads, void (*body)()) {
  omp_set_num_threads(threads);
  body();
}

inline void RunWithTeams(void (*body)()) {
  if (const char* threads = getenv("THREADS"))
    return RunWithTeam(static_cast<int>(strtol(threads, nullptr, 10)), body);
  RunWithTeam(2, body);
  RunWithTeam(8, body);
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_OPENMP_TEAM_H_
