// The entry points with which GCC's -fsanitize=thread announces plain accesses.

#include "analyzer/runtime/accesses/accesses.h"

#include <cstddef>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::runtime {

#define RACEGATE_ACCESS(name, size, kind)                                                 \
  RACEGATE_EXPORT void __tsan_##name##size(const void* address) {                         \
    Probe(RACEGATE_CALLER(), Address(address), abi::ProbeShape(abi::Access::kind, size)); \
  }

// Alignment makes no difference to the shadow, and volatile makes none to a race.
#define RACEGATE_ACCESSES(size)                  \
  RACEGATE_ACCESS(read, size, kRead)             \
  RACEGATE_ACCESS(write, size, kWrite)           \
  RACEGATE_ACCESS(unaligned_read, size, kRead)   \
  RACEGATE_ACCESS(unaligned_write, size, kWrite) \
  RACEGATE_ACCESS(volatile_read, size, kRead)    \
  RACEGATE_ACCESS(volatile_write, size, kWrite)

RACEGATE_ACCESSES(1)
RACEGATE_ACCESSES(2)
RACEGATE_ACCESSES(4)
RACEGATE_ACCESSES(8)
RACEGATE_ACCESSES(16)

RACEGATE_EXPORT void __tsan_read_range(const void* address, size_t size) {
  Access(RACEGATE_CALLER(), Address(address), size, abi::Access::kRead);
}

RACEGATE_EXPORT void __tsan_write_range(const void* address, size_t size) {
  Access(RACEGATE_CALLER(), Address(address), size, abi::Access::kWrite);
}

RACEGATE_EXPORT void __tsan_vptr_read(void* const* address) {
  Access(RACEGATE_CALLER(), Address(address), sizeof(void*), abi::Access::kRead);
}

// A destructor first stores the table that the object already has, which no reader can notice.
RACEGATE_EXPORT void __tsan_vptr_update(void* const* address, const void* table) {
  if (*address == table) return;
  Access(RACEGATE_CALLER(), Address(address), sizeof(void*), abi::Access::kWrite);
}

}  // namespace racegate::runtime
