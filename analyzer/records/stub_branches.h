// Ties the stubs of a plan to the code, once it is known where they will run. See patching.h.

#ifndef RACEGATE_ANALYZER_RECORDS_STUB_BRANCHES_H_
#define RACEGATE_ANALYZER_RECORDS_STUB_BRANCHES_H_

#include <cstdint>

#include "analyzer/records/patching.h"

namespace racegate::records {

inline constexpr uint32_t kBranch = 0x14000000;
inline constexpr uint32_t kBranchDistance = 0x03ffffff;
inline constexpr uint32_t kBranchLinks = 1U << 31;

// For a fixup's word, in stubs that run at `address`, which is a multiple of 4096.
constexpr uint32_t FixedUp(uint32_t word, int64_t address) {
  if ((word & ~kBranchLinks & ~kBranchDistance) == kBranch)
    return (word & ~kBranchDistance) | ((word - address / 4) & kBranchDistance);
  const uint32_t pages = ((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) - address / 4096;
  return (word & 0x9f00001f) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
}

// What replaces the instruction, if the stubs start this far after what the plan covers.
constexpr uint32_t BranchToStub(const Patch& patch, uint64_t distance) {
  return kBranch | ((patch.flags & Patch::kLinks) != 0 ? kBranchLinks : 0) |
         ((distance + patch.stub - patch.offset) / 4 & kBranchDistance);
}

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_STUB_BRANCHES_H_
