// Moves summaries out of loops.
//
// A summary before a loop is exact if the loop cannot synchronize, cannot stop early, and makes the
// access in a known set of iterations. It comes before the loop, so a loop that crashes or is still
// running when the process ends has hidden nothing.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_LOOPS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_LOOPS_H_

#include <optional>
#include <utility>
#include <vector>

#include "analyzer/instrument/loops/expansion.h"
#include "analyzer/instrument/loops/intervals.h"
#include "analyzer/instrument/loops/prediction.h"
#include "analyzer/instrument/loops/summary.h"

namespace racegate::instrument {

class LoopSummarizer {
 public:
  LoopSummarizer(const Analyses& analyses, const Intervals& intervals)
      : analyses_(analyses), evolution_(analyses.evolution), intervals_(intervals) {}

  // Moves each summary out of as many loops as it can, where that pays. One that leaves its loop
  // only if a prediction holds, or the loop is long, also stays there for the other case.
  void Hoist(std::vector<Summary>& summaries);

  // Whether the loop runs to an end, and does not synchronize.
  bool IsSelfContained(const llvm::Loop& loop) { return RunsUndisturbed(loop) && Ends(loop); }

 private:
  // When one block of a loop runs.
  struct Schedule {
    // The number of iterations that get as far as the block. If that is unknown this is null, and
    // the first iteration does.
    const llvm::SCEV* iterations = nullptr;
    llvm::SmallVector<Guard, 2> guards;
  };

  // One loop, as ScalarEvolution proves it to be or as it is predicted.
  struct View {
    const llvm::Loop& loop;
    Prediction* prediction;
  };

  Summary HoistProven(const Summary& summary);
  bool HoistOnConditions(const llvm::Loop& loop, llvm::ArrayRef<Summary*> summaries,
                         std::vector<Summary>& conditional);
  bool HoistOnce(const View& view, Summary& summary);
  std::optional<Schedule> FindSchedule(const View& view, const llvm::BasicBlock* block);
  const llvm::SCEV* IterationsReaching(const View& view, const llvm::BasicBlock* block);
  const llvm::SCEV* BackEdgesBefore(const View& view, const llvm::BasicBlock* exit);
  bool MayProbeIfShort(const llvm::Loop& loop);
  bool RunsUndisturbed(const llvm::Loop& loop);
  bool Ends(const llvm::Loop& loop);
  const llvm::SCEV* Evaluate(const View& view, const llvm::SCEV* value);
  bool IsKnownBefore(const View& view, const llvm::SCEV*& value);

  const Analyses& analyses_;
  llvm::ScalarEvolution& evolution_;
  const Intervals& intervals_;
  llvm::DenseMap<const llvm::Loop*, bool> undisturbed_;
  llvm::DenseMap<const llvm::Loop*, bool> rounds_by_shape_;
  // For each block, and whether its loop is predicted.
  llvm::DenseMap<std::pair<const llvm::BasicBlock*, unsigned>, std::optional<Schedule>> schedules_;
};

// The guards under which `condition` has the value `holds`.
void AddGuards(llvm::ScalarEvolution& evolution, llvm::Value* condition, bool holds,
               llvm::SmallVectorImpl<Guard>& guards);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_LOOPS_H_
