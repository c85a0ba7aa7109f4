// Keeps the frames of unoptimized functions small.
//
// Their register allocator gives every value that outlives a call a stack slot of its own, so the
// runtime's calls would make a frame grow with the number of accesses in the function.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_SPILL_SLOTS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_SPILL_SLOTS_H_

#include "llvm/IR/Function.h"

namespace racegate::instrument {

// Moves the values that outlive a call of the runtime, but not their block, into shared slots.
void ShareSpillSlots(llvm::Function& function);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_SPILL_SLOTS_H_
