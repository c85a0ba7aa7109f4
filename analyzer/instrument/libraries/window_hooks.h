// Calls that tell the runtime what library code means to logical windows.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_WINDOW_HOOKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_WINDOW_HOOKS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Marks std::shared_ptr's counting as shared work, and adds annotations/compute_library/hooks.h to
// Arm Compute Library's kernels and schedulers. Must run before any inlining.
void InsertWindowHooks(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_WINDOW_HOOKS_H_
