#include "analyzer/instrument/lowering/tail_calls.h"

#include <vector>

#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Local.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr StringLiteral kCyclicTailCallAttribute = "racegate-cyclic-tail-call";

Instruction* SkipNoOps(Instruction* instruction) {
  while (isa<PHINode>(instruction) || instruction->isLifetimeStartOrEnd() ||
         instruction->isDebugOrPseudoInst()) {
    instruction = instruction->getNextNode();
  }
  return instruction;
}

// Whether the function does no more than return the call's result.
bool IsLast(CallInst& call) {
  Instruction* next = SkipNoOps(call.getNextNode());
  if (auto* branch = dyn_cast<BranchInst>(next); branch != nullptr && branch->isUnconditional()) {
    next = SkipNoOps(&branch->getSuccessor(0)->front());
  }
  auto* exit = dyn_cast<ReturnInst>(next);
  if (exit == nullptr) return false;
  const Value* result = exit->getReturnValue();
  if (result != nullptr && exit->getParent() != call.getParent()) {
    result = result->DoPHITranslation(exit->getParent(), call.getParent());
  }
  return result == nullptr || result == &call;
}

void ReturnAfter(CallInst& call) {
  BasicBlock* block = call.getParent();
  changeToUnreachable(call.getNextNode());
  block->getTerminator()->eraseFromParent();
  IRBuilder<> builder(block);
  builder.SetCurrentDebugLocation(call.getDebugLoc());
  builder.CreateRet(block->getParent()->getReturnType()->isVoidTy() ? nullptr : &call);
  call.addFnAttr(Attribute::get(call.getContext(), kCyclicTailCallAttribute));
}

}  // namespace

void KeepCyclicTailCalls(Module& module) {
  std::vector<CallInst*> calls;
  {
    const CallGraph graph(module);
    for (auto cycle = scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
      if (cycle->size() == 1) continue;
      SmallPtrSet<const Function*, 8> members;
      for (const CallGraphNode* node : *cycle) members.insert(node->getFunction());
      for (const CallGraphNode* node : *cycle) {
        Function* caller = node->getFunction();
        if (caller == nullptr) continue;
        for (Instruction& instruction : instructions(*caller)) {
          auto* call = dyn_cast<CallInst>(&instruction);
          const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
          if (callee != nullptr && callee != caller && members.contains(callee) &&
              call->getTailCallKind() == CallInst::TCK_Tail && IsLast(*call)) {
            calls.push_back(call);
          }
        }
      }
    }
  }
  for (CallInst* call : calls) ReturnAfter(*call);
}

CallInst* TailCallBefore(Instruction& exit) {
  auto* call = dyn_cast_or_null<CallInst>(exit.getPrevNode());
  if (call != nullptr && call->hasFnAttr(kCyclicTailCallAttribute)) return call;
  return exit.getParent()->getTerminatingMustTailCall();
}

}  // namespace racegate::instrument
