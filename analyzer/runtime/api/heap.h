// What a program may ask about its heap.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_HEAP_H_
#define RACEGATE_ANALYZER_RUNTIME_API_HEAP_H_

#include <cstddef>
#include <cstdint>
#include <optional>

namespace racegate::runtime {

struct HeapBlock {
  uintptr_t address;
  uint64_t size;  // As it was asked for.
};
// The live block that holds the address.
std::optional<HeapBlock> HeapBlockAt(uintptr_t address);

// The program's functions, to be called after each allocation and before each release. Returns how
// many pairs there are now, or 0 if there is no room for this one.
struct HeapHooks {
  void (*allocated)(const volatile void* block, size_t size);
  void (*freeing)(const volatile void* block);
};
int AddHeapHooks(HeapHooks hooks);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_HEAP_H_
