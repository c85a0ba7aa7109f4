// Accesses, and the lifetime of memory.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_MEMORY_H_
#define RACEGATE_ANALYZER_RUNTIME_API_MEMORY_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// An access made on behalf of instrumented code, which `caller` is in.
void Access(Caller caller, uintptr_t address, uint64_t size, abi::Access access);

// Instrumented code uses the sync object at the address. That races only with its making or end.
void AtomicRead(Caller caller, uintptr_t address);

// An access that any code announced. A null or wrapping range is reported as misuse.
void NotifiedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access);

// Whose rules an atomic follows. Only C++'s are known well enough to let it read an older value.
enum class AtomicModel : uint8_t { kProcessor, kCxx, kCxxWeakExchange };

// As __racegate_atomic_begin, __racegate_atomic_end, __racegate_fence and __racegate_store_fence.
// The first returns whether a weak compare-exchange must fail.
bool BeginAtomic(Caller caller, uintptr_t address, uint32_t size, abi::AtomicOp op,
                 abi::Order order, AtomicModel model = AtomicModel::kProcessor);
void EndAtomic(abi::AtomicOp op, abi::Order order, bool has_result = true);
// A relaxed fence is a compiler barrier.
void Fence(abi::Order order, Caller caller = {});
void StoreFence();

// An allocator other than malloc handed out a block. It has no history.
void BlockAllocated(Caller caller, uintptr_t address, uint64_t size);
// Call before the block can be reused. `as_write` checks the release as a write to all of it.
void BlockFreed(Caller caller, uintptr_t address, bool as_write);
// The bytes are reused: their history and their sync objects end.
void ForgetMemory(uintptr_t address, uint64_t size);

// Skips this thread's accesses of the given kind; its edges still count. Nests.
void BeginIgnoring(abi::Access access);
void EndIgnoring(abi::Access access);
// Skips this thread's atomics and intercepted synchronization as edges. Nests.
void BeginIgnoringSync();
void EndIgnoringSync();
// The same for a region that the program itself begins, and must end before its thread does. A
// lock's code is a region in which a thread may well be waiting when the process exits.
enum class Ignored : uint8_t { kReads, kWrites, kSync, kAccesses, kLockCode };
void BeginIgnoreRegion(Caller caller, Ignored what);
void EndIgnoreRegion(Ignored what);
// Skips the accesses of every thread. Does not nest.
void SetPaused(bool paused);

// Races on these bytes are not reported. A range marked as an exception is reported even so.
// Unmarking removes one mark with the same arguments.
void MarkBenign(uintptr_t address, uint64_t size, bool exception);
void UnmarkBenign(uintptr_t address, uint64_t size, bool exception);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_MEMORY_H_
