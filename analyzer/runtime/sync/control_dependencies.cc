// An `isb` is an acquire fence for just those relaxed loads on which its thread has branched.

#include "analyzer/abi/control_dependencies.h"

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct ControlDependencies {
  engine::Clock seen_earlier;  // By other relaxed loads. It is set aside during a load.
  base::HashMap<uint32_t, engine::Clock> loaded;
  engine::Clock branched_on;
};

namespace {

void TakeControlStep(Thread& thread, abi::ControlStep step, uint32_t load) {
  ControlDependencies& dependencies = *thread.control_dependencies;
  engine::Clock& seen = thread.timeline.SeenByRelaxedLoads();
  switch (step) {
    case abi::ControlStep::kBeforeLoad:
      dependencies.seen_earlier.Join(seen);
      return seen.Clear();
    case abi::ControlStep::kAfterLoad:
      dependencies.loaded[load] = seen;
      return seen.Join(dependencies.seen_earlier);
    case abi::ControlStep::kBranch:
      return dependencies.branched_on.Join(dependencies.loaded[load]);
    case abi::ControlStep::kBarrier:
      // Most of these only slow a spin down.
      if (thread.ignoring_sync != 0 ||
          (thread.timeline.Knowledge().Knows(dependencies.branched_on) && !thread.IsInWindow())) {
        return;
      }
      Flush(thread);
      ++thread.totals.syncs;
      events::Fenced(thread, /*acquire=*/true, /*release=*/false);
      return thread.timeline.Acquire(dependencies.branched_on);
  }
}

}  // namespace

}  // namespace racegate::runtime

void __racegate_control_step(racegate::abi::ControlStep step, uint32_t load) {
  if (const racegate::runtime::Scope thread; thread)
    racegate::runtime::TakeControlStep(*thread, step, load);
}
