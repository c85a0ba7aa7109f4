// Hands slots to threads, so that clocks grow with the threads that can still race.
//
// Two threads on one slot look like one thread. That is true to life only if the second is created
// after everything that the first left behind: its accesses in happens-before, and its nested
// locks in the fork-join order. The caller provides the locking.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCKS_SLOT_POOL_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCKS_SLOT_POOL_H_

#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/timeline.h"

namespace racegate::engine {

class SlotPool {
 public:
  // What a slot's threads have left behind so far.
  struct Tenure {
    Epoch epoch;  // The first when it is taken, the last when it is returned.
    Time last_access = 0;
    Time last_nested_lock = 0;
  };

  // `creator` is null for a thread that appears from nowhere. Empty if no slot is left.
  std::optional<Tenure> Take(const Timeline* creator);
  void Return(const Tenure& tenure) { vacant_.push_back(tenure); }

 private:
  base::Vector<Tenure> vacant_;
  uint32_t used_ = 0;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCKS_SLOT_POOL_H_
