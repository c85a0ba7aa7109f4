// Calls that say how the result of an atomic update is used. Windows need that to tell a mere count
// from a hand-over. An update with no such call is taken for a hand-over.

#ifndef RACEGATE_ANALYZER_ABI_COUNTERS_H_
#define RACEGATE_ANALYZER_ABI_COUNTERS_H_

#include <cstdint>

namespace racegate::abi {

// The site of an update whose result decides nothing.
inline constexpr uint32_t kUnusedCount = 0;

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

// The thread's next atomic is an update that acquires and releases. It adds `step`, which is zero
// if it does something else. Its result is only an index, or is compared with bounds.
void __racegate_count(uint32_t site, int64_t step);

// The site's latest result is compared with a bound, and is that much greater.
void __racegate_count_compared(uint32_t site, int64_t excess);

// Around code that only updates shared memory, and tells the rest of its thread nothing of what it
// read there. It acquires nothing for its window. Releasing a lock ends it too.
void __racegate_blind(uint32_t begins);

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_COUNTERS_H_
