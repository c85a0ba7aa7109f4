// Strongly connected components (Tarjan, 1972), with no recursion.

#ifndef RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_COMPONENTS_H_
#define RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_COMPONENTS_H_

#include <cstdint>

#include "analyzer/base/containers.h"

namespace racegate::engine {

// Gives each node a number, which two nodes share exactly if each reaches the other.
base::Vector<uint32_t> Components(const base::Vector<base::Vector<uint32_t>>& successors);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_COMPONENTS_H_
