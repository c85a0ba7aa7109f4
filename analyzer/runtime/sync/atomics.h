// Atomic operations. The variable's line stays locked across the instruction, so that its clock and
// its value change together. A relaxed operation on a line with no sync object needs no lock.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMICS_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMICS_H_

#include <cstdint>

#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/shadow/shadow.h"

namespace racegate::runtime {

// For a signal handler: the instruction inside the bracket faulted. Leaves the runtime.
void AbandonAtomic();

// Inside a Scope: what a load of these bytes of the locked line would learn if it acquired.
engine::Clock ReleasedThrough(const engine::LockedLine& line, uint64_t mask);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMICS_H_
