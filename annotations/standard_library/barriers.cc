// std::barrier and std::latch, as the pass announces them: fork-join edges, like POSIX barriers.

#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/sync.h"

void __racegate_phase(racegate::abi::Phase phase, uintptr_t object) {
  namespace runtime = racegate::runtime;
  using racegate::abi::Phase;
  const runtime::SyncRef ref{runtime::Space::kModel, object};
  switch (phase) {
    case Phase::kArrive:
      return runtime::Arrive(ref);
    case Phase::kDepart:
      return runtime::Depart(ref);
    case Phase::kCountDown:
      return runtime::Release(ref, runtime::Edge::kForkJoin);
    case Phase::kPassLatch:
      return runtime::Acquire(ref, runtime::Edge::kForkJoin);
  }
}
