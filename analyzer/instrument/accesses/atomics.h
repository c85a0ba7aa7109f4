// Brackets atomic operations for the runtime, and announces fences.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_ATOMICS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_ATOMICS_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Runs once the plain accesses are marked, so that no marker ends up inside a bracket. Covers
// atomic instructions, exclusive pairs, libatomic and AArch64's outline atomics.
void InstrumentAtomics(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_ATOMICS_H_
