// The runtime's side of the probes in abi.h: what happens on a miss, and what a slot's marks mean.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROBES_H_
#define RACEGATE_ANALYZER_RUNTIME_PROBES_H_

#include <cstdint>

#include "analyzer/runtime/pending.h"
#include "analyzer/runtime/strand.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// For use inside a Scope. It passes the marks on as other pending accesses.
void DrainSlots(Thread& thread, Strand& strand, Drain how);

// abi::Strand::miss after a flush. It enters the runtime itself.
__attribute__((preserve_most)) void OnMiss(uintptr_t address, uint64_t position, uint32_t shape);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROBES_H_
