// Tells the runtime which atomic updates only count; see analyzer/abi/counters.h.
//
// A result is followed through registers and scalar locals, within its function. If it may decide
// something out of sight, the update is left unmarked.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_COUNTERS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_COUNTERS_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Comes before the function's accesses are marked, as a comparison may now acquire.
void AnnounceCounters(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_COUNTERS_H_
