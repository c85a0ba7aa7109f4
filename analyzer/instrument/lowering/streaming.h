// Calls to the runtime from functions that use SME.
//
// The runtime is ordinary code, which must not run in streaming mode. Left to itself, the compiler
// would leave that mode around each call, which resets FPSR. It would also save ZA, through
// routines that the program may not otherwise need, and that older C libraries lack.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_STREAMING_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_STREAMING_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Whether the function may run in streaming mode, or with ZA or ZT0 in use.
bool MayUseSme(const llvm::Function& function);

// Turns each call that the pass has added into assembly, as runtime/assembly/streaming_aarch64.S
// asks.
void SuspendStreamingForRuntimeCalls(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_STREAMING_H_
