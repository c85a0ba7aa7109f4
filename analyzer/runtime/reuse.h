// Keeps the history of a freed block from being forgotten too soon. For use inside a Scope.
//
// An allocation that is no write, as by uninstrumented code, wipes the records on its bytes. An
// access that raced with one of them, such as the free, may still be pending in another thread. So
// the free must first be settled, by a check of everyone's pending accesses. That is too dear for
// each block, so such a block is declined and another is asked for, until many can be settled at
// once.

#ifndef RACEGATE_ANALYZER_RUNTIME_REUSE_H_
#define RACEGATE_ANALYZER_RUNTIME_REUSE_H_

#include <cstdint>

#include "analyzer/engine/page.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// For a locked page, after the residents of these bytes have ended.
void NoteUnsettledFree(engine::Page& page, uint32_t begin, uint32_t end);

// Returns false if it has declined the block, which then waits in the thread's quarantine.
bool SettleOrDecline(Thread& thread, uintptr_t address, uint64_t size, bool may_decline);

// In a stopped world, once every thread's pending accesses have been checked.
void NoteFreesSettled();
// Whether the thread has declined blocks that can go back to the allocator.
bool HasSettledBlocks(const Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_REUSE_H_
