// Stops LLVM, before the accesses are marked, from inventing loads, from dropping or narrowing
// accesses that another compiler would keep, and from losing lines.
//
// The sanitize_thread attribute does most of that. The transformations that ignore it are switched
// off, or are shown a slightly different function for the length of one pass.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_RESTRAINT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_RESTRAINT_H_

#include "llvm/IR/PassInstrumentation.h"

namespace racegate::instrument {

void RestrainOptimizer(llvm::PassInstrumentationCallbacks& callbacks);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_RESTRAINT_H_
