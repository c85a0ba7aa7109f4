#include "analyzer/instrument/lowering/frames.h"

#include <cstddef>
#include <vector>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "analyzer/instrument/lowering/streaming.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Code generation finds a parameter in the register in which it came only if the entry block says
// so. A parameter's first description, if that is an argument, holds from the start.
void DescribeParameters(BasicBlock& body, BasicBlock& entry) {
  DenseSet<DebugVariable> described;
  const auto holds_from_start = [&](const auto& description) {
    return description.getVariable()->isParameter() &&
           description.getDebugLoc().getInlinedAt() == nullptr &&
           described.insert(DebugVariable(&description)).second &&
           all_of(description.location_ops(), [](Value* value) { return isa<Argument>(value); });
  };
  for (Instruction& instruction : body) {
#if LLVM_VERSION_MAJOR >= 19
    for (DbgVariableRecord& record : filterDbgVars(instruction.getDbgRecordRange())) {
      if (holds_from_start(record) && record.isDbgValue()) {
        entry.insertDbgRecordBefore(record.clone(), entry.begin());
      }
    }
#else
    auto* call = dyn_cast<DbgVariableIntrinsic>(&instruction);
    if (call != nullptr && holds_from_start(*call) && isa<DbgValueInst>(call)) {
      call->clone()->insertInto(&entry, entry.begin());
    }
#endif
  }
}

// Leaves only the fixed allocations in the entry block, and returns the block with the rest.
BasicBlock* SplitEntry(Function& function) {
  BasicBlock& entry = function.getEntryBlock();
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

// Clang begins by storing the arguments, in instructions with no line. A debugger stops at the
// first line after them, so the announcements among them move there too. Returns that place.
Instruction* ClearPrologue(Function& function) {
  std::vector<Instruction*> announcements;
  Instruction* end = &function.getEntryBlock().front();
  for (; !end->isTerminator(); end = end->getNextNode()) {
    const auto* call = dyn_cast<CallBase>(end);
    if (call != nullptr && (IsMarker(*call) || CalleeName(*call) == "__racegate_fresh_local")) {
      announcements.push_back(end);
    } else if (!end->isDebugOrPseudoInst() &&
               (HasLine(*end) || (call != nullptr && !isa<MemCpyInst>(call)))) {
      break;
    }
  }
  for (Instruction* announcement : announcements) {
    announcement->moveBefore(*end->getParent(), end->getIterator());
  }
  return announcements.empty() ? end : announcements.front();
}

Value* ReturnAddress(AbiBuilder& builder) {
  return builder.Address(
      builder.CreateIntrinsic(builder.getPtrTy(), Intrinsic::returnaddress, {builder.getInt32(0)}));
}

Value* LoadStackContext(AbiBuilder& builder) {
  Module& module = *builder.GetInsertBlock()->getModule();
  auto* variable = cast<GlobalVariable>(
      module.getOrInsertGlobal("__racegate_stack_context", builder.getPtrTy()));
  variable->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
  return builder.LoadPointer(builder.CreateThreadLocalAddress(variable), 0);
}

}  // namespace

ShadowFrame::ShadowFrame(Function& function) {
  // A call that suspends streaming mode is made far below the function's own machine frame.
  function.hasOptNone() && !MayUseSme(function) ? PushByCall(function) : PushInline(function);
}

void ShadowFrame::PushByCall(Function& function) {
  Instruction* body = ClearPrologue(function);
  AbiBuilder builder(&function.getEntryBlock().front());
  builder.SetCurrentDebugLocation({});
  activation_ = builder.CreateAlloca(builder.getPtrTy());
  builder.SetInsertPoint(body);
  builder.SetCurrentDebugLocation(SourceLocation(*body));
  builder.CreateStore(
      CallRuntime(builder, "__racegate_enter", {ReturnAddress(builder)}, builder.getPtrTy()),
      activation_);
}

void ShadowFrame::PushInline(Function& function) {
  BasicBlock* body = SplitEntry(function);
  AbiBuilder builder(&function.getEntryBlock());
  if (DISubprogram* source = function.getSubprogram()) {
    builder.SetCurrentDebugLocation(
        DILocation::get(source->getContext(), source->getScopeLine(), 0, source));
  }
  const auto new_block = [&] {
    return BasicBlock::Create(function.getContext(), "", &function, body);
  };
  const auto join = [&](Value* first, BasicBlock* first_block, Value* second,
                        BasicBlock* second_block) {
    PHINode* joined = builder.CreatePHI(first->getType(), 2);
    joined->addIncoming(first, first_block);
    joined->addIncoming(second, second_block);
    return joined;
  };
  Value* stack_context = LoadStackContext(builder);
  Value* top = builder.LoadPointer(stack_context, offsetof(abi::StackContext, top));

  Value* spare = builder.LoadPointer(top, offsetof(abi::Frame, callee));
  BasicBlock* test = builder.GetInsertBlock();
  BasicBlock* grow = new_block();
  BasicBlock* fill = new_block();
  builder.CreateCondBr(builder.CreateIsNull(spare), grow, fill, builder.Rarely());
  builder.SetInsertPoint(grow);
  Value* grown = CallRuntime(builder, "__racegate_grow_stack", {}, builder.getPtrTy());
  Value* grown_stack_context = builder.LoadPointer(grown, offsetof(abi::Frame, stack_context));
  builder.CreateBr(fill);

  builder.SetInsertPoint(fill);
  frame_ = join(spare, test, grown, grow);
  stack_context_ = join(stack_context, test, grown_stack_context, grow);
  builder.Store(ReturnAddress(builder), frame_, offsetof(abi::Frame, return_address));
  builder.Store(builder.StackPointer(), frame_, offsetof(abi::Frame, stack_pointer));
  builder.Store(builder.getInt64(0), frame_, offsetof(abi::Frame, stack));
  MakeTop(builder);
  builder.CreateBr(body);
  DescribeParameters(*body, function.getEntryBlock());
}

void ShadowFrame::MakeTop(AbiBuilder& builder) const {
  Value* stack_context = StackContext(builder);
  builder.Store(Frame(builder), stack_context, offsetof(abi::StackContext, top));
}

void ShadowFrame::Pop(AbiBuilder& builder) const {
  if (!IsInline()) {
    CallRuntime(builder, "__racegate_leave", {Frame(builder)});
    return;
  }
  builder.Store(builder.LoadPointer(frame_, offsetof(abi::Frame, caller)), stack_context_,
                offsetof(abi::StackContext, top));
}

Value* ShadowFrame::StackContext(AbiBuilder& builder) const {
  return IsInline() ? stack_context_
                    : builder.LoadPointer(Frame(builder), offsetof(abi::Frame, stack_context));
}

Value* ShadowFrame::Frame(AbiBuilder& builder) const {
  return IsInline() ? frame_ : builder.LoadPointer(activation_, 0);
}

}  // namespace racegate::instrument
