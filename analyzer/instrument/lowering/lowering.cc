#include "analyzer/instrument/lowering/lowering.h"

#include <cstddef>
#include <vector>

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/lowering/frames.h"
#include "analyzer/instrument/lowering/probes.h"
#include "analyzer/instrument/lowering/spill_slots.h"
#include "analyzer/instrument/lowering/streaming.h"
#include "analyzer/instrument/lowering/tail_calls.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

class Lowering {
 public:
  explicit Lowering(Function& function) : function_(function), builder_(function.getContext()) {}

  void Run(bool heap_calls_are_writes) {
    Survey();
    if (!has_markers_ && calls_.empty()) return;
    // Inlined at link time, it would record its caller's return address for a second time.
    function_.removeFnAttr(Attribute::AlwaysInline);
    function_.addFnAttr(Attribute::NoInline);

    const ShadowFrame frame(function_);
    for (CallBase* call : calls_) PrepareCall(*call, frame, heap_calls_are_writes);
    for (Instruction* landing : landings_) {
      builder_.SetInsertPoint(landing);
      frame.MakeTop(builder_);
    }
    for (Instruction* exit : exits_) {
      builder_.SetInsertPoint(exit);
      frame.Pop(builder_);
    }
    LowerMarkers(function_, frame);
    if (MayUseSme(function_)) SuspendStreamingForRuntimeCalls(function_);
    if (function_.hasOptNone()) ShareSpillSlots(function_);
  }

 private:
  void Survey() {
    for (Instruction& instruction : instructions(function_)) {
      if (isa<ReturnInst, ResumeInst>(instruction)) {
        CallInst* tail_call = TailCallBefore(instruction);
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
        has_markers_ = true;
      } else if (!isa<IntrinsicInst>(call) && !call->hasFnAttr(kInertAssemblyAttribute)) {
        calls_.push_back(call);
      }
    }
  }

  void PrepareCall(CallBase& call, const ShadowFrame& frame, bool heap_calls_are_writes) {
    builder_.SetInsertPoint(&call);
    // Even `free` or a pure function may flush, which link-time optimization does not know. This
    // takes no instruction, and keeps a probe from reusing an entry that it loaded before the call.
    if (has_markers_ && frame.IsInline())
      builder_.CreateFence(AtomicOrdering::SequentiallyConsistent, SyncScope::SingleThread);
    if (call.isInlineAsm()) return;
    // Its return address must name its own line in stacks.
    call.addFnAttr(Attribute::NoMerge);
    const auto set = [&](size_t field, Value* value) {
      builder_.Store(value, frame.StackContext(builder_), field);
    };
    if (heap_calls_are_writes && ReleasesFirstArgument(call)) {
      set(offsetof(abi::StackContext, freeing), call.getArgOperand(0));
    } else if (heap_calls_are_writes && Allocates(call)) {
      set(offsetof(abi::StackContext, freeing), builder_.getInt64(abi::kAllocating));
    }
  }

  Function& function_;
  AbiBuilder builder_;

  bool has_markers_ = false;
  std::vector<CallBase*> calls_;
  std::vector<Instruction*> landings_;  // Where control may arrive from a deeper frame.
  std::vector<Instruction*> exits_;
};

}  // namespace

void Lower(Function& function, bool heap_calls_are_writes) {
  Lowering(function).Run(heap_calls_are_writes);
}

}  // namespace racegate::instrument
