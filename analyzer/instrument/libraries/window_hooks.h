// Calls that tell the runtime what library code means to logical windows.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_WINDOW_HOOKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_WINDOW_HOOKS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Marks std::shared_ptr's counting as shared work, and the calls that tell a worker who it is. Adds
// the hooks of pthreadpool and of Arm Compute Library. Must run before any inlining.
void InsertWindowHooks(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_WINDOW_HOOKS_H_
