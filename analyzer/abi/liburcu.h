// Calls that the pass puts into the inline read side of liburcu.

#ifndef RACEGATE_ANALYZER_ABI_LIBURCU_H_
#define RACEGATE_ANALYZER_ABI_LIBURCU_H_

#include <cstdint>
#include <string_view>

namespace racegate::abi {

// Each has grace periods of its own.
enum class RcuFlavor : uint32_t { kMemb, kMb, kSignal, kBp, kQsbr };
// In that order, as the names of their functions have them.
inline constexpr std::string_view kRcuFlavorNames[] = {"memb", "mb", "signal", "bp", "qsbr"};

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

// After the thread has become a reader that grace periods wait for, and before it ceases to be one.
void __racegate_rcu_enter(racegate::abi::RcuFlavor flavor);
void __racegate_rcu_leave(racegate::abi::RcuFlavor flavor);

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_LIBURCU_H_
