// The heap. Whichever allocator comes next in the process does the work.

#include "analyzer/runtime/interceptors/allocation.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/memory/own_allocator.h"

namespace racegate::runtime {

namespace {

void* Reallocate(Caller caller, void* block, size_t size) {
  if (block != nullptr && IsActive()) {
    HookRelease(block);
    const size_t usable = UsableSize(block);
    if (const Scope thread; thread) {
      const bool as_write = TakeFreeingMark(*thread->os_thread, caller, Address(block));
      NoteRelease(*thread, caller, Address(block), usable, as_write);
      // The new block replaces that write, so it must be one too.
      if (as_write) StackContextOf(*thread->os_thread).freeing = abi::kAllocating;
    }
  }
  void* moved =
      Allocate(caller, size, [&] { return RACEGATE_REAL(realloc)(block, size); }, /*retries=*/0);
  // After a failure the old block lives on.
  if (moved == nullptr && block != nullptr && size != 0)
    Allocate(caller, UsableSize(block), [&] { return block; }, /*retries=*/0);
  return moved;
}

}  // namespace

RACEGATE_INTERCEPTOR(void*, malloc, size_t size) {
  return Allocate(RACEGATE_CALLER(), size, [&] { return RACEGATE_REAL(malloc)(size); });
}

RACEGATE_INTERCEPTOR(void*, calloc, size_t count, size_t size) {
  return Allocate(RACEGATE_CALLER(), count * size,
                  [&] { return RACEGATE_REAL(calloc)(count, size); });
}

RACEGATE_INTERCEPTOR(void*, realloc, void* block, size_t size) {
  return Reallocate(RACEGATE_CALLER(), block, size);
}

RACEGATE_INTERCEPTOR(void*, reallocarray, void* block, size_t count, size_t size) {
  if (!AllocatorIsUsual()) return RACEGATE_REAL(reallocarray)(block, count, size);
  size_t bytes = 0;
  if (!__builtin_mul_overflow(count, size, &bytes))
    return Reallocate(RACEGATE_CALLER(), block, bytes);
  errno = ENOMEM;
  return nullptr;
}

RACEGATE_INTERCEPTOR(void*, aligned_alloc, size_t alignment, size_t size) {
  return Allocate(RACEGATE_CALLER(), size,
                  [&] { return RACEGATE_REAL(aligned_alloc)(alignment, size); });
}

RACEGATE_INTERCEPTOR(void*, memalign, size_t alignment, size_t size) {
  return Allocate(RACEGATE_CALLER(), size,
                  [&] { return RACEGATE_REAL(memalign)(alignment, size); });
}

RACEGATE_INTERCEPTOR(void*, valloc, size_t size) {
  return Allocate(RACEGATE_CALLER(), size, [&] { return RACEGATE_REAL(valloc)(size); });
}

RACEGATE_INTERCEPTOR(int, posix_memalign, void** block, size_t alignment, size_t size) {
  int result = 0;
  Allocate(RACEGATE_CALLER(), size, [&] {
    result = RACEGATE_REAL(posix_memalign)(block, alignment, size);
    return result == 0 ? *block : nullptr;
  });
  return result;
}

RACEGATE_INTERCEPTOR(void, free, void* block) { Deallocate(RACEGATE_CALLER(), block); }

}  // namespace racegate::runtime
