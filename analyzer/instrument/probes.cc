#include "analyzer/instrument/probes.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "analyzer/instrument/markers.h"
#include "analyzer/instrument/probe_groups.h"
#include "analyzer/instrument/rounding.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// An inline probe is three blocks, and the code generator's time and memory grow faster than the
// number of blocks. A function's further probes are calls.
constexpr size_t kMaxInlineProbes = 128;

// How many markers may wait for one test of their condition. Their addresses stay live meanwhile.
constexpr size_t kMaxMarkersPerBranch = 32;

// Slots between the blocks of one site that differ only in their misalignment. It is odd, and far
// enough that a walk along one of them does not soon reach the slots of another.
constexpr uint64_t kMisalignmentSpread = 67;

// Static constructors, and the bodies of tests, where most of a test suite's code is.
bool RunsOnce(const Function& function) {
  const StringRef name = function.getName();
  return name == "main" || name.ends_with("_Test8TestBodyEv") ||
         function.getSection() == ".text.startup" || function.hasFnAttribute(Attribute::Cold);
}

// A probe is several times the size of a call, and slower to compile. It pays in loops, and on the
// ordinary way from a function's entry to its return unless that is taken only once.
DenseSet<const BasicBlock*> FindWarmBlocks(const Function& function) {
  DenseSet<const BasicBlock*> warm;
  DenseSet<const BasicBlock*> goes_on;
  // Successors come first.
  for (auto group = scc_begin(&function); !group.isAtEnd(); ++group) {
    const BasicBlock* block = group->front();
    if (group.hasCycle() || isa<ReturnInst>(block->getTerminator()) ||
        any_of(successors(block), [&](const BasicBlock* next) { return goes_on.contains(next); })) {
      goes_on.insert(group->begin(), group->end());
      if (group.hasCycle() || !RunsOnce(function)) warm.insert(group->begin(), group->end());
    }
  }
  return warm;
}

uint32_t ShiftOf(const CallInst& marker) {
  return std::countr_zero(ConstantOperand(marker, kMarkerSize));
}

uint32_t ShapeOf(const CallInst& marker) {
  return abi::ProbeShape(static_cast<abi::Access>(ConstantOperand(marker, kMarkerKind)),
                         ShiftOf(marker), ConstantOperand(marker, kMarkerSize));
}

class MarkerLowering {
 public:
  MarkerLowering(Function& function, const ShadowFrame& frame)
      : function_(function),
        frame_(frame),
        builder_(function.getContext()),
        word_(builder_.getInt64Ty()) {}

  void Run() {
    Plan();
    // Backwards, so that each split of a long block moves few instructions.
    for (const Batch& batch : reverse(batches_)) Branch(batch);
    for (const Planned& planned : reverse(markers_)) Lower(planned);
  }

 private:
  enum class Style : uint8_t { kRange, kProbeCall, kInlineProbe };

  struct Planned {
    CallInst* marker;
    Style style;
    bool may_branch;
  };

  // Markers with one condition, and the instruction before which it is tested.
  struct Batch {
    Instruction* before;
    SmallVector<CallInst*> markers;
  };

  void Plan() {
    const DenseSet<const BasicBlock*> warm = FindWarmBlocks(function_);
    const DenseSet<const BasicBlock*> roomy = ChooseInlineBlocks(warm);
    for (BasicBlock& block : function_) {
      const DenseSet<const CallInst*> enclosed = MoveMarkersPastArithmetic(block);
      const bool inlines = roomy.contains(&block);
      if (inlines && enclosed.empty()) GroupProbes(block, groups_);
      if (!inlines && enclosed.empty() && frame_.IsInline()) FindBatches(block);
      for (CallInst* marker : MarkersOf(block)) {
        if (const auto group = groups_.find(marker); group != groups_.end()) {
          for (CallInst* follower : group->second) follower->removeFromParent();
        }
        if (marker->getParent() == nullptr) continue;
        const bool may_branch = frame_.IsInline() && !enclosed.contains(marker);
        Style style = inlines && may_branch ? Style::kInlineProbe : Style::kProbeCall;
        if (!warm.contains(&block) || !FitsProbe(*marker)) style = Style::kRange;
        markers_.push_back({marker, style, may_branch});
        dimension_words_ = std::max(dimension_words_, marker->arg_size() - kMarkerDimensions);
      }
    }
  }

  // A long block's calls mostly depend on one condition: that the prediction of a loop holds.
  void FindBatches(BasicBlock& block) {
    MapVector<Value*, SmallVector<CallInst*>> waiting;
    size_t count = 0;
    for (Instruction& instruction : block) {
      auto* marker = dyn_cast<CallInst>(&instruction);
      if (marker != nullptr && IsMarker(*marker)) {
        Value* condition = marker->getArgOperand(kMarkerCondition);
        if (condition == builder_.getTrue()) continue;
        waiting[condition].push_back(marker);
        ++count;
      } else if (StopsMarkers(instruction) || count >= kMaxMarkersPerBranch) {
        for (auto& [condition, markers] : waiting) batches_.push_back({&instruction, markers});
        waiting.clear();
        count = 0;
      }
    }
  }

  void Branch(const Batch& batch) {
    builder_.SetInsertPoint(batch.before);
    Value* condition = builder_.CreateFreeze(batch.markers[0]->getArgOperand(kMarkerCondition));
    Instruction* end = SplitBlockAndInsertIfThen(condition, batch.before->getIterator(), false);
    for (CallInst* marker : batch.markers) {
      marker->moveBefore(*end->getParent(), end->getIterator());
      marker->setArgOperand(kMarkerCondition, builder_.getTrue());
    }
  }

  // The blocks whose probes are inline: as many as there is room for, the deepest in loops first.
  DenseSet<const BasicBlock*> ChooseInlineBlocks(const DenseSet<const BasicBlock*>& warm) const {
    if (!frame_.IsInline()) return {};
    const LoopInfo loops((DominatorTree(function_)));
    std::multimap<unsigned, BasicBlock*, std::greater<>> by_depth;
    for (BasicBlock& block : function_) {
      if (warm.contains(&block)) by_depth.emplace(loops.getLoopDepth(&block), &block);
    }
    DenseSet<const BasicBlock*> chosen;
    size_t room = kMaxInlineProbes;
    for (const auto& [depth, block] : by_depth) {
      const size_t probes =
          count_if(MarkersOf(*block), [](const CallInst* marker) { return FitsProbe(*marker); });
      if (probes > room) continue;
      room -= probes;
      chosen.insert(block);
    }
    return chosen;
  }

  void Lower(const Planned& planned) {
    CallInst& marker = *planned.marker;
    builder_.SetInsertPoint(&marker);
    Style style = planned.style;
    Value* pointer = marker.getArgOperand(kMarkerPointer);
    Value* size = marker.getArgOperand(kMarkerSize);
    if (Value* condition = marker.getArgOperand(kMarkerCondition);
        condition != builder_.getTrue()) {
      condition = builder_.CreateFreeze(condition);
      if (planned.may_branch) {
        builder_.SetInsertPoint(SplitBlockAndInsertIfThen(condition, marker.getIterator(), false));
        builder_.SetCurrentDebugLocation(marker.getDebugLoc());
      } else {
        size = builder_.CreateSelect(condition, size, builder_.getInt64(0));
        style = Style::kRange;
      }
    }
    Value* kind = builder_.getInt32(ConstantOperand(marker, kMarkerKind));
    if (const unsigned words = marker.arg_size() - kMarkerDimensions; words != 0) {
      for (unsigned i = 0; i < words; ++i) {
        builder_.CreateStore(marker.getArgOperand(kMarkerDimensions + i),
                             builder_.CreateConstGEP1_32(word_, Dimensions(), i));
      }
      CallRuntime(
          builder_, "__racegate_strided",
          {builder_.Address(pointer), size, kind, Dimensions(), builder_.getInt32(words / 2)});
    } else if (style == Style::kRange) {
      CallRuntime(builder_, "__racegate_range", {builder_.Address(pointer), size, kind});
    } else if (style == Style::kProbeCall) {
      CallProbe(marker);
    } else if (const auto group = groups_.find(&marker); group != groups_.end()) {
      ProbeGroup(marker, group->second);
    } else {
      Probe(marker);
    }
    marker.eraseFromParent();
  }

  // Even a constant argument may take a stack slot, since unoptimized code shares it among calls.
  void CallProbe(const CallInst& marker) {
    Value* address = builder_.Address(marker.getArgOperand(kMarkerPointer));
    const uint64_t size = ConstantOperand(marker, kMarkerSize);
    if (size > 16 || !std::has_single_bit(size)) {
      CallRuntime(builder_, "__racegate_probe", {address, builder_.getInt32(ShapeOf(marker))});
      return;
    }
    const bool reads =
        static_cast<abi::Access>(ConstantOperand(marker, kMarkerKind)) == abi::Access::kRead;
    CallRuntime(builder_, ((reads ? "__racegate_read" : "__racegate_write") + Twine(size)).str(),
                {address});
  }

  void ProbeGroup(const CallInst& leader, ArrayRef<CallInst*> followers) {
    BasicBlock* start = builder_.GetInsertBlock();
    BasicBlock* done = SplitBlock(start, builder_.GetInsertPoint());
    Instruction* end = start->getTerminator();
    builder_.SetInsertPoint(end);
    Probe(leader, done);
    for (CallInst* follower : followers) {
      builder_.SetInsertPoint(end);
      Probe(*follower);
      follower->deleteValue();
    }
  }

  // If there is an `if_marked`, control goes there when the mark was set already.
  void Probe(const CallInst& marker, BasicBlock* if_marked = nullptr) {
    builder_.SetCurrentDebugLocation(marker.getDebugLoc());
    Value* strand = frame_.Strand(builder_);
    const uint32_t shift = ShiftOf(marker);
    const uint32_t shape = ShapeOf(marker);
    const bool may_be_misaligned = ConstantOperand(marker, kMarkerAlignment) < (1U << shift);
    const uint64_t site =
        abi::StackHash(ConstantOperand(marker, kMarkerSite), shape << 1 | may_be_misaligned);

    // Whole elements of a constant offset go into the site's constant, so that the code generator
    // can share the rest among the probes of one object.
    Value* pointer = marker.getArgOperand(kMarkerPointer);
    APInt offset(64, 0);
    Value* object = pointer->stripAndAccumulateConstantOffsets(
        function_.getParent()->getDataLayout(), offset, /*AllowNonInbounds=*/true);
    if (offset.countr_zero() < shift || object->getType() != builder_.getPtrTy()) {
      object = pointer;
      offset = 0;
    }
    Value* start = builder_.Address(object);
    Value* position =
        builder_.CreateAdd(builder_.Rotate(Intrinsic::fshr, start, shift), frame_.StackPosition());
    if (may_be_misaligned) {
      position = builder_.CreateAdd(
          position, builder_.CreateMul(builder_.CreateAnd(start, (1U << shift) - 1),
                                       builder_.getInt64(kMisalignmentSpread << abi::kMarkBits)));
    }
    position = builder_.CreateAdd(
        position, builder_.getInt64((site << abi::kMarkBits) + offset.ashr(shift).getZExtValue()));
    Value* key = builder_.CreateLShr(position, abi::kMarkBits);
    Value* slot = builder_.CreateGEP(word_, strand, builder_.CreateAnd(key, abi::kSlots - 1));
    // Not volatile, so that it folds into the comparison. Keys change only in calls, and no load is
    // merged across one: see PrepareCall.
    Value* owner = builder_.CreateLoad(word_, builder_.Field(slot, offsetof(abi::Strand, keys)));
    Value* missed = builder_.CreateICmpNE(owner, key);
    Instruction* miss = nullptr;
    Instruction* hit = nullptr;
    SplitBlockAndInsertIfThenElse(missed, builder_.GetInsertPoint(), &miss, &hit,
                                  builder_.Rarely());

    builder_.SetInsertPoint(hit);
    Value* mark = builder_.CreatePtrAdd(strand, builder_.CreateAnd(position, abi::kMarks - 1));
    if (if_marked != nullptr) {
      Value* marked = builder_.CreateIsNotNull(
          builder_.Load(builder_.getInt8Ty(), mark, offsetof(abi::Strand, marks)));
      BasicBlock* test = hit->getParent();
      BasicBlock* unmarked = SplitBlock(test, hit->getIterator());
      ReplaceInstWithInst(test->getTerminator(), BranchInst::Create(if_marked, unmarked, marked));
      builder_.SetInsertPoint(hit);
    }
    builder_.Store(builder_.getInt8(1), mark, offsetof(abi::Strand, marks));

    builder_.SetInsertPoint(miss);
    builder_.SetCurrentDebugLocation(marker.getDebugLoc());
    CallInst* call = builder_.CreateCall(
        FunctionType::get(builder_.getVoidTy(), {word_, word_, builder_.getInt32Ty()}, false),
        builder_.LoadPointer(strand, offsetof(abi::Strand, miss)),
        {builder_.Address(pointer), position, builder_.getInt32(shape)});
    call->setCallingConv(CallingConv::PreserveMost);
    call->setTailCallKind(CallInst::TCK_NoTail);
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::NoMerge);
  }

  Value* Dimensions() {
    if (dimensions_ == nullptr) {
      IRBuilder<> entry(&function_.getEntryBlock().front());
      dimensions_ = entry.CreateAlloca(ArrayType::get(word_, dimension_words_));
    }
    return dimensions_;
  }

  Function& function_;
  const ShadowFrame& frame_;
  AbiBuilder builder_;
  Type* word_;

  std::vector<Planned> markers_;
  std::vector<Batch> batches_;
  ProbeGroups groups_;  // The followers are in no block, and not in markers_.
  unsigned dimension_words_ = 0;
  Value* dimensions_ = nullptr;
};

}  // namespace

void LowerMarkers(Function& function, const ShadowFrame& frame) {
  MarkerLowering(function, frame).Run();
}

}  // namespace racegate::instrument
