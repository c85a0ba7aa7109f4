// A program's own use of the linker's --wrap, on a function that racegate wraps too.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LINKER_WRAPS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LINKER_WRAPS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// The driver adds --wrap=__racegate_call_NAME to each --wrap=NAME. This gives __wrap_NAME and
// __real_NAME the names which that needs, so that the program's wrapper comes before racegate's.
void FollowLinkerWraps(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LINKER_WRAPS_H_
