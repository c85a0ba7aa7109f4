// oneTBB under a program that racegate did not build, whose only accesses are notifications.

#include <legacy/ittnotify.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include "testdata/programs/tbb/arena.h"

namespace {

TBB_SCENARIO(notified_loop, "race") {
  int cells[200];
  for (int round = 0; round < 5; ++round) {
    Meeting meeting;
    tbb::parallel_for(0, 200, [&](int i) {
      __itt_memory_update(&cells[meeting.Errs() ? 0 : i], sizeof(int));  // RACE
    });
    __itt_memory_write(cells, sizeof cells);
  }
}

TBB_SCENARIO(notified_group, "race") {
  int value;
  Turn turn;
  tbb::task_group group;
  group.run([&] {
    __itt_memory_write(&value, sizeof value);  // RACE
    turn.Pass();
  });
  turn.Await(1);
  if (!racy) group.wait();
  __itt_memory_read(&value, sizeof value);  // RACE
  group.wait();
}

// The library's own notifications do not make a run count as checked.
// RACY-REPORT: nothing was checked
TBB_SCENARIO(nothing_notified, "unchecked") {
  int value = 0;
  if (!racy) __itt_memory_read(&value, sizeof value);
  Meeting meeting;
  tbb::parallel_for(0, 200, [&](int) { meeting.Join(); });
}

}  // namespace
