// Moves summaries out of loops.
//
// A summary before a loop is exact if the loop cannot synchronize, cannot stop early, and makes the
// access in a known set of iterations. It comes before the loop, so a loop that crashes or is still
// running when the process ends has hidden nothing.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_H_

#include <optional>

#include "analyzer/instrument/intervals.h"
#include "analyzer/instrument/summary.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace racegate::instrument {

class LoopSummarizer {
 public:
  LoopSummarizer(llvm::LoopInfo& loops, llvm::DominatorTree& dominators,
                 llvm::ScalarEvolution& evolution, const llvm::SCEVExpander& expander,
                 const Intervals& intervals)
      : loops_(loops),
        dominators_(dominators),
        evolution_(evolution),
        expander_(expander),
        intervals_(intervals) {}

  // Moves the summary out of as many of the loops around it as it can, if that pays.
  void Hoist(Summary& summary);

 private:
  // When one block of a loop runs.
  struct Schedule {
    // The number of iterations that get as far as the block. If that is unknown this is null, and
    // the first iteration does.
    const llvm::SCEV* iterations = nullptr;
    llvm::SmallVector<Guard, 2> guards;
  };

  bool HoistOnce(const llvm::Loop& loop, Summary& summary);
  const std::optional<Schedule>& ScheduleOf(const llvm::Loop& loop, const llvm::BasicBlock* block);
  std::optional<Schedule> FindSchedule(const llvm::Loop& loop, const llvm::BasicBlock* block);
  const llvm::SCEV* IterationsReaching(const llvm::Loop& loop, const llvm::BasicBlock* block);
  bool RunsUndisturbed(const llvm::Loop& loop);
  bool Ends(const llvm::Loop& loop);
  bool IsKnownBefore(const llvm::Loop& loop, const llvm::SCEV*& value);

  llvm::LoopInfo& loops_;
  llvm::DominatorTree& dominators_;
  llvm::ScalarEvolution& evolution_;
  const llvm::SCEVExpander& expander_;
  const Intervals& intervals_;
  llvm::DenseMap<const llvm::Loop*, bool> undisturbed_;
  llvm::DenseMap<const llvm::BasicBlock*, std::optional<Schedule>> schedules_;
};

// The guard under which `condition` has the value `holds`.
Guard GuardFor(llvm::ScalarEvolution& evolution, llvm::Value* condition, bool holds);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_H_
