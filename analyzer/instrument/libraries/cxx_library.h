// Accesses that libstdc++ and libc++ make in their prebuilt code. Only functions that have the
// sanitize_thread attribute announce them.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_LIBRARY_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_LIBRARY_H_

#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace racegate::instrument {

// Before inlining, while a virtual call can still be told by the function that makes it.
void PrepareCxxLibrary(llvm::Module& module);

// After inlining, so that what the headers define is checked as it is written.
void AnnounceCxxLibraryCalls(llvm::Module& module, llvm::FunctionAnalysisManager& analyses);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_LIBRARY_H_
