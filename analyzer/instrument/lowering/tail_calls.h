// Lets functions that call one another in a cycle of tail calls run in constant stack, as they do
// in the plain build. Such a call leaves its caller's frame, and so is missing from stacks.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_TAIL_CALLS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_TAIL_CALLS_H_

#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Gives each of those calls a return of its own, just after it.
void KeepCyclicTailCalls(llvm::Module& module);

// The call that ends the function in place of this exit: one of those, or a musttail call.
llvm::CallInst* TailCallBefore(llvm::Instruction& exit);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_TAIL_CALLS_H_
