// Stands in for a function that no symbol can interpose, such as one in the executable, by writing
// a jump over its first instructions. One thread at a time may use this.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_ENTRY_PATCH_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_ENTRY_PATCH_H_

#include <cstdint>

namespace racegate::runtime {

// Returns code that does what the function does now and will after Redirect, or 0 if its first
// instructions cannot be moved. `size` is the function's.
uintptr_t CopyEntry(uintptr_t function, uint64_t size);

// Whether the first instruction, after any landing mark for indirect calls, does nothing.
bool BeginsWithPadding(uintptr_t function);

// Makes each call of the function a call of `replacement`. Returns false if it cannot.
bool Redirect(uintptr_t function, uintptr_t replacement);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_ENTRY_PATCH_H_
