// The heap and mappings. Whichever allocator comes next in the process does the work.

#include "analyzer/runtime/interceptors/allocation.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/descriptor_lifetime.h"
#include "analyzer/runtime/modules.h"
#include "analyzer/runtime/reservations.h"

namespace racegate::runtime {

namespace {

void* Reallocate(Caller caller, void* block, size_t size) {
  if (block != nullptr && IsActive()) {
    const size_t usable = UsableSize(block);
    if (const Scope thread; thread) {
      const bool as_write = TakeFreeingMark(*thread->carrier, caller, Address(block));
      NoteRelease(*thread, caller, Address(block), usable, as_write);
      // The new block replaces that write, so it must be one too.
      if (as_write) StrandOf(*thread->carrier).freeing = abi::kAllocating;
    }
  }
  void* moved =
      Allocate(caller, size, [&] { return RACEGATE_REAL(realloc)(block, size); }, /*retries=*/0);
  // After a failure the old block lives on.
  if (moved == nullptr && block != nullptr && size != 0)
    Allocate(caller, UsableSize(block), [&] { return block; }, /*retries=*/0);
  return moved;
}

size_t WholePages(size_t size) {
  const size_t page = getpagesize();
  return (size + page - 1) / page * page;
}

void* Mapped(Caller caller, void* address, size_t size) {
  if (const Scope thread; thread && address != MAP_FAILED) {
    Flush(*thread);
    NoteAllocation(*thread, caller, Address(address), size, WholePages(size), Origin::kMapping);
  }
  return address;
}

void Unmapping(Caller caller, void* address, size_t size) {
  if (const Scope thread; thread && Address(address) % getpagesize() == 0) {
    // A new mapping here leaves no record for another thread's pending access to race with.
    if (IsInstrumented(caller)) CheckEveryonesPending();
    NoteRelease(*thread, caller, Address(address), WholePages(size), IsInstrumented(caller));
    if (IsCheckable(Address(address), WholePages(size)))
      EndReservations(Address(address), Address(address) + WholePages(size));
  }
}

void* Map(Caller caller, void* address, size_t size, int protection, int flags, int file,
          off_t offset) {
  if ((flags & MAP_ANONYMOUS) == 0) UsingDescriptor(caller, file);
  if ((flags & MAP_FIXED) != 0) Unmapping(caller, address, size);
  return Mapped(caller, RACEGATE_REAL(mmap)(address, size, protection, flags, file, offset), size);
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

RACEGATE_INTERCEPTOR(void*, mmap, void* address, size_t size, int protection, int flags, int file,
                     off_t offset) {
  return Map(RACEGATE_CALLER(), address, size, protection, flags, file, offset);
}

RACEGATE_INTERCEPTOR(void*, mmap64, void* address, size_t size, int protection, int flags, int file,
                     off_t offset) {
  return Map(RACEGATE_CALLER(), address, size, protection, flags, file, offset);
}

RACEGATE_INTERCEPTOR(int, munmap, void* address, size_t size) {
  Unmapping(RACEGATE_CALLER(), address, size);
  return RACEGATE_REAL(munmap)(address, size);
}

RACEGATE_INTERCEPTOR(void*, mremap, void* address, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const Caller caller = RACEGATE_CALLER();
  if ((flags & MREMAP_FIXED) != 0) Unmapping(caller, wanted, size);
  if ((flags & MREMAP_MAYMOVE) != 0) {
    Unmapping(caller, address, old_size);
  } else if (size != 0 && WholePages(size) < old_size) {
    Unmapping(caller, static_cast<char*>(address) + WholePages(size), old_size - WholePages(size));
  }
  void* result = RACEGATE_REAL(mremap)(address, old_size, size, flags, wanted);
  if ((flags & MREMAP_MAYMOVE) != 0) {
    result != MAP_FAILED ? Mapped(caller, result, size) : Mapped(caller, address, old_size);
  } else if (result != MAP_FAILED && size > WholePages(old_size)) {
    Mapped(caller, static_cast<char*>(address) + WholePages(old_size), size - WholePages(old_size));
  }
  return result;
}

RACEGATE_INTERCEPTOR(int, dlclose, void* handle) {
  const int result = RACEGATE_REAL(dlclose)(handle);
  if (const Scope thread; thread) {
    Flush(*thread);
    for (const Module* module : DropUnloadedModules())
      ForgetBytes(*thread, module->begin, module->end);
  }
  return result;
}

}  // namespace racegate::runtime
