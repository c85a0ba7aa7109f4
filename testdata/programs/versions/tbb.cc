// What differs among the versions of oneTBB: the layouts of its groups and graphs, and how they
// count.

#define TBB_PREVIEW_TASK_GROUP_EXTENSIONS 1

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include "testdata/programs/tbb/arena.h"

namespace {

int value;

WINDOWS_SCENARIO(chunks, "race") {
  int cells[65] = {};
  tbb::parallel_for(tbb::blocked_range<int>(0, 64), [&](const tbb::blocked_range<int>& range) {
    for (int i = range.begin(); i < range.end() + racy; ++i) *Opaque(&cells[i]) += 1;  // RACE
  });
}

// RUN-FLAGS: --all-schedules
WINDOWS_SCENARIO(run_and_wait, "race") {
  tbb::task_group group;
  group.run([] { *Opaque(&value) = 1; });  // RACE
  group.run_and_wait([] {
    if (racy) Use(value);  // RACE
  });
  Use(value);
}

TBB_SCENARIO(wait_for_another_graph, "race") {
  Turn turn;
  tbb::task_group_context context;
  tbb::flow::graph writers(context);
  tbb::flow::graph others(context);
  tbb::flow::continue_node<tbb::flow::continue_msg> node(writers, [&](tbb::flow::continue_msg) {
    value = 1;  // RACE
    turn.Pass();
  });
  node.try_put({});
  turn.Await(1);
  (racy ? others : writers).wait_for_all();
  Use(value);  // RACE
  writers.wait_for_all();
}

#if TBB_INTERFACE_VERSION >= 12060  // Earlier groups cannot share a context.

TBB_SCENARIO(wait_for_another_group, "race") {
  Turn turn;
  tbb::task_group_context context;
  tbb::task_group writers(context);
  tbb::task_group others(context);
  writers.run([&] {
    value = 1;  // RACE
    turn.Pass();
  });
  turn.Await(1);
  (racy ? others : writers).wait();
  Use(value);  // RACE
  writers.wait();
}

#endif

#if TBB_INTERFACE_VERSION >= 12190

WINDOWS_SCENARIO(wait_for_one_task, "race") {
  tbb::task_group group;
  tbb::task_handle writer = group.defer([] { *Opaque(&value) = 1; });  // RACE
  tbb::task_handle other = group.defer([] {});
  tbb::task_completion_handle awaited = racy ? other : writer;
  group.run(std::move(writer));
  group.run(std::move(other));
  group.wait_for_task(awaited);
  Use(value);  // RACE
  group.wait();
}

#endif

}  // namespace
