// operator new and delete, as malloc and free. The C++ library's would hide the caller, and an
// allocator's own would hide the block. They stand aside if the program has its own allocator.

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/interceptors/allocation.h"
#include "analyzer/runtime/memory/own_allocator.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {
namespace {

// Null if the real operator has to decide: it runs the new-handler, and throws.
__attribute__((always_inline)) inline void* TryNew(Caller caller, size_t size,
                                                   size_t alignment = 0) {
  if (!AllocatorIsUsual()) return nullptr;
  return Allocate(caller, size, [&] {
    if (alignment == 0) return RACEGATE_REAL(malloc)(std::max<size_t>(size, 1));
    return RACEGATE_REAL(memalign)(alignment, std::max<size_t>(size, 1));
  });
}

}  // namespace

#define RACEGATE_NEW(name, parameters, arguments, alignment)                                \
  RACEGATE_INTERCEPTOR(void*, name, RACEGATE_UNWRAP parameters) {                           \
    void* block = TryNew(RACEGATE_CALLER(), size, alignment);                               \
    return block != nullptr ? block : RACEGATE_REAL_AS(void*(*)parameters, name) arguments; \
  }
#define RACEGATE_DELETE(name, parameters, arguments, ...)                                 \
  RACEGATE_INTERCEPTOR(void, name, RACEGATE_UNWRAP parameters) {                          \
    if (!AllocatorIsUsual()) return RACEGATE_REAL_AS(void(*) parameters, name) arguments; \
    Deallocate(RACEGATE_CALLER(), block __VA_OPT__(, ) __VA_ARGS__);                      \
  }
#define RACEGATE_UNWRAP(...) __VA_ARGS__

// `letter` is w or a for new and new[], and l or a for delete and delete[].
#define RACEGATE_NEW_FORMS(letter)                                                               \
  RACEGATE_NEW(_Zn##letter##m, (size_t size), (size), 0)                                         \
  RACEGATE_NEW(_Zn##letter##mRKSt9nothrow_t, (size_t size, void* tag), (size, tag), 0)           \
  RACEGATE_NEW(_Zn##letter##mSt11align_val_t, (size_t size, size_t align), (size, align), align) \
  RACEGATE_NEW(_Zn##letter##mSt11align_val_tRKSt9nothrow_t,                                      \
               (size_t size, size_t align, void* tag), (size, align, tag), align)
#define RACEGATE_DELETE_FORMS(letter)                                                          \
  RACEGATE_DELETE(_Zd##letter##Pv, (void* block), (block))                                     \
  RACEGATE_DELETE(_Zd##letter##Pvm, (void* block, size_t size), (block, size), size)           \
  RACEGATE_DELETE(_Zd##letter##PvRKSt9nothrow_t, (void* block, void* tag), (block, tag))       \
  RACEGATE_DELETE(_Zd##letter##PvSt11align_val_t, (void* block, size_t align), (block, align)) \
  RACEGATE_DELETE(_Zd##letter##PvmSt11align_val_t, (void* block, size_t size, size_t align),   \
                  (block, size, align))                                                        \
  RACEGATE_DELETE(_Zd##letter##PvSt11align_val_tRKSt9nothrow_t,                                \
                  (void* block, size_t align, void* tag), (block, align, tag))

RACEGATE_NEW_FORMS(w)
RACEGATE_NEW_FORMS(a)
RACEGATE_DELETE_FORMS(l)
RACEGATE_DELETE_FORMS(a)

}  // namespace racegate::runtime
