// Puts the calls of analyzer/abi/library_hooks.h around the library functions that they stand for.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LIBRARY_HOOKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LIBRARY_HOOKS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Must run before inlining.
void InsertLibraryHooks(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LIBRARY_HOOKS_H_
