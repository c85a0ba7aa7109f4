// Sends the tasks that a module gives to pthreadpool through annotations/pthreadpool.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_PTHREADPOOL_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_PTHREADPOOL_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Must run before any inlining.
void HookPthreadpool(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_PTHREADPOOL_H_
