// Accesses that arrive as calls. The others of their kind are in api/memory.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_H_

#include <cstdint>
#include <span>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

void StridedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access,
                   std::span<const abi::Dimension> dimensions);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_H_
