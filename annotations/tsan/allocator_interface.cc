// <sanitizer/allocator_interface.h>: what a program may ask the sanitizers about its heap.

#include <malloc.h>

#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/heap.h"
#include "annotations/support/interpose.h"

namespace racegate::annotations::tsan {
namespace {

using runtime::Address;
using runtime::HeapBlockAt;
using Pointer = const volatile void*;

// glibc's mallinfo2 or, with unsigned fields, the mallinfo that it has replaced in 2.33.
template <typename Count>
struct Statistics {
  Count arenas, unused_before[3], mapped, unused_between[2], in_use, free, trimmable;
};

struct HeapBytes {
  size_t allocated;
  size_t free;
};

template <typename Count>
HeapBytes Measure(void* function) {
  const Statistics<Count> now = reinterpret_cast<Statistics<Count> (*)()>(function)();
  return {size_t{now.in_use} + now.mapped, now.free};
}

HeapBytes MeasureHeap() {
  if (void* wide = FindOriginal("libc.", "mallinfo2")) return Measure<size_t>(wide);
  return Measure<unsigned>(RequireOriginal("libc.", "mallinfo"));
}

}  // namespace

RACEGATE_EXPORT size_t __sanitizer_get_estimated_allocated_size(size_t size) { return size; }

RACEGATE_EXPORT int __sanitizer_get_ownership(Pointer pointer) {
  const auto block = HeapBlockAt(Address(pointer));
  return block && block->address == Address(pointer) ? 1 : 0;
}

RACEGATE_EXPORT uintptr_t __sanitizer_get_allocated_begin(Pointer pointer) {
  const auto block = HeapBlockAt(Address(pointer));
  return block ? block->address : 0;
}

RACEGATE_EXPORT size_t __sanitizer_get_allocated_size(Pointer pointer) {
  const auto block = HeapBlockAt(Address(pointer));
  return block ? block->size : 0;
}

RACEGATE_EXPORT size_t __sanitizer_get_allocated_size_fast(Pointer pointer)
    __attribute__((alias("__sanitizer_get_allocated_size")));

RACEGATE_EXPORT size_t __sanitizer_get_current_allocated_bytes() { return MeasureHeap().allocated; }
RACEGATE_EXPORT size_t __sanitizer_get_free_bytes() { return MeasureHeap().free; }
RACEGATE_EXPORT size_t __sanitizer_get_unmapped_bytes() { return 0; }

RACEGATE_EXPORT size_t __sanitizer_get_heap_size() {
  const HeapBytes heap = MeasureHeap();
  return heap.allocated + heap.free;
}

RACEGATE_EXPORT void __sanitizer_purge_allocator() { malloc_trim(0); }

RACEGATE_EXPORT int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(Pointer, size_t),
                                                              void (*freeing)(Pointer)) {
  if (allocated == nullptr || freeing == nullptr) return 0;
  return runtime::AddHeapHooks({allocated, freeing});
}

}  // namespace racegate::annotations::tsan
