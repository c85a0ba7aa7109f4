// On Arm, a load is ordered before all that follows an `isb`, if a branch between the two depends
// on the loaded value.

#ifndef RACEGATE_ANALYZER_PATCHING_CONTROL_DEPENDENCIES_H_
#define RACEGATE_ANALYZER_PATCHING_CONTROL_DEPENDENCIES_H_

#include <cstdint>
#include <vector>

#include "analyzer/patching/code_map.h"

namespace racegate::patching {

constexpr bool IsInstructionBarrier(uint32_t word) { return (word & 0xfffff0ff) == 0xd50330df; }

// The loads nearby that the `isb` at this address orders, and the calls whose results it does.
std::vector<uint64_t> LoadsOrderedBy(const CodeMap& map, uint64_t barrier);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_CONTROL_DEPENDENCIES_H_
