// Finds code that keeps a statistic, and so can hand nothing over; see __racegate_blind.
//
// That is a loop that raises an atomic peak, or a critical section that adds to a total. Nothing
// that it reads reaches the code after it, by a value or by a branch.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_BLIND_UPDATES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_BLIND_UPDATES_H_

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Function.h"

namespace racegate::instrument {

using Instructions = llvm::SmallPtrSet<const llvm::Instruction*, 16>;

// Returns the instructions that update atomics so. What goes into those decides nothing either.
Instructions AnnounceBlindUpdates(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_BLIND_UPDATES_H_
