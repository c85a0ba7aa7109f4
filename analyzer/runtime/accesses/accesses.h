// Accesses that arrive as calls. The others of their kind are in api/memory.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_ACCESSES_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_ACCESSES_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// These enter the runtime themselves, if they must.

// abi::StackContext::miss.
__attribute__((preserve_most)) void OnMiss(uintptr_t address, uint32_t shape);
// As __racegate_miss_at.
void MissAt(Caller caller, uintptr_t return_address, uintptr_t address, uint32_t shape);

// The probe of abi.h, for code that has it out of line.
__attribute__((always_inline)) inline void Probe(Caller caller, uintptr_t address, uint32_t shape) {
  const abi::StackContext* stack_context = this_os_thread.stack_context;
  const uint32_t size = shape >> 1;
  if (stack_context != nullptr && size <= abi::kMaxInlineSize) [[likely]] {
    const abi::FilterEntry& entry =
        stack_context->filter[address / abi::kFilterBlockBytes % abi::kFilterEntries];
    if (entry.last_byte == (address | (abi::kFilterBlockBytes - 1))) {
      uint64_t bits = 0;
      std::memcpy(
          &bits,
          std::bit_cast<void*>(entry.bitmaps + address / 8 + (shape & 1) * abi::kWriteBitmap),
          sizeof bits);
      if (bits >> address % 8 << (64 - size) == 0) return;
    }
  }
  MissAt(caller, 0, address, shape);
}

void StridedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access,
                   std::span<const abi::Dimension> dimensions);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_ACCESSES_H_
