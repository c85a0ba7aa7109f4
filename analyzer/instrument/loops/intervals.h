// Divides a function at the points where its thread may synchronize.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_INTERVALS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_INTERVALS_H_

#include <algorithm>
#include <optional>

#include "analyzer/instrument/ir/effects.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopInfo.h"

namespace racegate::instrument {

// Describes the point just before an instruction.
struct Position {
  // If one point dominates another of the same interval, nothing between them synchronizes.
  unsigned interval;
  // The points of one stretch are also in one block, and each is reached if the first is.
  unsigned stretch;
};

class Intervals {
 public:
  Intervals(llvm::Function& function, const llvm::LoopInfo& loops, Effects& effects,
            const llvm::TargetLibraryInfo& library) {
    llvm::ReversePostOrderTraversal<const llvm::Function*> order(&function);
    // A cycle that is no natural loop could hide in any loop, and never end.
    const bool irreducible = llvm::containsIrreducibleCFG<const llvm::BasicBlock*>(order, loops);
    for (const llvm::BasicBlock* block : order) {
      const llvm::Loop* loop = loops.getLoopFor(block);
      if (loop == nullptr) continue;
      Effect effect = irreducible ? Effect::kMaySynchronize : Effect::kNone;
      for (const llvm::Instruction& instruction : *block) {
        effect = std::max(effect, effects.Of(instruction, library));
      }
      for (; loop != nullptr; loop = loop->getParentLoop()) {
        loop_effects_[loop] = std::max(loop_effects_[loop], effect);
      }
    }
    unsigned next = 0;
    for (const llvm::BasicBlock* block : order) {
      Position position = {InheritedInterval(*block, loops).value_or(next), next};
      ++next;
      for (const llvm::Instruction& instruction : *block) {
        positions_[&instruction] = position;
        const Effect effect = effects.Of(instruction, library);
        if (effect != Effect::kNone) position.stretch = next++;
        if (effect == Effect::kMaySynchronize) position.interval = position.stretch;
      }
      final_intervals_[block] = position.interval;
    }
  }

  Position Before(const llvm::Instruction* instruction) const { return positions_.at(instruction); }
  Effect EffectOf(const llvm::Loop& loop) const { return loop_effects_.at(&loop); }

 private:
  // The interval in which all the ways into the block end, if there is one.
  std::optional<unsigned> InheritedInterval(const llvm::BasicBlock& block,
                                            const llvm::LoopInfo& loops) const {
    const llvm::Loop* loop = loops.getLoopFor(&block);
    const bool heads_quiet_loop =
        loops.isLoopHeader(&block) && EffectOf(*loop) != Effect::kMaySynchronize;
    std::optional<unsigned> common;
    for (const llvm::BasicBlock* source : llvm::predecessors(&block)) {
      if (heads_quiet_loop && loop->contains(source)) continue;
      const auto found = final_intervals_.find(source);
      if (found == final_intervals_.end() || (common && *common != found->second)) {
        return std::nullopt;
      }
      common = found->second;
    }
    return common;
  }

  llvm::DenseMap<const llvm::Loop*, Effect> loop_effects_;
  llvm::DenseMap<const llvm::Instruction*, Position> positions_;
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> final_intervals_;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_INTERVALS_H_
