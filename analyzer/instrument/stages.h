// The three things that happen to a module, in this order. Each does nothing unless the one before
// it was the last to run, so code that is optimized again at link time is instrumented only once.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_STAGES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_STAGES_H_

#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace racegate::instrument {

// Before any optimization: decides which functions are checked, and stops LLVM from inventing
// accesses in them.
void PrepareModule(llvm::Module& module);

// After inlining and before the vectorizer: marks accesses and brackets atomic operations.
void MarkModule(llvm::Module& module, llvm::FunctionAnalysisManager& analyses, bool optimize);

// After all optimization: emits the shadow stack, the probes and the module's constructor.
void LowerModule(llvm::Module& module);

// Whether no stage is still to come, as in a linker.
bool IsFinished(const llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_STAGES_H_
