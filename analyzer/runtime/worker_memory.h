// Memory that belongs to a worker, which the windows that it runs use in turn: thread-local
// storage, declared scratch, and the heap blocks that those own. For use inside a Scope, but for
// FindThreadLocals.
//
// A pointer does not tell whether it owns. A block counts as owned if a window allocated it and it
// can be reached from the worker's memory, or if that memory holds it as a std::vector does.

#ifndef RACEGATE_ANALYZER_RUNTIME_WORKER_MEMORY_H_
#define RACEGATE_ANALYZER_RUNTIME_WORKER_MEMORY_H_

#include <cstdint>
#include <optional>

#include "analyzer/engine/shadow/region.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// Brings this thread's `thread_locals` up to date.
void FindThreadLocals();
bool IsThreadLocal(const Thread& thread, uintptr_t address);

// The block around the address, if it is already known to be a worker's and is quick to find.
std::optional<engine::Region> KnownWorkersBlock(const Thread& thread, uintptr_t address);

// The part of `bytes` that is not a worker's.
engine::ByteSet WithoutWorkerMemory(const Thread& thread, engine::ByteSet& bytes);

// A window frees the block at `address`.
void NoteFreeInWindow(const Thread& thread, uintptr_t address);

void NoteScratch(uintptr_t address, uint64_t size, bool owns_pointees);
// Scratch that starts in these bytes ends.
void ForgetScratch(uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WORKER_MEMORY_H_
