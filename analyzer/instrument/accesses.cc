#include "analyzer/instrument/accesses.h"

#include <vector>

#include "analyzer/instrument/footprints.h"
#include "analyzer/instrument/intervals.h"
#include "analyzer/instrument/loops.h"
#include "analyzer/instrument/markers.h"
#include "analyzer/instrument/merging.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LCSSA.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// In instructions. In a longer loop the test before each probe costs little.
constexpr size_t kMaxCopiedLoopSize = 120;

// In an order in which an access comes after those that dominate it.
Footprints FindFootprints(Function& function) {
  std::vector<Instruction*> reachable;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    for (Instruction& instruction : *block) reachable.push_back(&instruction);
  }
  PrivateMemory private_memory(function);
  Footprints footprints;
  for (Instruction* instruction : reachable)
    AddFootprints(*instruction, private_memory, footprints);
  return footprints;
}

Summary Summarize(const Access& access, ScalarEvolution& evolution) {
  Summary summary = {.site = access.site,
                     .base = evolution.getSCEV(access.pointer),
                     .size = evolution.getSCEV(access.size),
                     .alignment = access.alignment,
                     .dimensions = {},
                     .guards = {},
                     .origin = &access};
  if (access.condition != nullptr) AddGuards(evolution, access.condition, true, summary.guards);
  return summary;
}

CallInst* MarkSummary(const Summary& summary, const Analyses& analyses) {
  Instruction* before = summary.site.before;
  IRBuilder<> builder(before);
  if (summary.origin != nullptr) {
    Access access = *summary.origin;
    access.alignment = summary.alignment;
    if (const auto* size = dyn_cast<SCEVConstant>(summary.size)) access.size = size->getValue();
    if (summary.offset != 0) {
      access.pointer = builder.CreatePtrAdd(access.pointer, builder.getInt64(summary.offset));
    }
    if (summary.only_if != nullptr) {
      access.condition = access.condition != nullptr
                             ? builder.CreateLogicalAnd(summary.only_if, access.condition)
                             : summary.only_if;
    }
    return Mark(access);
  }
  // With the constant added last, neighbours share the rest of their address, and of their probes.
  Expansion& expansion = analyses.expansion;
  ConstantInt* offset = builder.getInt64(ConstantPart(summary.base));
  Value* pointer = expansion.Expand(
      analyses.evolution.getMinusSCEV(summary.base, analyses.evolution.getConstant(offset)),
      before);
  if (!offset->isZero()) pointer = builder.CreatePtrAdd(pointer, offset);
  const Access access = {summary.site, pointer, expansion.Expand(summary.size, before),
                         summary.alignment, expansion.Expand(summary.guards, before)};
  SmallVector<Value*> dimensions;
  for (const auto& [stride, count] : summary.dimensions) {
    dimensions.append({expansion.Expand(stride, before), expansion.Expand(count, before)});
  }
  return Mark(access, dimensions);
}

// The markers that a loop needs only when it is short, or its prediction fails.
struct Fallback {
  Value* fails = nullptr;
  SmallVector<CallInst*> markers;
};

// Moves the markers to a copy of the loop, which leaves the loop itself free to be vectorized.
void SeparateFallback(Loop& loop, const Fallback& fallback, const Analyses& analyses) {
  BasicBlock* test = loop.getLoopPreheader();
  BasicBlock* preheader =
      SplitBlock(test, test->getTerminator()->getIterator(), &analyses.dominators, &analyses.loops);
  ValueToValueMapTy copies;
  SmallVector<BasicBlock*> blocks;
  Loop* probed = cloneLoopWithPreheader(preheader, test, &loop, copies, ".probed", &analyses.loops,
                                        &analyses.dominators, blocks);
  copies[fallback.fails] = ConstantInt::getTrue(test->getContext());
  remapInstructionsInBlocks(blocks, copies);
  // Whatever pragmas the loop has are not for the copy, which should stay small.
  probed->setLoopID(nullptr);
  probed->setLoopAlreadyUnrolled();
  ReplaceInstWithInst(test->getTerminator(),
                      BranchInst::Create(blocks.front(), preheader, fallback.fails));

  SmallVector<BasicBlock*> exits;
  loop.getUniqueExitBlocks(exits);
  for (BasicBlock* exit : exits) {
    for (PHINode& phi : exit->phis()) {
      for (unsigned i = 0, count = phi.getNumIncomingValues(); i < count; ++i) {
        Value* value = phi.getIncomingValue(i);
        Value* copy = value != fallback.fails ? copies.lookup(value) : nullptr;
        phi.addIncoming(copy != nullptr ? copy : value,
                        cast<BasicBlock>(copies[phi.getIncomingBlock(i)]));
      }
    }
  }
  for (CallInst* marker : fallback.markers) marker->eraseFromParent();
}

bool IsWorthCopying(const Loop& loop) {
  size_t size = 0;
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      // Assembly may define a symbol, and keeps the loop from being vectorized anyway.
      const auto* call = dyn_cast<CallBase>(&instruction);
      if (call != nullptr && call->isInlineAsm()) return false;
      ++size;
    }
  }
  return size <= kMaxCopiedLoopSize && loop.isSafeToClone();
}

void MarkOptimized(Function& function, const Footprints& footprints,
                   FunctionAnalysisManager& manager, Effects& effects) {
  auto& evolution = manager.getResult<ScalarEvolutionAnalysis>(function);
  Expansion expansion(evolution);
  const Analyses analyses = {manager.getResult<LoopAnalysis>(function),
                             manager.getResult<DominatorTreeAnalysis>(function), evolution,
                             manager.getResult<AAManager>(function), expansion};
  const Intervals intervals(function, analyses.loops, effects,
                            manager.getResult<TargetLibraryAnalysis>(function));

  std::vector<Summary> summaries;
  summaries.reserve(footprints.runs.size());
  for (const Access& access : footprints.runs) summaries.push_back(Summarize(access, evolution));
  DropCovered(summaries, intervals, analyses.dominators);
  LoopSummarizer(analyses, intervals).Hoist(summaries);
  for (size_t before = 0; before != summaries.size();) {
    before = summaries.size();
    MergeCopies(summaries, intervals, evolution);
  }
  for (Summary& summary : summaries) FoldDimensions(summary, evolution);

  MapVector<Loop*, Fallback> fallbacks;
  for (const Summary& summary : summaries) {
    CallInst* marker = MarkSummary(summary, analyses);
    if (summary.only_if == nullptr) continue;
    Fallback& fallback = fallbacks[analyses.loops.getLoopFor(marker->getParent())];
    fallback.fails = summary.only_if;
    fallback.markers.push_back(marker);
  }
  // Lanes are marked later, and only in the loops that were there when they were found.
  for (const LaneAccess& lanes : footprints.lanes) {
    fallbacks.erase(analyses.loops.getLoopFor(lanes.site.before->getParent()));
  }
  fallbacks.remove_if([](const auto& entry) {
    return !IsWorthCopying(*entry.first) || isa<Constant>(entry.second.fails);
  });
  for (const auto& [loop, fallback] : fallbacks) {
    formLCSSA(*loop, analyses.dominators, &analyses.loops, &evolution);
  }
  for (const auto& [loop, fallback] : fallbacks) SeparateFallback(*loop, fallback, analyses);
}

}  // namespace

void MarkAccesses(Function& function, FunctionAnalysisManager& analyses, Effects& effects,
                  bool optimize) {
  if (optimize) {
    analyses.invalidate(function, LoopSimplifyPass().run(function, analyses));
    analyses.invalidate(function, LCSSAPass().run(function, analyses));
  }
  const Footprints footprints = FindFootprints(function);
  for (const UnseenAccess& access : footprints.unseen) CallUnseen(*access.instruction, access.what);
  if (optimize && !footprints.runs.empty()) {
    MarkOptimized(function, footprints, analyses, effects);
  } else {
    for (const Access& access : footprints.runs) Mark(access);
  }
  for (const LaneAccess& access : footprints.lanes) Mark(access);
}

}  // namespace racegate::instrument
