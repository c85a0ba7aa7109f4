#include "analyzer/instrument/accesses/accesses.h"

#include <optional>
#include <utility>
#include <vector>

#include "analyzer/instrument/accesses/over_reads.h"
#include "analyzer/instrument/ir/footprints.h"
#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/rounding.h"
#include "analyzer/instrument/loops/inspectors.h"
#include "analyzer/instrument/loops/intervals.h"
#include "analyzer/instrument/loops/loops.h"
#include "analyzer/instrument/loops/merging.h"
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
  DropOverReads(*function.getParent(), footprints);
  return footprints;
}

Summary Summarize(const Access& access, ScalarEvolution& evolution) {
  Summary summary = {.site = access.site,
                     .base = evolution.getSCEV(access.pointer),
                     .size = evolution.getSCEV(access.size),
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
    if (const auto* size = dyn_cast<SCEVConstant>(summary.size)) access.size = size->getValue();
    if (summary.offset != 0) {
      access.pointer = AddBytes(builder, access.pointer, builder.getInt64(summary.offset));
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
  if (!offset->isZero()) pointer = AddBytes(builder, pointer, offset);
  const Access access = {summary.site, pointer, expansion.Expand(summary.size, before),
                         expansion.Expand(summary.guards, before)};
  SmallVector<Value*> dimensions;
  for (const auto& [stride, count] : summary.dimensions) {
    dimensions.append({expansion.Expand(stride, before), expansion.Expand(count, before)});
  }
  return Mark(access, dimensions);
}

// How a loop is freed of its markers.
struct LoopPlan {
  // The markers that it needs only when it is short, or its prediction fails.
  Value* fails = nullptr;
  SmallVector<CallInst*> fallback_markers;
  SmallVector<LaneAccess*> lanes;
  std::optional<Inspection> inspection;
};

// Adds a copy of the loop with all its markers and lanes, which runs in its place when `taken`
// holds. If there is an `implied`, that holds in the copy too.
void AddProbedCopy(Loop& loop, Value* taken, Value* implied, ArrayRef<LaneAccess*> lanes,
                   std::vector<LaneAccess>& copied_lanes, const Analyses& analyses) {
  BasicBlock* test = loop.getLoopPreheader();
  BasicBlock* preheader =
      SplitBlock(test, PlaceOf(test->getTerminator()), &analyses.dominators, &analyses.loops);
  ValueToValueMapTy copies;
  SmallVector<BasicBlock*> blocks;
  Loop* probed = cloneLoopWithPreheader(preheader, test, &loop, copies, ".probed", &analyses.loops,
                                        &analyses.dominators, blocks);
  if (implied != nullptr) copies[implied] = ConstantInt::getTrue(test->getContext());
  remapInstructionsInBlocks(blocks, copies);
  // Whatever pragmas the loop has are not for the copy, which should stay small.
  probed->setLoopID(nullptr);
  probed->setLoopAlreadyUnrolled();
  ReplaceInstWithInst(test->getTerminator(), BranchInst::Create(blocks.front(), preheader, taken));

  SmallVector<BasicBlock*> exits;
  loop.getUniqueExitBlocks(exits);
  for (BasicBlock* exit : exits) {
    for (PHINode& phi : exit->phis()) {
      for (unsigned i = 0, count = phi.getNumIncomingValues(); i < count; ++i) {
        Value* value = phi.getIncomingValue(i);
        Value* copy = value != implied ? copies.lookup(value) : nullptr;
        phi.addIncoming(copy != nullptr ? copy : value,
                        cast<BasicBlock>(copies[phi.getIncomingBlock(i)]));
      }
    }
  }
  for (const LaneAccess* access : lanes) copied_lanes.push_back(CopyOf(*access, copies));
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
  return (size <= kMaxCopiedLoopSize || RoundsByShape(loop)) && loop.isSafeToClone();
}

// Only where rounding is at stake, since the loop then runs twice.
void ConsiderInspection(const Loop& loop, LoopPlan& plan, const Analyses& analyses) {
  Inspection inspection;
  inspection.lanes = plan.lanes;
  for (BasicBlock* block : loop.blocks()) append_range(inspection.markers, MarkersOf(*block));
  const SmallPtrSet<CallInst*, 8> fallback(plan.fallback_markers.begin(),
                                           plan.fallback_markers.end());
  erase_if(inspection.markers, [&](CallInst* marker) { return fallback.contains(marker); });
  if ((!inspection.markers.empty() || !plan.lanes.empty()) &&
      PlanInspection(loop, inspection, analyses)) {
    plan.inspection = std::move(inspection);
  }
}

// Leaves the loop itself free to be vectorized.
void MoveMarkersOut(Loop& loop, const LoopPlan& plan, std::vector<LaneAccess>& copied_lanes,
                    const Analyses& analyses) {
  Value* overlaps = plan.inspection ? plan.inspection->overlaps : nullptr;
  Value* taken = plan.fails != nullptr ? plan.fails : overlaps;
  if (plan.fails != nullptr && overlaps != nullptr) {
    taken = IRBuilder<>(loop.getLoopPreheader()->getTerminator()).CreateOr(plan.fails, overlaps);
  }
  if (taken != nullptr) {
    AddProbedCopy(loop, taken, taken == plan.fails ? taken : nullptr, plan.lanes, copied_lanes,
                  analyses);
  }
  for (CallInst* marker : plan.fallback_markers) marker->eraseFromParent();
  if (plan.inspection) AddInspector(loop, *plan.inspection, analyses);
}

void MarkOptimized(Function& function, Footprints& footprints, FunctionAnalysisManager& manager,
                   Effects& effects) {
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
  LoopSummarizer summarizer(analyses, intervals);
  summarizer.Hoist(summaries);
  for (size_t before = 0; before != summaries.size();) {
    before = summaries.size();
    MergeCopies(summaries, intervals, evolution);
  }
  for (Summary& summary : summaries) FoldDimensions(summary, evolution);

  DenseMap<const Loop*, LoopPlan> plans;
  for (const Summary& summary : summaries) {
    CallInst* marker = MarkSummary(summary, analyses);
    if (summary.only_if == nullptr) continue;
    LoopPlan& plan = plans[analyses.loops.getLoopFor(marker->getParent())];
    plan.fails = summary.only_if;
    plan.fallback_markers.push_back(marker);
  }
  for (LaneAccess& lanes : footprints.lanes) {
    plans[analyses.loops.getLoopFor(lanes.site.before->getParent())].lanes.push_back(&lanes);
  }
  // All planning comes first, since the copies outdate the analyses.
  SmallVector<Loop*> freed;
  for (Loop* loop : analyses.loops.getLoopsInPreorder()) {
    if (!loop->isInnermost()) continue;
    LoopPlan& plan = plans[loop];
    if (RoundsByShape(*loop) && summarizer.IsSelfContained(*loop)) {
      ConsiderInspection(*loop, plan, analyses);
    }
    if (plan.inspection || (plan.fails != nullptr && plan.lanes.empty() && IsWorthCopying(*loop))) {
      freed.push_back(loop);
    }
  }
  for (Loop* loop : freed) formLCSSA(*loop, analyses.dominators, &analyses.loops, &evolution);
  std::vector<LaneAccess> copied_lanes;
  for (Loop* loop : freed) MoveMarkersOut(*loop, plans[loop], copied_lanes, analyses);
  append_range(footprints.lanes, copied_lanes);
}

}  // namespace

void MarkAccesses(Function& function, FunctionAnalysisManager& analyses, Effects& effects,
                  bool optimize) {
  if (optimize) {
    analyses.invalidate(function, LoopSimplifyPass().run(function, analyses));
    analyses.invalidate(function, LCSSAPass().run(function, analyses));
  }
  Footprints footprints = FindFootprints(function);
  for (const UnseenAccess& access : footprints.unseen) CallUnseen(*access.instruction, access.what);
  if (optimize && (!footprints.runs.empty() || !footprints.lanes.empty())) {
    MarkOptimized(function, footprints, analyses, effects);
  } else {
    for (const Access& access : footprints.runs) Mark(access);
  }
  MoveLanesPastArithmetic(footprints.lanes);
  for (const LaneAccess& access : footprints.lanes) Mark(access);
  for (BasicBlock& block : function) MoveMarkersPastArithmetic(block);
}

}  // namespace racegate::instrument
