// Standing in for a library's own allocator.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_ALLOCATOR_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_ALLOCATOR_H_

#include <cstddef>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations {

// Allocators are built on each other. A block belongs to the outermost call.
inline constinit thread_local bool in_allocator = false;

template <typename Real, typename... Arguments>
auto CallAllocator(Real& real, Arguments... arguments) {
  const AtScopeExit leave([was_inside = in_allocator] { in_allocator = was_inside; });
  in_allocator = true;
  return real(arguments...);
}

inline void* Allocated(runtime::Caller caller, void* block, size_t size) {
  if (block != nullptr && !in_allocator)
    runtime::BlockAllocated(caller, runtime::Address(block), size);
  return block;
}

inline void Freeing(runtime::Caller caller, void* block) {
  if (block == nullptr || in_allocator) return;
  runtime::BlockFreed(caller, runtime::Address(block),
                      /*as_write=*/runtime::IsInstrumented(caller));
}

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_ALLOCATOR_H_
