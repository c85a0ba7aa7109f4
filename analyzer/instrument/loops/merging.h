// Makes fewer and simpler summaries that stand for the same bytes.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_MERGING_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_MERGING_H_

#include <vector>

#include "analyzer/instrument/loops/intervals.h"
#include "analyzer/instrument/loops/summary.h"
#include "llvm/IR/Dominators.h"

namespace racegate::instrument {

// The constant term of an address, or of the first address of a walk.
int64_t ConstantPart(const llvm::SCEV* address);

// Drops an access that repeats an earlier one of its line, and a read of bytes that are sure to be
// written in the same interval: whatever races with that read races with the write. The summaries
// must not have been hoisted, and must come after those that dominate them.
void DropCovered(std::vector<Summary>& summaries, const Intervals& intervals,
                 const llvm::DominatorTree& dominators);

// Joins the summaries of one line and one stretch that are neighbours, or evenly spaced.
void MergeCopies(std::vector<Summary>& summaries, const Intervals& intervals,
                 llvm::ScalarEvolution& evolution);

// Turns the dimensions that leave no gaps into a greater size.
void FoldDimensions(Summary& summary, llvm::ScalarEvolution& evolution);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_MERGING_H_
