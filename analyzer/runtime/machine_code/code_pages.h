// Maps and writes the pages of code, with no interceptor in the way.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_CODE_PAGES_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_CODE_PAGES_H_

#include <unistd.h>

#include <bit>
#include <cstdint>

#include "analyzer/records/patching.h"

namespace racegate::runtime {

inline uint32_t& InstructionAt(uintptr_t address) { return *std::bit_cast<uint32_t*>(address); }

inline uintptr_t PageDown(uintptr_t address) {
  return address & -static_cast<uintptr_t>(getpagesize());
}
inline uintptr_t PageUp(uintptr_t address) { return PageDown(address + getpagesize() - 1); }

bool Protect(records::CodeRange range, int protection);

// Writable pages. Returns 0 if there is no room that one branch reaches from everywhere in `reach`.
// For one thread at a time.
uintptr_t MapNear(records::CodeRange reach, uintptr_t size);
void UnmapCode(records::CodeRange range);

// After instructions have been written.
void SyncInstructions(records::CodeRange range);
// After that, makes the other processors drop what they have fetched.
void SyncProcessors();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_CODE_PAGES_H_
