// Keeps floating-point results equal to the plain build's, bit for bit.
//
// Under -ffp-contract=fast and -ffast-math, a result depends on the shape of the code. The code
// generator fuses and reorders operations only within a block, and the vectorizers reorder them
// only where no call is in the way. So instrumentation keeps out of such arithmetic.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_ROUNDING_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_ROUNDING_H_

#include <vector>

#include "analyzer/instrument/ir/access.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PassManager.h"

namespace racegate::instrument {

// Whether this is arithmetic that the compiler may fuse, reorder or approximate.
bool IsRelaxed(const llvm::Instruction& instruction);

// Whether the loop's results may depend on how it is vectorized or unrolled.
bool RoundsByShape(const llvm::Loop& loop);

// Once the accesses are marked, makes the speculative loads that LLVM was kept from making, where
// they decide whether such a loop is vectorized.
void SpeculateLoads(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

// In a block with relaxed arithmetic, moves each marker down to the next call, atomic operation or
// branch. Returns those that still have such arithmetic on both sides.
llvm::DenseSet<const llvm::CallInst*> MoveMarkersPastArithmetic(llvm::BasicBlock& block);

// The same for accesses that are yet to be marked, each of which will split its block. Arithmetic
// that is needed only after the split moves there.
void MoveLanesPastArithmetic(std::vector<LaneAccess>& accesses);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_ROUNDING_H_
