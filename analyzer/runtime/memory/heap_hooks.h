// Calls the hooks that the program has put on its heap; see api/heap.h. For use outside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_HEAP_HOOKS_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_HEAP_HOOKS_H_

#include <atomic>
#include <cstddef>

namespace racegate::runtime {

namespace internal {
extern constinit std::atomic<int> heap_hook_count;
void CallAllocationHooks(const void* block, size_t size);
void CallReleaseHooks(const void* block);
}  // namespace internal

// Adds those that the program defines under the sanitizers' names.
void AddLinkedHeapHooks();

// Relaxed: the calls read the count again.
inline void HookAllocation(const void* block, size_t size) {
  if (internal::heap_hook_count.load(std::memory_order_relaxed) != 0) [[unlikely]]
    internal::CallAllocationHooks(block, size);
}

inline void HookRelease(const void* block) {
  if (internal::heap_hook_count.load(std::memory_order_relaxed) != 0) [[unlikely]]
    internal::CallReleaseHooks(block);
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_HEAP_HOOKS_H_
