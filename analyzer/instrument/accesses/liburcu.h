// The part of liburcu that its headers put into the program.
//
// Its shared accesses are volatile, or even plain, and rely on dependencies for their order. They
// become the atomics that they stand for. The read side is announced to annotations/liburcu, since
// the update side that it pairs with is in the prebuilt library.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_LIBURCU_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_LIBURCU_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// For a module that has not been optimized. Does nothing unless that names something of liburcu.
void PrepareLiburcu(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_LIBURCU_H_
