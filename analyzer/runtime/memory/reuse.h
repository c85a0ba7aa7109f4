// Keeps the history of a freed block from being forgotten too soon. For use inside a Scope.
//
// An allocation that is no write, as by uninstrumented code, wipes the records on its bytes. An
// access that raced with one of them, such as the free, may still be pending in another thread. So
// the free must first be settled, by a check of everyone's pending accesses. That is too dear for
// each block, so such a block is declined and another is asked for, until many can be settled at
// once.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_REUSE_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_REUSE_H_

#include <cstdint>

#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// What a free leaves in the table of blocks, if its bytes have a history.
uint32_t UnsettledMark();

// Returns false if it has declined the block, which ReleaseDeclined then frees.
bool SettleOrDecline(Thread& thread, uintptr_t address, uint64_t size, bool may_decline);

// Whether the thread has declined blocks that can go back to the allocator.
bool HasSettledBlocks(const Thread& thread);
// Frees those. For use outside a Scope.
void ReleaseDeclined();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_REUSE_H_
