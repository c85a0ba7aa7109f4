#include "analyzer/instrument/lowering/probes.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/rounding.h"
#include "analyzer/instrument/lowering/probe_groups.h"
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

// An inline probe is two or three blocks, and the code generator's time and memory grow faster than
// the number of blocks. A function's further probes are calls.
constexpr size_t kMaxInlineProbes = 1024;

// How many markers may wait for one test of their condition. Their addresses stay live meanwhile.
constexpr size_t kMaxMarkersPerBranch = 32;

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

abi::Access KindOf(const CallInst& marker) {
  return static_cast<abi::Access>(ConstantOperand(marker, kMarkerKind));
}

uint32_t ShapeOf(const CallInst& marker) {
  return abi::ProbeShape(KindOf(marker), ConstantOperand(marker, kMarkerSize));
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
        if (marker->getParent() == nullptr) continue;
        const bool may_branch = frame_.IsInline() && !enclosed.contains(marker);
        Style style = Style::kProbeCall;
        if (inlines && may_branch && FitsInlineProbe(*marker)) {
          style = Style::kInlineProbe;
          SmallVector<GroupMember, 2>& group = groups_[marker];
          if (group.empty()) group.push_back({marker, 0});
          for (const GroupMember& follower : drop_begin(group)) follower.marker->removeFromParent();
        }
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
    Instruction* end = SplitBlockAndInsertIfThen(condition, PlaceOf(batch.before), false);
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
      const size_t probes = count_if(
          MarkersOf(*block), [](const CallInst* marker) { return FitsInlineProbe(*marker); });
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
        builder_.SetInsertPoint(SplitBlockAndInsertIfThen(condition, PlaceOf(&marker), false));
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
    } else {
      Probe(marker, groups_.find(&marker)->second);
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
    const bool reads = KindOf(marker) == abi::Access::kRead;
    CallRuntime(builder_, ((reads ? "__racegate_read" : "__racegate_write") + Twine(size)).str(),
                {address});
  }

  // Looks at the filter once for a whole group. If that misses, only the members that have new
  // bytes go to the runtime.
  void Probe(const CallInst& leader, ArrayRef<GroupMember> group) {
    const int64_t low = std::ranges::min(group, {}, &GroupMember::offset).offset;
    const auto bytes_of = [low](const GroupMember& member) {
      return maskTrailingOnes<uint64_t>(ConstantOperand(*member.marker, kMarkerSize))
             << (member.offset - low);
    };
    uint64_t bytes[2] = {};  // By abi::Access.
    for (const GroupMember& member : group)
      bytes[static_cast<size_t>(KindOf(*member.marker))] |= bytes_of(member);
    // Whatever has been announced as written has been announced as read.
    bytes[0] &= ~bytes[1];

    Value* stack_context = frame_.StackContext(builder_);
    Value* start = builder_.Address(leader.getArgOperand(kMarkerPointer));
    Value* address = builder_.CreateAdd(start, builder_.getInt64(low));
    Value* entry =
        builder_.CreateGEP(ArrayType::get(word_, 2),
                           builder_.Field(stack_context, offsetof(abi::StackContext, filter)),
                           builder_.CreateAnd(builder_.CreateLShr(address, abi::kFilterBlockBits),
                                              abi::kFilterEntries - 1));
    // These loads are not volatile, so that they fold into their uses. Entries change only in
    // calls, and no load is merged across one: see PrepareCall.
    Value* is_absent = builder_.CreateICmpNE(
        builder_.CreateLoad(word_, entry), builder_.CreateOr(address, abi::kFilterBlockBytes - 1));
    BasicBlock* find = builder_.GetInsertBlock();
    BasicBlock* done = find->splitBasicBlock(builder_.GetInsertPoint());
    BasicBlock* test = BasicBlock::Create(function_.getContext(), "", &function_, done);
    BasicBlock* miss = BasicBlock::Create(function_.getContext(), "", &function_, done);
    find->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(find);
    builder_.CreateCondBr(is_absent, miss, test, builder_.Rarely());

    builder_.SetInsertPoint(test);
    Value* bitmaps = builder_.CreateLoad(
        builder_.getPtrTy(), builder_.Field(entry, offsetof(abi::FilterEntry, bitmaps)));
    Value* bits = AddBytes(builder_, bitmaps, builder_.CreateLShr(address, 3));
    // Up to 7 bits are shifted out.
    Type* type = builder_.getIntNTy(std::bit_width(bytes[0] | bytes[1]) + 7 <= 32 ? 32 : 64);
    Value* shift = builder_.CreateAnd(builder_.CreateTrunc(address, type), 7);
    Value* fresh = ConstantInt::get(type, 0);
    for (size_t kind = 0; kind < 2; ++kind) {
      if (bytes[kind] == 0) continue;
      Value* word = builder_.CreateAlignedLoad(type, builder_.Field(bits, kind * abi::kWriteBitmap),
                                               Align(1));
      fresh = builder_.CreateOr(builder_.CreateAnd(builder_.CreateLShr(word, shift), bytes[kind]),
                                fresh);
    }
    builder_.CreateCondBr(builder_.CreateIsNotNull(fresh), miss, done, builder_.Rarely());

    builder_.SetInsertPoint(miss);
    PHINode* missing = nullptr;
    if (group.size() > 1) {
      missing = builder_.CreatePHI(type, 2);
      missing->addIncoming(ConstantInt::getAllOnesValue(type), find);
      missing->addIncoming(fresh, test);
    }
    Instruction* end = builder_.CreateBr(done);
    for (const GroupMember& member : group) {
      builder_.SetInsertPoint(end);
      builder_.SetCurrentDebugLocation(member.marker->getDebugLoc());
      if (missing != nullptr) {
        Value* is_new = builder_.CreateIsNotNull(builder_.CreateAnd(missing, bytes_of(member)));
        builder_.SetInsertPoint(SplitBlockAndInsertIfThen(is_new, PlaceOf(end), false));
        builder_.SetCurrentDebugLocation(member.marker->getDebugLoc());
      }
      CallInst* call = builder_.CreateCall(
          FunctionType::get(builder_.getVoidTy(), {word_, builder_.getInt32Ty()}, false),
          builder_.LoadPointer(stack_context, offsetof(abi::StackContext, miss)),
          {builder_.CreateAdd(start, builder_.getInt64(member.offset)),
           builder_.getInt32(ShapeOf(*member.marker))});
      call->setCallingConv(CallingConv::PreserveMost);
      call->setTailCallKind(CallInst::TCK_NoTail);
      call->setDoesNotThrow();
      call->addFnAttr(Attribute::NoMerge);
      if (member.marker != &leader) member.marker->deleteValue();
    }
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
