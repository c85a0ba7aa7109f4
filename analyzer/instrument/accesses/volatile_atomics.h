// -DRACEGATE_VOLATILE_ATOMICS: for code that synchronizes through volatile variables and barriers.
//
// Its volatile scalars become relaxed atomics, which compile to the same instructions. They order
// nothing by themselves, so a missing barrier is still a race. On x86 the processor keeps the order
// of an acquire and a release, and so a compiler barrier is such a fence there.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_VOLATILE_ATOMICS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_VOLATILE_ATOMICS_H_

#include "llvm/IR/Function.h"
#include "llvm/IR/Instruction.h"
#include "llvm/Support/AtomicOrdering.h"

namespace racegate::instrument {

// Does nothing to what is no load or store of one scalar, or is atomic already.
void MakeAtomic(llvm::Instruction& access, llvm::AtomicOrdering ordering);

// Does nothing unless the driver has asked for it.
void MakeVolatilesAtomic(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_VOLATILE_ATOMICS_H_
