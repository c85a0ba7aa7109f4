// The lifetime of memory: a block starts with no history, and its release is a write.
//
// Allocation by instrumented code is a write too. Otherwise an access that raced with a free, and
// is still pending when the address is reused, would find nothing left to race with.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_HEAP_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_HEAP_H_

#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct FreedSize {
  uint64_t bytes;
  bool is_claimed;  // By the program, as to a sized delete. Otherwise the allocator gave it.
};

// For use outside a Scope, since it calls the real allocator.
void Free(Caller caller, void* block, FreedSize size);

// The rest is for use inside a Scope.

// Returns false if it declines the block, which it then frees later. See reuse.h.
bool NoteAllocation(Thread& thread, Caller caller, uintptr_t address, uint64_t size,
                    uint64_t usable, Origin origin, bool may_decline = false);
void NoteRelease(Thread& thread, Caller caller, uintptr_t address, uint64_t size, bool as_write);
// Whether instrumented code asked for this release, or with abi::kAllocating for this allocation.
bool TakeFreeingMark(const OsThread& os_thread, Caller caller, uintptr_t address);

// The bytes hold another object from now on, but their records in this run's order stay.
void NoteReuse(Thread& thread, uintptr_t begin, uintptr_t end);

// Those go too.
void ForgetBytes(Thread& thread, uintptr_t begin, uintptr_t end);
// For a new thread, whose stack may have been another's.
void TakeOverStack(Thread& thread, uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_HEAP_H_
