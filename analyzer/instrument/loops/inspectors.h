// Takes the markers out of a loop whose addresses or conditions depend on its data.
//
// An inspector is a copy of the loop that runs first, stores nothing, and computes only what its
// markers need. The loop itself is then vectorized and unrolled as in the plain build. That is
// exact if the loop changes none of the bytes that the inspector reads.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_INSPECTORS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_INSPECTORS_H_

#include "analyzer/instrument/loops/expansion.h"

namespace racegate::instrument {

struct Inspection {
  llvm::SmallVector<llvm::CallInst*> markers;
  llvm::SmallVector<LaneAccess*> lanes;
  // The markers, the branches, and what they and the lanes need.
  llvm::SmallPtrSet<llvm::Instruction*, 16> slice;
  // If there is one, it says before the loop that the inspector must not be used.
  llvm::Value* overlaps = nullptr;
};

// Completes an inspection that has its markers and lanes, and says whether it is possible. The loop
// must be innermost and in simplified form, and must not synchronize.
bool PlanInspection(const llvm::Loop& loop, Inspection& inspection, const Analyses& analyses);

// Moves the markers and the lanes into the inspector.
void AddInspector(llvm::Loop& loop, const Inspection& inspection, const Analyses& analyses);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_INSPECTORS_H_
