// Barriers that order only together with something else: a compiler barrier with another thread's
// membarrier call, and Arm's `isb` with a branch on a loaded value.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_WEAK_BARRIERS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_WEAK_BARRIERS_H_

#include "llvm/IR/Function.h"
#include "llvm/IR/Instruction.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Whether it is `asm volatile("" ::: "memory")`, with or without operands.
bool IsCompilerBarrier(const llvm::Instruction& instruction);

// For a module whose assembly is still as it was written.
void AnnounceWeakBarriers(llvm::Module& module, bool (*is_instrumented)(const llvm::Function&));

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_WEAK_BARRIERS_H_
