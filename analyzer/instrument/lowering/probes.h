// Turns a function's markers into probes and calls of the runtime.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_PROBES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_PROBES_H_

#include "analyzer/instrument/lowering/frames.h"

namespace racegate::instrument {

void LowerMarkers(llvm::Function& function, const ShadowFrame& frame);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_PROBES_H_
