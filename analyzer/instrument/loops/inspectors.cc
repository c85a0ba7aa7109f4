#include "analyzer/instrument/loops/inspectors.h"

#include <optional>
#include <vector>

#include "analyzer/instrument/ir/footprints.h"
#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Far more than the vectorizer itself is willing to test.
constexpr size_t kMaxOverlapTests = 256;

// Decides whether a loop's writes leave alone what its inspector reads.
class Independence {
 public:
  Independence(const Loop& loop, const Analyses& analyses)
      : loop_(loop),
        analyses_(analyses),
        evolution_(analyses.evolution),
        before_(loop.getLoopPreheader()->getTerminator()) {}

  // False if that can be neither proven nor tested before the loop.
  bool Require(LoadInst& read, Instruction& write, bool has_local_scopes) {
    AAMDNodes tags = read.getAAMetadata();
    // Scopes that are declared in the loop say nothing of different iterations.
    if (has_local_scopes) tags.Scope = tags.NoAlias = nullptr;
    const auto anywhere = MemoryLocation::getBeforeOrAfter(read.getPointerOperand(), tags);
    if (!isModSet(analyses_.aliases.getModRefInfo(&write, anywhere))) return true;

    const std::optional<Access> run = WrittenRun(write);
    if (!run) return false;
    const SCEV* source = evolution_.getSCEV(read.getPointerOperand());
    const SCEV* source_size = evolution_.getStoreSizeOfExpr(run->size->getType(), read.getType());
    const SCEV* target = evolution_.getSCEV(run->pointer);
    const SCEV* target_size = evolution_.getSCEV(run->size);
    if (source == target && source_size == target_size && StepsOver(source, source_size) &&
        !IsReached(read, write)) {
      return true;
    }
    const std::optional<Extent> first = ExtentOf(source, source_size);
    const std::optional<Extent> second = ExtentOf(target, target_size);
    if (!first || !second) return false;
    for (const auto& [one, other] : {std::pair(*first, *second), std::pair(*second, *first)}) {
      const Guard starts_outside = {CmpInst::ICMP_UGE, evolution_.getMinusSCEV(one.low, other.low),
                                    other.length};
      if (!is_contained(tests_, starts_outside)) tests_.push_back(starts_outside);
    }
    return tests_.size() <= kMaxOverlapTests;
  }

  // Null if nothing has to be tested.
  Value* EmitOverlapTest() {
    Value* apart = analyses_.expansion.Expand(tests_, before_);
    IRBuilder<> builder(before_);
    return apart != nullptr ? builder.CreateNot(builder.CreateFreeze(apart)) : nullptr;
  }

 private:
  struct Extent {
    const SCEV* low;
    const SCEV* length;
  };

  const SCEVAddRecExpr* AsWalk(const SCEV* address) const {
    const auto* walk = dyn_cast<SCEVAddRecExpr>(address);
    return walk != nullptr && walk->getLoop() == &loop_ && walk->isAffine() ? walk : nullptr;
  }

  // Whether each iteration has bytes of its own.
  bool StepsOver(const SCEV* address, const SCEV* size) const {
    const SCEVAddRecExpr* walk = AsWalk(address);
    return walk != nullptr &&
           evolution_.isKnownPredicate(
               CmpInst::ICMP_UGE,
               evolution_.getAbsExpr(walk->getStepRecurrence(evolution_), /*IsNSW=*/false), size);
  }

  // Whether `read` can follow `write` in one iteration.
  bool IsReached(const Instruction& read, const Instruction& write) const {
    if (read.getParent() == write.getParent()) return write.comesBefore(&read);
    SmallPtrSet<const BasicBlock*, 16> seen = {loop_.getHeader()};
    SmallVector<const BasicBlock*> pending = {write.getParent()};
    while (!pending.empty()) {
      for (const BasicBlock* next : successors(pending.pop_back_val())) {
        if (!loop_.contains(next) || !seen.insert(next).second) continue;
        if (next == read.getParent()) return true;
        pending.push_back(next);
      }
    }
    return false;
  }

  // What an access covers in all iterations.
  std::optional<Extent> ExtentOf(const SCEV* address, const SCEV* size) const {
    Type* word = size->getType();
    Extent extent = {evolution_.getPtrToIntExpr(address, word), size};
    if (const SCEVAddRecExpr* walk = AsWalk(extent.low)) {
      const SCEV* back_edges = evolution_.getSymbolicMaxBackedgeTakenCount(&loop_);
      if (isa<SCEVCouldNotCompute>(back_edges) ||
          evolution_.getTypeSizeInBits(back_edges->getType()) > 64 ||
          loop_.getExitingBlock() == nullptr) {
        return std::nullopt;
      }
      back_edges = evolution_.getNoopOrZeroExtend(back_edges, word);
      const SCEV* step = walk->getStepRecurrence(evolution_);
      const SCEV* down = evolution_.getSMinExpr(step, evolution_.getZero(word));
      const SCEV* distance = evolution_.getAbsExpr(step, /*IsNSW=*/false);
      extent = {evolution_.getAddExpr(walk->getStart(), evolution_.getMulExpr(down, back_edges)),
                evolution_.getAddExpr(size, evolution_.getMulExpr(distance, back_edges))};
    }
    for (const SCEV* value : {extent.low, extent.length}) {
      if (isa<SCEVCouldNotCompute>(value) || !evolution_.isLoopInvariant(value, &loop_) ||
          !analyses_.expansion.CanExpand(value, before_)) {
        return std::nullopt;
      }
    }
    return extent;
  }

  const Loop& loop_;
  const Analyses& analyses_;
  ScalarEvolution& evolution_;
  Instruction* before_;
  std::vector<Guard> tests_;
};

}  // namespace

bool PlanInspection(const Loop& loop, Inspection& inspection, const Analyses& analyses) {
  if (!loop.isSafeToClone() || loop.hasNoExitBlocks()) return false;
  SmallVector<Value*> needed(inspection.markers.begin(), inspection.markers.end());
  for (const LaneAccess* lanes : inspection.lanes) {
    needed.append({lanes->base, lanes->mask, lanes->offsets});
  }
  SmallVector<Instruction*> writes;
  bool has_local_scopes = false;
  for (BasicBlock* block : loop.blocks()) {
    needed.push_back(block->getTerminator());
    for (Instruction& instruction : *block) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      if (call != nullptr && IsMarker(*call)) continue;
      // Nothing would be gained: such a loop is not vectorized.
      if (instruction.isVolatile() || (call != nullptr && !isa<IntrinsicInst>(call) &&
                                       (call->isInlineAsm() || !call->doesNotAccessMemory()))) {
        return false;
      }
      has_local_scopes |= isa<NoAliasScopeDeclInst>(instruction);
      if (instruction.mayWriteToMemory()) writes.push_back(&instruction);
    }
  }

  Independence independence(loop, analyses);
  while (!needed.empty()) {
    auto* step = dyn_cast_or_null<Instruction>(needed.pop_back_val());
    if (step == nullptr || !loop.contains(step) || !inspection.slice.insert(step).second) continue;
    append_range(needed, step->operands());
    if (is_contained(inspection.markers, step)) continue;
    if (step->mayHaveSideEffects() || isa<AllocaInst>(step)) return false;
    if (!step->mayReadFromMemory()) continue;
    for (Instruction* write : writes) {
      auto* read = dyn_cast<LoadInst>(step);
      if (read != nullptr ? !independence.Require(*read, *write, has_local_scopes)
                          : isModSet(analyses.aliases.getModRefInfo(write, cast<CallBase>(step)))) {
        return false;
      }
    }
  }
  inspection.overlaps = independence.EmitOverlapTest();
  return true;
}

void AddInspector(Loop& loop, const Inspection& inspection, const Analyses& analyses) {
  BasicBlock* entry = loop.getLoopPreheader();
  BasicBlock* preheader =
      SplitBlock(entry, PlaceOf(entry->getTerminator()), &analyses.dominators, &analyses.loops);
  ValueToValueMapTy copies;
  SmallVector<BasicBlock*> blocks;
  Loop* inspector = cloneLoopWithPreheader(preheader, entry, &loop, copies, ".inspector",
                                           &analyses.loops, &analyses.dominators, blocks);
  SmallVector<BasicBlock*> exits;
  loop.getUniqueExitBlocks(exits);
  for (BasicBlock* exit : exits) copies[exit] = preheader;
  remapInstructionsInBlocks(blocks, copies);
  inspector->setLoopID(nullptr);
  inspector->setLoopAlreadyUnrolled();
  entry->getTerminator()->setSuccessor(0, blocks.front());

  for (LaneAccess* lanes : inspection.lanes) {
    *lanes = CopyOf(*lanes, copies);
    lanes->site.before = lanes->site.before->getParent()->getTerminator();
  }
  for (BasicBlock* block : loop.blocks()) {
    for (Instruction& original : *block) {
      auto* copy = cast<Instruction>(copies[&original]);
#if LLVM_VERSION_MAJOR >= 19
      copy->dropDbgRecords();
#endif
      if (inspection.slice.contains(&original)) {
        // The scopes' declarations are not copied.
        copy->setMetadata(LLVMContext::MD_alias_scope, nullptr);
        copy->setMetadata(LLVMContext::MD_noalias, nullptr);
        continue;
      }
      if (!copy->use_empty()) copy->replaceAllUsesWith(PoisonValue::get(copy->getType()));
      copy->eraseFromParent();
    }
  }
  for (CallInst* marker : inspection.markers) marker->eraseFromParent();
}

}  // namespace racegate::instrument
