// The functions that a program defines for ThreadSanitizer's runtime to call.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_SANITIZER_CALLBACKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_SANITIZER_CALLBACKS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// That runtime is linked into the program, and so finds them under -fvisibility=hidden too.
// racegate's is a shared library.
void ExportSanitizerCallbacks(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_SANITIZER_CALLBACKS_H_
