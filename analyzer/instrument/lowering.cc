#include "analyzer/instrument/lowering.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include "analyzer/instrument/effects.h"
#include "analyzer/instrument/markers.h"
#include "analyzer/instrument/probe_groups.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

using abi::Frame;
using abi::Strand;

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

// Accesses to the runtime's data are volatile, so that link-time optimization leaves them in place
// whatever it believes about the functions that are called in between.
class Lowering {
 public:
  explicit Lowering(Function& function)
      : function_(function),
        builder_(function.getContext()),
        word_(builder_.getInt64Ty()),
        pointer_(builder_.getPtrTy()),
        rarely_(MDBuilder(function.getContext()).createUnlikelyBranchWeights()) {}

  void Run(bool heap_calls_are_writes) {
    Survey();
    if (markers_.empty() && calls_.empty()) return;
    // Inlined at link time, it would record its caller's return address for a second time.
    function_.removeFnAttr(Attribute::AlwaysInline);
    function_.addFnAttr(Attribute::NoInline);

    PushFrame();
    for (CallBase* call : calls_) PrepareCall(*call, heap_calls_are_writes);
    for (Instruction* landing : landings_) {
      builder_.SetInsertPoint(landing);
      Store(frame_, strand_, offsetof(Strand, top));
    }
    for (Instruction* exit : exits_) {
      builder_.SetInsertPoint(exit);
      Value* top = top_at_entry_;
      if (top == nullptr) top = Load(pointer_, frame_, offsetof(Frame, caller));
      Store(top, strand_, offsetof(Strand, top));
    }
    // Backwards, so that each split of a long block moves few instructions.
    for (const auto& [marker, is_cold] : reverse(markers_)) LowerMarker(*marker, is_cold);
  }

 private:
  void Survey() {
    const DenseSet<const BasicBlock*> warm = FindWarmBlocks(function_);
    for (BasicBlock& block : function_) {
      if (warm.contains(&block)) GroupProbes(block, groups_);
    }
    for (const auto& [leader, followers] : groups_) {
      for (CallInst* follower : followers) follower->removeFromParent();
    }
    for (Instruction& instruction : instructions(function_)) {
      if (isa<ReturnInst, ResumeInst>(instruction)) {
        CallInst* tail_call = instruction.getParent()->getTerminatingMustTailCall();
        exits_.push_back(tail_call != nullptr ? tail_call : &instruction);
      }
      if (isa<LandingPadInst>(instruction)) landings_.push_back(instruction.getNextNode());
      auto* call = dyn_cast<CallBase>(&instruction);
      if (call == nullptr) continue;
      if (call->hasFnAttr(Attribute::ReturnsTwice) ||
          call->getIntrinsicID() == Intrinsic::eh_sjlj_setjmp) {
        auto* invoke = dyn_cast<InvokeInst>(call);
        landings_.push_back(invoke != nullptr ? &*invoke->getNormalDest()->getFirstInsertionPt()
                                              : call->getNextNode());
      }
      if (IsMarker(*call)) {
        markers_.emplace_back(cast<CallInst>(call), !warm.contains(call->getParent()));
      } else if (!isa<IntrinsicInst>(call) && !call->hasFnAttr(kInertAssemblyAttribute)) {
        calls_.push_back(call);
      }
    }
  }

  bool IsRecursive(const CallBase* call) const {
    return call->getCalledOperand() == &function_ && !call->isMustTailCall();
  }

  // Leaves only the fixed allocations in the entry block, and returns the block with the rest.
  BasicBlock* SplitEntry() {
    BasicBlock& entry = function_.getEntryBlock();
    std::vector<AllocaInst*> fixed;
    for (Instruction& instruction : entry) {
      auto* allocation = dyn_cast<AllocaInst>(&instruction);
      if (allocation != nullptr && allocation->isStaticAlloca()) fixed.push_back(allocation);
    }
    BasicBlock* body = entry.splitBasicBlock(entry.begin());
    entry.getTerminator()->eraseFromParent();
    for (AllocaInst* allocation : fixed) allocation->moveBefore(entry, entry.end());
    return body;
  }

  Value* LoadStrand() {
    Module& module = *function_.getParent();
    auto* variable = cast<GlobalVariable>(module.getOrInsertGlobal("__racegate_strand", pointer_));
    variable->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
    return Load(pointer_, builder_.CreateThreadLocalAddress(variable), 0);
  }

  void PushFrame() {
    BasicBlock* body = SplitEntry();
    builder_.SetInsertPoint(&function_.getEntryBlock());
    if (DISubprogram* source = function_.getSubprogram()) {
      builder_.SetCurrentDebugLocation(
          DILocation::get(source->getContext(), source->getScopeLine(), 0, source));
    }
    Value* strand = LoadStrand();
    Value* top = Load(pointer_, strand, offsetof(Strand, top));

    BasicBlock* share = nullptr;
    if (any_of(calls_, [this](const CallBase* call) { return IsRecursive(call); })) {
      share = NewBlock(body);
      BasicBlock* push = NewBlock(body);
      builder_.CreateCondBr(builder_.CreateIsNull(Load(word_, strand, offsetof(Strand, recursing))),
                            push, share);
      builder_.SetInsertPoint(push);
    }

    Value* spare = Load(pointer_, top, offsetof(Frame, callee));
    BasicBlock* test = builder_.GetInsertBlock();
    BasicBlock* grow = NewBlock(body);
    BasicBlock* fill = NewBlock(body);
    builder_.CreateCondBr(builder_.CreateIsNull(spare), grow, fill, rarely_);
    builder_.SetInsertPoint(grow);
    Value* grown = CallRuntime(builder_, "__racegate_grow_stack", {}, pointer_);
    Value* grown_strand = Load(pointer_, grown, offsetof(Frame, strand));
    Value* grown_caller = Load(pointer_, grown, offsetof(Frame, caller));
    builder_.CreateBr(fill);

    builder_.SetInsertPoint(fill);
    frame_ = Join(spare, test, grown, grow);
    strand_ = Join(strand, test, grown_strand, grow);
    Value* caller = Join(top, test, grown_caller, grow);
    Value* return_address = builder_.CreatePtrToInt(
        builder_.CreateIntrinsic(pointer_, Intrinsic::returnaddress, {builder_.getInt32(0)}),
        word_);
    Value* hash = builder_.CreateXor(Load(word_, caller, offsetof(Frame, hash)), return_address);
    hash = builder_.CreateMul(hash, builder_.getInt64(abi::kStackHashMultiplier));
    hash = Rotate(Intrinsic::fshl, hash, abi::kStackHashRotation);
    Store(return_address, frame_, offsetof(Frame, return_address));
    Store(builder_.CreateStackSave(), frame_, offsetof(Frame, stack_pointer));
    Store(hash, frame_, offsetof(Frame, hash));
    Store(frame_, strand_, offsetof(Strand, top));

    if (share != nullptr) {
      BasicBlock* joined = NewBlock(body);
      builder_.CreateBr(joined);
      builder_.SetInsertPoint(share);
      Store(builder_.getInt64(0), strand, offsetof(Strand, recursing));
      Value* shared_hash = Load(word_, top, offsetof(Frame, hash));
      builder_.CreateBr(joined);
      builder_.SetInsertPoint(joined);
      frame_ = Join(frame_, fill, top, share);
      strand_ = Join(strand_, fill, strand, share);
      top_at_entry_ = Join(caller, fill, top, share);
      hash = Join(hash, fill, shared_hash, share);
    }
    stack_position_ = builder_.CreateShl(hash, abi::kMarkBits);
    builder_.CreateBr(body);
  }

  void PrepareCall(CallBase& call, bool heap_calls_are_writes) {
    builder_.SetInsertPoint(&call);
    // Even `free` or a pure function may flush, which link-time optimization does not know. This
    // takes no instruction, and keeps a probe from reusing a key that it loaded before the call.
    if (!markers_.empty() && !function_.hasOptNone())
      builder_.CreateFence(AtomicOrdering::SequentiallyConsistent, SyncScope::SingleThread);
    if (call.isInlineAsm()) return;
    // Its return address must name its own line in stacks.
    call.addFnAttr(Attribute::NoMerge);
    if (IsRecursive(&call)) Store(builder_.getInt64(1), strand_, offsetof(Strand, recursing));
    if (heap_calls_are_writes && ReleasesFirstArgument(call)) {
      Store(call.getArgOperand(0), strand_, offsetof(Strand, freeing));
    } else if (heap_calls_are_writes && Allocates(call)) {
      Store(builder_.getInt64(abi::kAllocating), strand_, offsetof(Strand, freeing));
    }
  }

  void LowerMarker(CallInst& marker, bool is_cold) {
    builder_.SetInsertPoint(&marker);
    Value* condition = marker.getArgOperand(kMarkerCondition);
    if (condition != builder_.getTrue()) {
      builder_.SetInsertPoint(
          SplitBlockAndInsertIfThen(builder_.CreateFreeze(condition), marker.getIterator(), false));
      builder_.SetCurrentDebugLocation(marker.getDebugLoc());
    }
    Value* pointer = marker.getArgOperand(kMarkerPointer);
    Value* size = marker.getArgOperand(kMarkerSize);
    Value* kind = builder_.getInt32(ConstantOperand(marker, kMarkerKind));
    if (marker.arg_size() > kMarkerDimensions) {
      const unsigned words = marker.arg_size() - kMarkerDimensions;
      for (unsigned i = 0; i < words; ++i) {
        builder_.CreateStore(marker.getArgOperand(kMarkerDimensions + i),
                             builder_.CreateConstGEP1_32(word_, Dimensions(), i));
      }
      CallRuntime(builder_, "__racegate_strided",
                  {Address(pointer), size, kind, Dimensions(), builder_.getInt32(words / 2)});
    } else if (is_cold || !FitsProbe(marker)) {
      CallRuntime(builder_, "__racegate_range", {Address(pointer), size, kind});
    } else if (const auto group = groups_.find(&marker); group != groups_.end()) {
      ProbeGroup(marker, group->second);
    } else {
      Probe(marker);
    }
    marker.eraseFromParent();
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
    const uint32_t size = ConstantOperand(marker, kMarkerSize);
    const uint32_t shift = std::countr_zero(size);
    const uint32_t shape = abi::ProbeShape(
        static_cast<abi::Access>(ConstantOperand(marker, kMarkerKind)), shift, size);
    const bool may_be_misaligned = ConstantOperand(marker, kMarkerAlignment) < (1U << shift);
    const uint64_t site =
        abi::StackHash(ConstantOperand(marker, kMarkerSite), shape << 1 | may_be_misaligned);

    // Whole elements of a constant offset go into the site's constant, so that the code generator
    // can share the rest among the probes of one object.
    Value* pointer = marker.getArgOperand(kMarkerPointer);
    APInt offset(64, 0);
    Value* object = pointer->stripAndAccumulateConstantOffsets(
        function_.getParent()->getDataLayout(), offset, /*AllowNonInbounds=*/true);
    if (offset.countr_zero() < shift || object->getType() != pointer_) {
      object = pointer;
      offset = 0;
    }
    Value* start = Address(object);
    Value* position = builder_.CreateAdd(Rotate(Intrinsic::fshr, start, shift), stack_position_);
    if (may_be_misaligned) {
      position = builder_.CreateAdd(
          position, builder_.CreateMul(builder_.CreateAnd(start, (1U << shift) - 1),
                                       builder_.getInt64(kMisalignmentSpread << abi::kMarkBits)));
    }
    position = builder_.CreateAdd(
        position, builder_.getInt64((site << abi::kMarkBits) + offset.ashr(shift).getZExtValue()));
    Value* key = builder_.CreateLShr(position, abi::kMarkBits);
    Value* slot = builder_.CreateGEP(word_, strand_, builder_.CreateAnd(key, abi::kSlots - 1));
    // Not volatile, so that it folds into the comparison. Keys change only in calls, and no load is
    // merged across one: see PrepareCall.
    Value* owner = builder_.CreateLoad(word_, Field(slot, offsetof(Strand, keys)));
    Value* missed = builder_.CreateICmpNE(owner, key);
    Instruction* miss = nullptr;
    Instruction* hit = nullptr;
    SplitBlockAndInsertIfThenElse(missed, builder_.GetInsertPoint(), &miss, &hit, rarely_);

    builder_.SetInsertPoint(hit);
    Value* mark = builder_.CreatePtrAdd(strand_, builder_.CreateAnd(position, abi::kMarks - 1));
    if (if_marked != nullptr) {
      Value* marked =
          builder_.CreateIsNotNull(Load(builder_.getInt8Ty(), mark, offsetof(Strand, marks)));
      BasicBlock* test = hit->getParent();
      BasicBlock* unmarked = SplitBlock(test, hit->getIterator());
      ReplaceInstWithInst(test->getTerminator(), BranchInst::Create(if_marked, unmarked, marked));
      builder_.SetInsertPoint(hit);
    }
    Store(builder_.getInt8(1), mark, offsetof(Strand, marks));

    builder_.SetInsertPoint(miss);
    builder_.SetCurrentDebugLocation(marker.getDebugLoc());
    CallInst* call = builder_.CreateCall(
        FunctionType::get(builder_.getVoidTy(), {word_, word_, builder_.getInt32Ty()}, false),
        Load(pointer_, strand_, offsetof(Strand, miss)),
        {Address(pointer), position, builder_.getInt32(shape)});
    call->setCallingConv(CallingConv::PreserveMost);
    call->setTailCallKind(CallInst::TCK_NoTail);
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::NoMerge);
  }

  Value* Dimensions() {
    if (dimensions_ == nullptr) {
      IRBuilder<> entry(&function_.getEntryBlock().front());
      dimensions_ = entry.CreateAlloca(ArrayType::get(word_, uint64_t{2} * abi::kMaxDimensions));
    }
    return dimensions_;
  }

  BasicBlock* NewBlock(BasicBlock* before) {
    return BasicBlock::Create(function_.getContext(), "", &function_, before);
  }
  Value* Join(Value* first, BasicBlock* first_block, Value* second, BasicBlock* second_block) {
    PHINode* joined = builder_.CreatePHI(first->getType(), 2);
    joined->addIncoming(first, first_block);
    joined->addIncoming(second, second_block);
    return joined;
  }
  Value* Rotate(Intrinsic::ID direction, Value* value, unsigned bits) {
    if (bits == 0) return value;
    return builder_.CreateIntrinsic(word_, direction, {value, value, builder_.getInt64(bits)});
  }
  Value* Address(Value* pointer) { return builder_.CreatePtrToInt(pointer, word_); }
  Value* Field(Value* object, size_t offset) {
    return offset == 0 ? object : builder_.CreatePtrAdd(object, builder_.getInt64(offset));
  }
  Value* Load(Type* type, Value* object, size_t offset) {
    return builder_.CreateLoad(type, Field(object, offset), /*isVolatile=*/true);
  }
  void Store(Value* value, Value* object, size_t offset) {
    builder_.CreateStore(value, Field(object, offset), /*isVolatile=*/true);
  }

  Function& function_;
  IRBuilder<> builder_;
  Type* word_;
  Type* pointer_;
  MDNode* rarely_;

  std::vector<std::pair<CallInst*, bool>> markers_;  // Each with whether it is in cold code.
  ProbeGroups groups_;  // The followers are in no block, and not in markers_.
  std::vector<CallBase*> calls_;
  std::vector<Instruction*> landings_;  // Where control may arrive from a deeper frame.
  std::vector<Instruction*> exits_;

  Value* strand_ = nullptr;
  Value* frame_ = nullptr;
  Value* top_at_entry_ = nullptr;  // Kept only if the frame may be shared with the caller.
  Value* stack_position_ = nullptr;
  Value* dimensions_ = nullptr;
};

}  // namespace

void Lower(Function& function, bool heap_calls_are_writes) {
  Lowering(function).Run(heap_calls_are_writes);
}

}  // namespace racegate::instrument
