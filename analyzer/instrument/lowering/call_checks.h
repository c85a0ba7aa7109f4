// Marks each function as seen, and checks where its calls go; see analyzer/abi/calls.h.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_CALL_CHECKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_CALL_CHECKS_H_

#include <vector>

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Puts abi::kFunctionMark before a definition.
void MarkAsSeen(llvm::Function& function);

// For use after all optimization, and before the function is lowered. Adds to `named` the callees
// that a check names only in its text, and that link-time optimization must therefore keep.
void CheckCalls(llvm::Function& function, std::vector<llvm::GlobalValue*>& named);

// Makes a no_sanitize function say that it runs.
void AnnounceUnsanitized(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_CALL_CHECKS_H_
