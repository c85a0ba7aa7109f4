// What malloc's interceptors share with those of operator new.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_ALLOCATION_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_ALLOCATION_H_

#include <malloc.h>

#include <cstddef>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/memory/heap_hooks.h"
#include "analyzer/runtime/memory/reuse.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// Calls the real allocator, whose own locks and mappings are none of the program's. It is called
// again, up to `retries` times, if its block is declined.
template <typename RealAllocate>
__attribute__((always_inline)) inline void* Allocate(Caller caller, size_t size,
                                                     const RealAllocate& real_allocate,
                                                     int retries = 16) {
  for (;; --retries) {
    void* block = nullptr;
    size_t usable = 0;
    {
      const Muted muted;
      block = real_allocate();
      if (block == nullptr || !IsActive()) return block;
      shadow.Prefetch(Address(block) % engine::kAddressLimit);
      usable = RACEGATE_REAL(malloc_usable_size)(block);
    }
    bool taken = true;
    bool has_settled_blocks = false;
    if (const Scope thread; thread) {
      taken =
          NoteAllocation(*thread, caller, Address(block), size, usable, Origin::kHeap, retries > 0);
      has_settled_blocks = HasSettledBlocks(*thread);
    }
    if (has_settled_blocks) ReleaseDeclined();
    if (!taken) continue;
    HookAllocation(block, size);
    return block;
  }
}

__attribute__((always_inline)) inline size_t UsableSize(void* block) {
  const Muted muted;
  return RACEGATE_REAL(malloc_usable_size)(block);
}

// `claimed` is the size that the program gives, or 0.
__attribute__((always_inline)) inline void Deallocate(Caller caller, void* block,
                                                      size_t claimed = 0) {
  if (block == nullptr) return;
  if (!IsActive()) return RACEGATE_REAL(free)(block);
  HookRelease(block);
  // Asking the allocator would wait for the two headers around the block, one after the other.
  if (claimed - 1 >= kLargestTagged) return Free(caller, block, {UsableSize(block), false});
  Free(caller, block, {claimed, true});
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_ALLOCATION_H_
