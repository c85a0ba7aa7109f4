// oneTBB's allocators, which reuse memory behind malloc's back.

#include <malloc.h>

#include <atomic>
#include <cstddef>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "annotations/support/allocator.h"
#include "annotations/support/interpose.h"
#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {
namespace {

using runtime::Address;
using runtime::Caller;

// libtbb refers weakly to four of libtbbmalloc's functions, and so finds ours if that library is
// missing. They then do as libtbb would have done.
bool LacksTbbmalloc(size_t copy) {
  if (copy != kInterposedCopy) return false;
  enum class Answer { kUnknown, kNo, kYes };
  static constinit std::atomic<Answer> answer{Answer::kUnknown};
  if (answer == Answer::kUnknown) {
    answer = FindOriginal("", "scalable_malloc") != nullptr ? Answer::kYes : Answer::kNo;
  }
  return answer == Answer::kNo;
}

// Small objects are the scheduler's own: tasks and the nodes that join them.
void FreeingSmallObject(Caller caller, void* object) {
  runtime::BlockFreed(caller, Address(object), /*as_write=*/false);
}

}  // namespace

RACEGATE_TBB("8allocateERPNS0_2d117small_object_poolEm", void*, TbbAllocateSmall,
             (void* pool, size_t size)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_TbbAllocateSmall, pool, size), size);
}

RACEGATE_TBB("8allocateERPNS0_2d117small_object_poolEmRKNS2_14execution_dataE", void*,
             TbbAllocateSmallInTask, (void* pool, size_t size, const ExecutionData* slot)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_TbbAllocateSmallInTask, pool, size, slot),
                   size);
}

RACEGATE_TBB("10deallocateERNS0_2d117small_object_poolEPvm", void, TbbFreeSmall,
             (void* pool, void* object, size_t size)) {
  FreeingSmallObject(RACEGATE_CALLER(), object);
  CallAllocator(real_TbbFreeSmall, pool, object, size);
}

RACEGATE_TBB("10deallocateERNS0_2d117small_object_poolEPvmRKNS2_14execution_dataE", void,
             TbbFreeSmallInTask,
             (void* pool, void* object, size_t size, const ExecutionData* slot)) {
  FreeingSmallObject(RACEGATE_CALLER(), object);
  CallAllocator(real_TbbFreeSmallInTask, pool, object, size, slot);
}

RACEGATE_TBB("15allocate_memoryEm", void*, TbbAllocate, (size_t size)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_TbbAllocate, size), size);
}

RACEGATE_TBB("17deallocate_memoryEPv", void, TbbFree, (void* block)) {
  Freeing(RACEGATE_CALLER(), block);
  CallAllocator(real_TbbFree, block);
}

RACEGATE_TBB("22cache_aligned_allocateEm", void*, TbbAllocateAligned, (size_t size)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_TbbAllocateAligned, size), size);
}

RACEGATE_TBB("24cache_aligned_deallocateEPv", void, TbbFreeAligned, (void* block)) {
  Freeing(RACEGATE_CALLER(), block);
  CallAllocator(real_TbbFreeAligned, block);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_malloc", void*, ScalableMalloc, (size_t size)) {
  if (LacksTbbmalloc(kCopy)) return malloc(size);
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_ScalableMalloc, size), size);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_calloc", void*, ScalableCalloc,
                              (size_t count, size_t size)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_ScalableCalloc, count, size),
                   count * size);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_realloc", void*, ScalableRealloc,
                              (void* block, size_t size)) {
  Freeing(RACEGATE_CALLER(), block);
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_ScalableRealloc, block, size), size);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_aligned_malloc", void*, ScalableAlignedMalloc,
                              (size_t size, size_t alignment)) {
  if (LacksTbbmalloc(kCopy)) return memalign(alignment, size);
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_ScalableAlignedMalloc, size, alignment),
                   size);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_aligned_realloc", void*, ScalableAlignedRealloc,
                              (void* block, size_t size, size_t alignment)) {
  Freeing(RACEGATE_CALLER(), block);
  return Allocated(RACEGATE_CALLER(),
                   CallAllocator(real_ScalableAlignedRealloc, block, size, alignment), size);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_posix_memalign", int, ScalableMemalign,
                              (void** block, size_t alignment, size_t size)) {
  const int error = CallAllocator(real_ScalableMemalign, block, alignment, size);
  if (error == 0) Allocated(RACEGATE_CALLER(), *block, size);
  return error;
}

RACEGATE_INTERPOSING_STAND_IN("scalable_free", void, ScalableFree, (void* block)) {
  if (LacksTbbmalloc(kCopy)) return free(block);
  Freeing(RACEGATE_CALLER(), block);
  CallAllocator(real_ScalableFree, block);
}

RACEGATE_INTERPOSING_STAND_IN("scalable_aligned_free", void, ScalableAlignedFree, (void* block)) {
  if (LacksTbbmalloc(kCopy)) return free(block);
  Freeing(RACEGATE_CALLER(), block);
  CallAllocator(real_ScalableAlignedFree, block);
}

RACEGATE_INTERPOSING_STAND_IN("_ZN3rml11pool_mallocEPNS_10MemoryPoolEm", void*, PoolMalloc,
                              (void* pool, size_t size)) {
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_PoolMalloc, pool, size), size);
}

RACEGATE_INTERPOSING_STAND_IN("_ZN3rml12pool_reallocEPNS_10MemoryPoolEPvm", void*, PoolRealloc,
                              (void* pool, void* block, size_t size)) {
  Freeing(RACEGATE_CALLER(), block);
  return Allocated(RACEGATE_CALLER(), CallAllocator(real_PoolRealloc, pool, block, size), size);
}

RACEGATE_INTERPOSING_STAND_IN("_ZN3rml9pool_freeEPNS_10MemoryPoolEPv", bool, PoolFree,
                              (void* pool, void* block)) {
  Freeing(RACEGATE_CALLER(), block);
  return CallAllocator(real_PoolFree, pool, block);
}

}  // namespace racegate::annotations::tbb
