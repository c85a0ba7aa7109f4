// One batch of the lock graph's search: the cycles through the occurrences that are new.

#ifndef RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_CYCLE_SEARCH_H_
#define RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_CYCLE_SEARCH_H_

#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"

namespace racegate::engine {

// Also sets each dependency's `cyclic`.
base::Vector<LockCycle> SearchCycles(std::span<Dependency* const> dependencies,
                                     SearchMemory& memory);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_CYCLE_SEARCH_H_
