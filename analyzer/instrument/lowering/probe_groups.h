// Finds the probes that always run together, on neighbouring bytes of one object.
//
// These are the fields of one record, or the channels of one pixel. One look at the filter then
// serves them all.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_PROBE_GROUPS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_PROBE_GROUPS_H_

#include <cstdint>

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Instructions.h"

namespace racegate::instrument {

struct GroupMember {
  llvm::CallInst* marker;
  int64_t offset;  // From the pointer of the group's first marker.
};

// For the first marker of each group, its members, that one included. Together they span at most
// abi::kMaxInlineSize bytes.
using ProbeGroups = llvm::DenseMap<const llvm::CallInst*, llvm::SmallVector<GroupMember, 2>>;

// Puts each of the block's markers that can be an inline probe in one group.
void GroupProbes(llvm::BasicBlock& block, ProbeGroups& groups);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_PROBE_GROUPS_H_
