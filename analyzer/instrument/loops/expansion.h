// Turns symbolic values and guards into instructions.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_EXPANSION_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_EXPANSION_H_

#include <tuple>

#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/loops/summary.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

namespace racegate::instrument {

class Expansion {
 public:
  explicit Expansion(llvm::ScalarEvolution& evolution)
#if LLVM_VERSION_MAJOR >= 22
      : expander_(evolution, "summary") {
#else
      : expander_(evolution, evolution.getDataLayout(), "summary") {
#endif
  }

  // False if the value is not yet known there, or computing it could trap.
  bool CanExpand(const llvm::SCEV* value, const llvm::Instruction* before) const {
    return expander_.isSafeToExpandAt(value, before);
  }

  llvm::Value* Expand(const llvm::SCEV* value, llvm::Instruction* before) {
    return expander_.expandCodeFor(value, value->getType(), PlaceOf(before));
  }

  // Whether all the guards hold; null if there are none. Lists that start alike share their code.
  llvm::Value* Expand(llvm::ArrayRef<Guard> guards, llvm::Instruction* before) {
    llvm::IRBuilder<> builder(before);
    llvm::Value* all = nullptr;
    for (const auto& [predicate, left, right] : guards) {
      llvm::Value*& longer = conjunctions_[{before, all, predicate, left, right}];
      if (longer == nullptr) {
        llvm::Value* first = Expand(left, before);
        llvm::Value* holds = builder.CreateICmp(predicate, first, Expand(right, before));
        longer = all != nullptr ? builder.CreateLogicalAnd(all, holds) : holds;
      }
      all = longer;
    }
    return all;
  }

 private:
  using Conjunction =
      std::tuple<llvm::Instruction*, llvm::Value*, unsigned, const llvm::SCEV*, const llvm::SCEV*>;

  llvm::SCEVExpander expander_;
  llvm::DenseMap<Conjunction, llvm::Value*> conjunctions_;
};

// What LLVM and the pass know about one function.
struct Analyses {
  llvm::LoopInfo& loops;
  llvm::DominatorTree& dominators;
  llvm::ScalarEvolution& evolution;
  llvm::AAResults& aliases;
  Expansion& expansion;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_EXPANSION_H_
