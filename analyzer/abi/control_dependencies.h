// On Arm, a load is ordered before all that follows an `isb`, if a branch between the two depends
// on the loaded value. The pass announces these steps in code that has such a barrier.

#ifndef RACEGATE_ANALYZER_ABI_CONTROL_DEPENDENCIES_H_
#define RACEGATE_ANALYZER_ABI_CONTROL_DEPENDENCIES_H_

#include <cstdint>

namespace racegate::abi {

enum class ControlStep : uint32_t {
  kBeforeLoad,
  kAfterLoad,
  kBranch,   // On the value that the load has last given.
  kBarrier,  // It names no load.
};

// Loads are numbered below this, so those of a large module share numbers.
inline constexpr uint32_t kControlLoads = 64;

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" void __racegate_control_step(racegate::abi::ControlStep step, uint32_t load);
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_CONTROL_DEPENDENCIES_H_
