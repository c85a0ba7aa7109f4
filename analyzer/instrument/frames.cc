#include "analyzer/instrument/frames.h"

#include <cstddef>
#include <vector>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/effects.h"
#include "analyzer/instrument/markers.h"
#include "analyzer/instrument/source_lines.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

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
    } else if (HasLine(*end) || (call != nullptr && !isa<MemCpyInst>(call))) {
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

Value* LoadStrand(AbiBuilder& builder) {
  Module& module = *builder.GetInsertBlock()->getModule();
  auto* variable =
      cast<GlobalVariable>(module.getOrInsertGlobal("__racegate_strand", builder.getPtrTy()));
  variable->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
  return builder.LoadPointer(builder.CreateThreadLocalAddress(variable), 0);
}

}  // namespace

ShadowFrame::ShadowFrame(Function& function, bool is_recursive) {
  function.hasOptNone() ? PushByCall(function) : PushInline(function, is_recursive);
}

void ShadowFrame::PushByCall(Function& function) {
  Instruction* body = ClearPrologue(function);
  AbiBuilder builder(&function.getEntryBlock().front());
  builder.SetCurrentDebugLocation({});
  activation_ = builder.CreateAlloca(builder.getInt64Ty());
  builder.SetInsertPoint(body);
  builder.SetCurrentDebugLocation(SourceLocation(*body));
  builder.CreateStore(
      CallRuntime(builder, "__racegate_enter", {ReturnAddress(builder)}, builder.getInt64Ty()),
      activation_);
}

void ShadowFrame::PushInline(Function& function, bool is_recursive) {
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
  Value* strand = LoadStrand(builder);
  Value* top = builder.LoadPointer(strand, offsetof(abi::Strand, top));

  BasicBlock* share = nullptr;
  if (is_recursive) {
    share = new_block();
    BasicBlock* push = new_block();
    builder.CreateCondBr(
        builder.CreateIsNull(builder.LoadWord(strand, offsetof(abi::Strand, recursing))), push,
        share);
    builder.SetInsertPoint(push);
  }

  Value* spare = builder.LoadPointer(top, offsetof(abi::Frame, callee));
  BasicBlock* test = builder.GetInsertBlock();
  BasicBlock* grow = new_block();
  BasicBlock* fill = new_block();
  builder.CreateCondBr(builder.CreateIsNull(spare), grow, fill, builder.Rarely());
  builder.SetInsertPoint(grow);
  Value* grown = CallRuntime(builder, "__racegate_grow_stack", {}, builder.getPtrTy());
  Value* grown_strand = builder.LoadPointer(grown, offsetof(abi::Frame, strand));
  Value* grown_caller = builder.LoadPointer(grown, offsetof(abi::Frame, caller));
  builder.CreateBr(fill);

  builder.SetInsertPoint(fill);
  frame_ = join(spare, test, grown, grow);
  strand_ = join(strand, test, grown_strand, grow);
  Value* caller = join(top, test, grown_caller, grow);
  Value* return_address = ReturnAddress(builder);
  Value* hash =
      builder.CreateXor(builder.LoadWord(caller, offsetof(abi::Frame, hash)), return_address);
  hash = builder.CreateMul(hash, builder.getInt64(abi::kStackHashMultiplier));
  hash = builder.Rotate(Intrinsic::fshl, hash, abi::kStackHashRotation);
  builder.Store(return_address, frame_, offsetof(abi::Frame, return_address));
  builder.Store(builder.CreateStackSave(), frame_, offsetof(abi::Frame, stack_pointer));
  builder.Store(hash, frame_, offsetof(abi::Frame, hash));
  MakeTop(builder);

  if (share != nullptr) {
    BasicBlock* joined = new_block();
    builder.CreateBr(joined);
    builder.SetInsertPoint(share);
    builder.Store(builder.getInt64(0), strand, offsetof(abi::Strand, recursing));
    Value* shared_hash = builder.LoadWord(top, offsetof(abi::Frame, hash));
    builder.CreateBr(joined);
    builder.SetInsertPoint(joined);
    frame_ = join(frame_, fill, top, share);
    strand_ = join(strand_, fill, strand, share);
    top_at_entry_ = join(caller, fill, top, share);
    hash = join(hash, fill, shared_hash, share);
  }
  stack_position_ = builder.CreateShl(hash, abi::kMarkBits);
  builder.CreateBr(body);
}

void ShadowFrame::MakeTop(AbiBuilder& builder) const {
  Value* strand = Strand(builder);
  builder.Store(Frame(builder), strand, offsetof(abi::Strand, top));
}

void ShadowFrame::Pop(AbiBuilder& builder) const {
  if (!IsInline()) {
    CallRuntime(builder, "__racegate_leave", {builder.LoadWord(activation_, 0)});
    return;
  }
  Value* top = top_at_entry_;
  if (top == nullptr) top = builder.LoadPointer(frame_, offsetof(abi::Frame, caller));
  builder.Store(top, strand_, offsetof(abi::Strand, top));
}

Value* ShadowFrame::Strand(AbiBuilder& builder) const {
  return IsInline() ? strand_ : builder.LoadPointer(Frame(builder), offsetof(abi::Frame, strand));
}

Value* ShadowFrame::Frame(AbiBuilder& builder) const {
  if (IsInline()) return frame_;
  return builder.CreateIntToPtr(
      builder.CreateAnd(builder.LoadWord(activation_, 0), ~abi::kSharedFrame), builder.getPtrTy());
}

}  // namespace racegate::instrument
