// The lifetime of memory: a block starts with no history, and its release is a write.
//
// Allocation by instrumented code is a write too. Otherwise an access that raced with a free, and
// is still pending when the address is reused, would find nothing left to race with.

#ifndef RACEGATE_ANALYZER_RUNTIME_HEAP_H_
#define RACEGATE_ANALYZER_RUNTIME_HEAP_H_

#include <cstdint>
#include <optional>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// A small block is a tag of its page, unless a window made it, and any other a resident.
inline constexpr uint64_t kLargestTagged = 512;

struct BlockTag {
  engine::Site allocation;
  uint32_t size;
};

struct FreedSize {
  uint64_t bytes;
  bool is_claimed;  // By the program, as to a sized delete. Otherwise the allocator gave it.
};

// These three are for use outside a Scope, since they call the real allocator.

// Takes over a block that the program frees, and frees it sooner or later.
void Free(Caller caller, void* block, FreedSize size);
// Frees the blocks that have been through a flush, and those that were declined and are settled.
void ReleaseChecked();
void EmptyQuarantine();

// The rest is for use inside a Scope.

enum class Origin : uint8_t { kHeap, kMapping };
// Returns false if it declines the block, which it then frees later. See reuse.h.
bool NoteAllocation(Thread& thread, Caller caller, uintptr_t address, uint64_t size,
                    uint64_t usable, Origin origin, bool may_decline = false);
void NoteRelease(Thread& thread, Caller caller, uintptr_t address, uint64_t size, bool as_write);
// Whether instrumented code asked for this release, or with abi::kAllocating for this allocation.
bool TakeFreeingMark(const Carrier& carrier, Caller caller, uintptr_t address);

// Of the block that starts at the address, or 0.
uint64_t RecordedSize(uintptr_t address);

void ForgetBytes(Thread& thread, uintptr_t begin, uintptr_t end);

// Part of a flush.
void CheckQuarantine(Thread& thread);

struct BlockInfo {
  uintptr_t address;
  uint64_t size;
  uint32_t stack;
  Origin origin;
};
// The innermost block that holds the address.
std::optional<BlockInfo> FindBlock(uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_HEAP_H_
