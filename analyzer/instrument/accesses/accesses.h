// Marks the plain accesses of a function.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_ACCESSES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_ACCESSES_H_

#include "analyzer/instrument/ir/effects.h"
#include "llvm/IR/PassManager.h"

namespace racegate::instrument {

// With `optimize`, as few markers as stand for the same bytes; without, one for each access.
void MarkAccesses(llvm::Function& function, llvm::FunctionAnalysisManager& analyses,
                  Effects& effects, bool optimize);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_ACCESSES_H_
