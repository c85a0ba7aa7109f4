// Emits the inline code of analyzer/abi/abi.h: the shadow stack, and a probe or call per marker.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_LOWERING_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_LOWERING_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// A function with neither markers nor calls is left as it is. `heap_calls_are_writes` is false
// where the user has switched the checks off.
void Lower(llvm::Function& function, bool heap_calls_are_writes);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_LOWERING_H_
