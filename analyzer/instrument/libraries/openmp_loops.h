// Lets the runtime see, or choose, the parts in which a thread runs an OpenMP loop with a static
// schedule. The compiled code steps through those with no call to libomp.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_OPENMP_LOOPS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_OPENMP_LOOPS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// For code as clang emits it, before any optimization.
void HookStaticLoops(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_OPENMP_LOOPS_H_
