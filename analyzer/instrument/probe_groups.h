// Finds the probes that always run together, at fixed distances from one another.
//
// These are the lines of a statement block that work on one pixel or one record. The first probe
// of a group gets a site number of the group's own. So if its mark is set already, the whole group
// has announced these very bytes since the last flush, and the other probes are skipped.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_PROBE_GROUPS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_PROBE_GROUPS_H_

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Instructions.h"

namespace racegate::instrument {

// For the first marker of each group, the others.
using ProbeGroups = llvm::DenseMap<const llvm::CallInst*, llvm::SmallVector<llvm::CallInst*, 3>>;

// Also rewrites the followers, so that they need no value that comes after their leader.
void GroupProbes(llvm::BasicBlock& block, ProbeGroups& groups);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_PROBE_GROUPS_H_
