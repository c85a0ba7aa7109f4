// OpenMP's allocators in libgomp, whose blocks lie inside malloc's or in memory of another kind.

#include <cstddef>
#include <cstdint>

#include "annotations/libgomp/library.h"
#include "annotations/support/allocator.h"

namespace racegate::annotations::libgomp {
namespace {

using Allocator = uintptr_t;

void* Allocate(const auto& call, size_t size, Allocator from) {
  return Allocated(call.caller, CallAllocator(call, size, from), size);
}

void* AllocateAligned(const auto& call, size_t alignment, size_t size, Allocator from) {
  return Allocated(call.caller, CallAllocator(call, alignment, size, from), size);
}

void* AllocateZeroed(const auto& call, size_t count, size_t size, Allocator from) {
  return Allocated(call.caller, CallAllocator(call, count, size, from), count * size);
}

void* AllocateZeroed(const auto& call, size_t alignment, size_t count, size_t size,
                     Allocator from) {
  return Allocated(call.caller, CallAllocator(call, alignment, count, size, from), count * size);
}

void* Reallocate(const auto& call, void* block, size_t size, Allocator from, Allocator owner) {
  Freeing(call.caller, block);
  return Allocated(call.caller, CallAllocator(call, block, size, from, owner), size);
}

void Free(const auto& call, void* block, Allocator owner) {
  Freeing(call.caller, block);
  CallAllocator(call, block, owner);
}

}  // namespace

RACEGATE_LIBGOMP(GOMP_alloc, "GOMP_5.0.1", AllocateAligned, void*,
                 (size_t alignment, size_t size, Allocator from), (alignment, size, from))
RACEGATE_LIBGOMP(GOMP_free, "GOMP_5.0.1", Free, void, (void* block, Allocator owner),
                 (block, owner))
RACEGATE_LIBGOMP_VERSIONED(omp_alloc, "OMP_5.0.1", Allocate, void*, (size_t size, Allocator from),
                           (size, from))
RACEGATE_LIBGOMP_VERSIONED(omp_free, "OMP_5.0.1", Free, void, (void* block, Allocator owner),
                           (block, owner))
RACEGATE_LIBGOMP_VERSIONED(omp_aligned_alloc, "OMP_5.0.2", AllocateAligned, void*,
                           (size_t alignment, size_t size, Allocator from), (alignment, size, from))
RACEGATE_LIBGOMP_VERSIONED(omp_calloc, "OMP_5.0.2", AllocateZeroed, void*,
                           (size_t count, size_t size, Allocator from), (count, size, from))
RACEGATE_LIBGOMP_VERSIONED(omp_aligned_calloc, "OMP_5.0.2", AllocateZeroed, void*,
                           (size_t alignment, size_t count, size_t size, Allocator from),
                           (alignment, count, size, from))
RACEGATE_LIBGOMP_VERSIONED(omp_realloc, "OMP_5.0.2", Reallocate, void*,
                           (void* block, size_t size, Allocator from, Allocator owner),
                           (block, size, from, owner))

}  // namespace racegate::annotations::libgomp
