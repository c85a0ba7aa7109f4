#include "analyzer/runtime/memory/heap_hooks.h"

#include <iterator>
#include <span>

#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/runtime/api/heap.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/os_thread.h"

extern "C" __attribute__((weak, visibility("default"))) void __sanitizer_malloc_hook(
    const volatile void* block, size_t size);
extern "C" __attribute__((weak, visibility("default"))) void __sanitizer_free_hook(
    const volatile void* block);

namespace racegate::runtime {

constinit std::atomic<int> internal::heap_hook_count{0};

namespace {

constinit base::SpinLock heap_hooks_lock;  // For adding.
constinit HeapHooks heap_hooks[5] = {};    // As many as the sanitizers allow.

// None for the calls that the runtime or the allocator makes.
std::span<const HeapHooks> HooksToCall() {
  if (this_os_thread.GetState() != OsThread::State::kOutside) return {};
  return std::span(heap_hooks).first(internal::heap_hook_count);
}

}  // namespace

void internal::CallAllocationHooks(const void* block, size_t size) {
  for (const HeapHooks& hooks : HooksToCall()) {
    if (hooks.allocated != nullptr) hooks.allocated(block, size);
  }
}

void internal::CallReleaseHooks(const void* block) {
  for (const HeapHooks& hooks : HooksToCall()) {
    if (hooks.freeing != nullptr) hooks.freeing(block);
  }
}

void AddLinkedHeapHooks() {
  if (__sanitizer_malloc_hook == nullptr && __sanitizer_free_hook == nullptr) return;
  AddHeapHooks({__sanitizer_malloc_hook, __sanitizer_free_hook});
}

int AddHeapHooks(HeapHooks hooks) {
  const std::lock_guard hold(heap_hooks_lock);
  if (internal::heap_hook_count == std::ssize(heap_hooks)) return 0;
  heap_hooks[internal::heap_hook_count] = hooks;
  return ++internal::heap_hook_count;
}

std::optional<HeapBlock> HeapBlockAt(uintptr_t address) {
  const Scope thread;
  if (!thread || !IsCheckable(address, 1)) return std::nullopt;
  const std::optional<BlockInfo> block = FindBlock(address);
  if (!block || block->origin != Origin::kHeap) return std::nullopt;
  return HeapBlock{block->address, block->size};
}

}  // namespace racegate::runtime
