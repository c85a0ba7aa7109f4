#include "analyzer/instrument/ir/rounding.h"

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Moves the arithmetic that only the instructions after `stop` use to just after it.
void SinkArithmetic(Instruction& stop) {
  if (stop.isTerminator() || stop.getParent()->getTerminatingMustTailCall() == &stop) return;
  SmallPtrSet<const User*, 16> later;
  for (Instruction* next = stop.getNextNode(); next != nullptr; next = next->getNextNode()) {
    later.insert(next);
  }
  for (Instruction* earlier = stop.getPrevNode(); earlier != nullptr;) {
    Instruction* value = std::exchange(earlier, earlier->getPrevNode());
    if ((IsRelaxed(*value) || isa<UnaryOperator>(value)) &&
        all_of(value->users(), [&](const User* user) { return later.contains(user); })) {
      value->moveAfter(&stop);
      later.insert(value);
    }
  }
}

}  // namespace

bool IsRelaxed(const Instruction& instruction) {
  if (!isa<FPMathOperator>(instruction) || !isa<BinaryOperator, IntrinsicInst>(instruction) ||
      instruction.mayReadOrWriteMemory()) {
    return false;
  }
  const FastMathFlags flags = instruction.getFastMathFlags();
  return flags.allowContract() || flags.allowReassoc() || flags.allowReciprocal() ||
         flags.approxFunc();
}

bool RoundsByShape(const Loop& loop) {
  // With no flag at all, AArch64 vectorizes a sum of products in order, but no longer fuses them.
  const BasicBlock* header = loop.getHeader();
  const bool may_unfuse =
      Triple(header->getModule()->getTargetTriple()).isAArch64() &&
      any_of(header->phis(), [](const PHINode& phi) { return phi.getType()->isFloatingPointTy(); });
  return any_of(loop.blocks(), [&](const BasicBlock* block) {
    return any_of(*block, [&](const Instruction& instruction) {
      const auto* call = dyn_cast<IntrinsicInst>(&instruction);
      return IsRelaxed(instruction) ||
             (may_unfuse && call != nullptr && call->getIntrinsicID() == Intrinsic::fmuladd);
    });
  });
}

void SpeculateLoads(Function& function, FunctionAnalysisManager& analyses) {
  if (function.hasOptNone()) return;
  const auto& dominators = analyses.getResult<DominatorTreeAnalysis>(function);
  const auto waits_for_speculation = [&](const Loop* loop) {
    const BasicBlock* latch = loop->getLoopLatch();
    return latch != nullptr && RoundsByShape(*loop) &&
           any_of(loop->blocks(), [&](const BasicBlock* block) {
             return !dominators.dominates(block, latch) &&
                    any_of(*block, [](const Instruction& load) {
                      return isa<LoadInst>(load) && isSafeToSpeculativelyExecute(&load);
                    });
           });
  };
  if (none_of(analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder(),
              waits_for_speculation)) {
    return;
  }
  // As at the end of LLVM's simplification.
  FunctionPassManager passes;
  passes.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()), /*UseMemorySSA=*/true));
  passes.addPass(EarlyCSEPass(/*UseMemorySSA=*/true));
  passes.addPass(
      SimplifyCFGPass(SimplifyCFGOptions().hoistCommonInsts(true).sinkCommonInsts(true)));
  passes.addPass(InstCombinePass());
  passes.run(function, analyses);
}

DenseSet<const CallInst*> MoveMarkersPastArithmetic(BasicBlock& block) {
  size_t arithmetic_after = count_if(block, IsRelaxed);
  if (arithmetic_after == 0) return {};
  const size_t arithmetic = arithmetic_after;
  DenseSet<const CallInst*> enclosed;
  SmallVector<CallInst*> waiting;
  for (Instruction& instruction : block) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && IsMarker(*call)) {
      waiting.push_back(call);
    } else if (IsRelaxed(instruction)) {
      --arithmetic_after;
    } else if (StopsMarkers(instruction)) {
      for (CallInst* marker : waiting) marker->moveBefore(block, instruction.getIterator());
      if (arithmetic_after != 0 && arithmetic_after != arithmetic) {
        enclosed.insert(waiting.begin(), waiting.end());
      }
      waiting.clear();
    }
  }
  return enclosed;
}

void MoveLanesPastArithmetic(std::vector<LaneAccess>& accesses) {
  MapVector<BasicBlock*, SmallVector<Site*>> by_block;
  for (LaneAccess& access : accesses) {
    by_block[access.site.before->getParent()].push_back(&access.site);
  }
  for (const auto& [block, sites] : by_block) {
    if (none_of(*block, IsRelaxed)) continue;
    DenseMap<const Instruction*, Instruction*> next_stops;
    Instruction* stop = nullptr;
    for (Instruction& instruction : reverse(*block)) {
      if (StopsMarkers(instruction)) stop = &instruction;
      next_stops[&instruction] = stop;
    }
    SmallSetVector<Instruction*, 4> splits;
    for (Site* site : sites) {
      site->before = next_stops.at(site->before);
      splits.insert(site->before);
    }
    for (Instruction* split : splits) SinkArithmetic(*split);
  }
}

}  // namespace racegate::instrument
