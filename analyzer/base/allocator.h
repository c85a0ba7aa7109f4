// The analyzer's own memory, apart from the program's heap.
//
// Small blocks come in size classes, from lists that each thread keeps and trades in batches with
// a shared one. Large blocks are mappings, of which a few are kept. No function here may be
// re-entered by a signal handler.

#ifndef RACEGATE_ANALYZER_BASE_ALLOCATOR_H_
#define RACEGATE_ANALYZER_BASE_ALLOCATOR_H_

#include <cstddef>
#include <new>
#include <utility>

namespace racegate::base {

// Aligned to 16 bytes, and to 64 if the size is a power of two from 64 up. Never null.
void* Allocate(size_t size);
void Deallocate(void* block, size_t size);

// At most 32 KiB of zeroes, aligned to 128 bytes, which are never given back.
void* AllocateForGood(size_t size);

// The size of the block that Allocate would use anyway.
size_t RoundUpToBlock(size_t size);

// Zeroed pages, which cost no memory until they are touched.
void* MapPages(size_t size);
void UnmapPages(void* pages, size_t size);

// Gives this thread's spare blocks to the others. For a thread that is ending.
void ReleaseThreadCache();

[[noreturn]] void OutOfMemory();

template <typename T, typename... Arguments>
T* New(Arguments&&... arguments) {
  return new (Allocate(sizeof(T))) T(std::forward<Arguments>(arguments)...);
}

template <typename T>
void Delete(T* object) {
  if (object == nullptr) return;
  object->~T();
  Deallocate(object, sizeof(T));
}

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_ALLOCATOR_H_
