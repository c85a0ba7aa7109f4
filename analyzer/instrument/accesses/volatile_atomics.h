// -DRACEGATE_VOLATILE_ATOMICS: for code that synchronizes through volatile variables and barriers.
//
// Its volatile scalars become relaxed atomics, which compile to the same instructions. They order
// nothing by themselves, so a missing barrier is still a race. On x86 the processor keeps the order
// of an acquire and a release, and so a compiler barrier is such a fence there.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_VOLATILE_ATOMICS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_VOLATILE_ATOMICS_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Does nothing unless the driver has asked for it.
void MakeVolatilesAtomic(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_VOLATILE_ATOMICS_H_
