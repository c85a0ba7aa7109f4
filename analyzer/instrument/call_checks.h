// Marks each function as seen, and checks where its calls go; see analyzer/abi/calls.h.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_CALL_CHECKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_CALL_CHECKS_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Puts abi::kFunctionMark before a definition.
void MarkAsSeen(llvm::Function& function);

// For use after all optimization, and before the function is lowered.
void CheckCalls(llvm::Function& function);

// Makes a no_sanitize function say that it runs.
void AnnounceUnsanitized(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_CALL_CHECKS_H_
