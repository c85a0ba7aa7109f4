#include "analyzer/instrument/accesses.h"

#include <vector>

#include "analyzer/instrument/footprints.h"
#include "analyzer/instrument/intervals.h"
#include "analyzer/instrument/loops.h"
#include "analyzer/instrument/markers.h"
#include "analyzer/instrument/merging.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LCSSA.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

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
  if (access.condition != nullptr) {
    summary.guards.push_back(GuardFor(evolution, access.condition, true));
  }
  return summary;
}

// A summary in values, ready to be marked.
struct Expanded {
  Access access;
  SmallVector<Value*, 0> dimensions;
};

Expanded Expand(const Summary& summary, SCEVExpander& expander) {
  IRBuilder<> builder(summary.site.before);
  if (summary.origin != nullptr) {
    Access access = *summary.origin;
    access.alignment = summary.alignment;
    if (const auto* size = dyn_cast<SCEVConstant>(summary.size)) access.size = size->getValue();
    if (summary.offset != 0) {
      access.pointer = builder.CreatePtrAdd(access.pointer, builder.getInt64(summary.offset));
    }
    return {access, {}};
  }
  const auto expand = [&](const SCEV* value) {
    return expander.expandCodeFor(value, value->getType(), summary.site.before->getIterator());
  };
  Expanded expanded = {
      {summary.site, expand(summary.base), expand(summary.size), summary.alignment}, {}};
  Value*& condition = expanded.access.condition;
  for (const Guard& guard : summary.guards) {
    Value* left = expand(guard.left);
    Value* holds = builder.CreateICmp(guard.predicate, left, expand(guard.right));
    condition = condition != nullptr ? builder.CreateLogicalAnd(condition, holds) : holds;
  }
  for (const Dimension& dimension : summary.dimensions) {
    expanded.dimensions.append({expand(dimension.stride), expand(dimension.count)});
  }
  return expanded;
}

void MarkOptimized(Function& function, const std::vector<Access>& accesses,
                   FunctionAnalysisManager& analyses, Effects& effects) {
  auto& loops = analyses.getResult<LoopAnalysis>(function);
  auto& dominators = analyses.getResult<DominatorTreeAnalysis>(function);
  auto& evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);
  const Intervals intervals(function, loops, effects,
                            analyses.getResult<TargetLibraryAnalysis>(function));
#if LLVM_VERSION_MAJOR >= 22
  SCEVExpander expander(evolution, "summary");
#else
  SCEVExpander expander(evolution, function.getParent()->getDataLayout(), "summary");
#endif

  std::vector<Summary> summaries;
  summaries.reserve(accesses.size());
  for (const Access& access : accesses) summaries.push_back(Summarize(access, evolution));
  DropCovered(summaries, intervals, dominators);
  LoopSummarizer summarizer(loops, dominators, evolution, expander, intervals);
  for (Summary& summary : summaries) summarizer.Hoist(summary);
  for (size_t before = 0; before != summaries.size();) {
    before = summaries.size();
    MergeCopies(summaries, intervals, evolution);
  }
  for (Summary& summary : summaries) FoldDimensions(summary, evolution);
  for (const Summary& summary : summaries) {
    const Expanded expanded = Expand(summary, expander);
    Mark(expanded.access, expanded.dimensions);
  }
}

}  // namespace

void MarkAccesses(Function& function, FunctionAnalysisManager& analyses, Effects& effects,
                  bool optimize) {
  if (optimize) {
    analyses.invalidate(function, LoopSimplifyPass().run(function, analyses));
    analyses.invalidate(function, LCSSAPass().run(function, analyses));
  }
  const Footprints footprints = FindFootprints(function);
  if (optimize && !footprints.runs.empty()) {
    MarkOptimized(function, footprints.runs, analyses, effects);
  } else {
    for (const Access& access : footprints.runs) Mark(access);
  }
  for (const LaneAccess& access : footprints.lanes) Mark(access);
  for (const UnseenAccess& access : footprints.unseen) CallUnseen(*access.instruction, access.what);
}

}  // namespace racegate::instrument
