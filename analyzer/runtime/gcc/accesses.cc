// The entry points with which GCC's -fsanitize=thread announces plain accesses.

#include <bit>
#include <cstddef>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::runtime {

namespace {

// abi::MissHandler saves more registers than this type promises, and is otherwise the same.
using Miss = void (*)(uintptr_t address, uint64_t position, uint32_t shape);

// The probe of abi.h, with the caller's address for its site. Returns whether it hit.
__attribute__((always_inline)) inline bool Probe(const abi::Frame& frame, Caller caller,
                                                 uintptr_t address, int shift, uint64_t& position) {
  const uint64_t site = static_cast<uintptr_t>(caller) * abi::kStackHashMultiplier;
  position = std::rotr(address, shift) + ((frame.hash + site) << abi::kMarkBits);
  const uint64_t mark = position % abi::kMarks;
  if (frame.strand->keys[mark >> abi::kMarkBits] != position >> abi::kMarkBits) return false;
  frame.strand->marks[mark] = 1;
  return true;
}

}  // namespace

// The miss handler names the access by its return address, so it must be reached by a tail call.
// That takes equal signatures: GCC passes only the first argument.
#define RACEGATE_ACCESS(name, size, kind)                                                    \
  RACEGATE_EXPORT void __tsan_##name##size(uintptr_t address, uint64_t position, uint32_t) { \
    constexpr int kShift = std::countr_zero(size##U);                                        \
    const abi::Frame& frame = *__racegate_strand->top;                                       \
    if (frame.strand == nullptr)                                                             \
      return Access(RACEGATE_CALLER(), address, size, abi::Access::kind);                    \
    if (Probe(frame, RACEGATE_CALLER(), address, kShift, position)) return;                  \
    [[clang::musttail]] return std::bit_cast<Miss>(frame.strand->miss)(                      \
        address, position, abi::ProbeShape(abi::Access::kind, kShift, size));                \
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
