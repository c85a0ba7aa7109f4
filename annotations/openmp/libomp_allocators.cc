// OpenMP's allocators, which reuse memory behind malloc's back.

#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "annotations/openmp/ompt.h"
#include "annotations/support/allocator.h"

namespace racegate::annotations::openmp {

using Allocator = uintptr_t;

RACEGATE_LIBOMP("omp_alloc", void*, OmpAllocate, (size_t size, Allocator from)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_OmpAllocate, size, from), size);
}

RACEGATE_LIBOMP("omp_aligned_alloc", void*, OmpAllocateAligned,
                (size_t alignment, size_t size, Allocator from)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_OmpAllocateAligned, alignment, size, from),
                   size);
}

RACEGATE_LIBOMP("omp_calloc", void*, OmpAllocateZeroed,
                (size_t count, size_t size, Allocator from)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_OmpAllocateZeroed, count, size, from),
                   count * size);
}

RACEGATE_LIBOMP("omp_aligned_calloc", void*, OmpAllocateAlignedZeroed,
                (size_t alignment, size_t count, size_t size, Allocator from)) {
  return Allocated(RACEGATE_CALLER(),
                   CallAllocator(real_OmpAllocateAlignedZeroed, alignment, count, size, from),
                   count * size);
}

RACEGATE_LIBOMP("omp_realloc", void*, OmpReallocate,
                (void* block, size_t size, Allocator from, Allocator owner)) {
  Freeing(RACEGATE_CALLER(), block);
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_OmpReallocate, block, size, from, owner),
                   size);
}

RACEGATE_LIBOMP("omp_free", void, OmpFree, (void* block, Allocator owner)) {
  Freeing(RACEGATE_CALLER(), block);
  CallAllocator(real_OmpFree, block, owner);
}

// The compiler calls these for `allocate`.

RACEGATE_LIBOMP("__kmpc_alloc", void*, OmpAllocateVariable,
                (int thread, size_t size, Allocator from)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_OmpAllocateVariable, thread, size, from),
                   size);
}

RACEGATE_LIBOMP("__kmpc_aligned_alloc", void*, OmpAllocateAlignedVariable,
                (int thread, size_t alignment, size_t size, Allocator from)) {
  return Allocated(RACEGATE_CALLER(),
                   CallAllocator(real_OmpAllocateAlignedVariable, thread, alignment, size, from),
                   size);
}

RACEGATE_LIBOMP("__kmpc_free", void, OmpFreeVariable, (int thread, void* block, Allocator owner)) {
  Freeing(RACEGATE_CALLER(), block);
  CallAllocator(real_OmpFreeVariable, thread, block, owner);
}

}  // namespace racegate::annotations::openmp
