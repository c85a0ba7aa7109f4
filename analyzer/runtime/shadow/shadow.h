// The process's shadow memory, and the addresses that it covers.

#ifndef RACEGATE_ANALYZER_RUNTIME_SHADOW_SHADOW_H_
#define RACEGATE_ANALYZER_RUNTIME_SHADOW_SHADOW_H_

#include <cstdint>

#include "analyzer/engine/shadow/shadow.h"

namespace racegate::runtime {

extern constinit engine::Shadow shadow;

// AArch64 ignores an address's top byte.
inline uintptr_t Untagged(uintptr_t address) {
#if defined(__aarch64__)
  return address & ((uintptr_t{1} << 56) - 1);
#else
  return address;
#endif
}

inline bool IsCheckable(uintptr_t address, uint64_t size) {
  return address < engine::kAddressLimit && size <= engine::kAddressLimit - address;
}

void ReportUncheckable(uint32_t stack, uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SHADOW_SHADOW_H_
