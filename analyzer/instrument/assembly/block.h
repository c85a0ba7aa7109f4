// An asm statement as LLVM's IR has it. All in this header, since each further file that includes
// LLVM's costs seconds to build, for each of its versions.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_BLOCK_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_BLOCK_H_

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/instrument/assembly/x86.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

namespace racegate::assembly {

// Chooses among the alternatives of a constraint as the compiler does.
inline void ChooseForm(const llvm::InlineAsm::ConstraintInfo& constraint, const llvm::Value* value,
                       Operand& operand) {
  std::vector<std::string> codes = constraint.Codes;
  for (const auto& alternative : constraint.multipleAlternatives) {
    codes.insert(codes.end(), alternative.Codes.begin(), alternative.Codes.end());
  }
  const auto pick = [&](std::initializer_list<std::string_view> wanted) {
    const auto found =
        std::ranges::find_if(codes, [&](auto& code) { return IsOneOf(code, wanted); });
    if (found != codes.end()) operand.code = *found;
    return found != codes.end();
  };
  if (!codes.empty()) operand.code = codes[0];
  const auto* number = llvm::dyn_cast_or_null<llvm::ConstantInt>(value);
  if (constraint.Type == llvm::InlineAsm::isLabel) {
    operand.form = Operand::Form::kLabel;
  } else if (constraint.isIndirect && !constraint.hasMatchingInput() &&
             pick({"m", "o", "Q", "V", "X", "Ump"})) {
    operand.form = Operand::Form::kMemory;
  } else if (const std::optional<int64_t> output = ParseInteger(operand.code)) {
    operand.tied_to = *output;
  } else if (operand.code.starts_with('{') ||
             (!(number != nullptr && pick({"i", "n", "X"})) &&
              pick({"r", "w", "x", "y", "Upa", "Upl", "Uph", "Uci", "Ucj", "q",  "Q",
                    "R", "l", "A", "f", "v",   "k",   "p",   "Yz",  "Yk",  "Yi", "Ym"}))) {
    operand.form = Operand::Form::kRegister;
  } else if (number != nullptr && number->getBitWidth() <= 64) {
    operand.form = Operand::Form::kNumber;
    operand.number = number->getBitWidth() == 1 ? number->getZExtValue() : number->getSExtValue();
  } else {
    operand.form = Operand::Form::kSymbol;
  }
}

// One asm statement.
struct Block {
  Block(llvm::CallBase& call, bool checks_accesses)
      : call(call),
        assembly(*llvm::cast<llvm::InlineAsm>(call.getCalledOperand())),
        checks_accesses(checks_accesses) {
    llvm::SmallVector<llvm::StringRef> spellings;
    llvm::StringRef(assembly.getConstraintString()).split(spellings, ',');
    unsigned argument = 0;
    unsigned result = 0;
    for (const auto& [constraint, spelling] : llvm::zip(assembly.ParseConstraints(), spellings)) {
      if (constraint.Type == llvm::InlineAsm::isClobber) {
        clobbers.push_back(constraint.Codes[0]);
        continue;
      }
      Operand operand;
      operand.is_output = constraint.Type == llvm::InlineAsm::isOutput;
      operand.early_clobber = constraint.isEarlyClobber;
      llvm::Type* type = call.getType();
      arguments.emplace_back();
      if (constraint.hasArg()) {
        arguments.back() = argument;
        operand.value = call.getArgOperand(argument);
        type = constraint.isIndirect ? call.getParamElementType(argument)
                                     : call.getArgOperand(argument)->getType();
        ++argument;
      } else if (operand.is_output && type->isStructTy()) {
        type = type->getStructElementType(result++);
      }
      if (type->isSized()) {
        const llvm::TypeSize size = call.getModule()->getDataLayout().getTypeStoreSizeInBits(type);
        operand.bits = size.getKnownMinValue();
        operand.scalable = size.isScalable();
      }
      ChooseForm(constraint, static_cast<const llvm::Value*>(operand.value), operand);
      operands.push_back(std::move(operand));
      constraints.push_back(spelling.str());
    }
  }

  std::string_view text() const { return assembly.getAsmString(); }

  llvm::CallBase& call;
  const llvm::InlineAsm& assembly;
  bool checks_accesses;
  std::vector<Operand> operands;
  std::vector<std::string> constraints;            // Of each operand, as written.
  std::vector<std::optional<unsigned>> arguments;  // Of each operand.
  std::vector<std::string> clobbers;
};

// Calls the runtime from the IR, at a statement's source location.
class Announcer {
 public:
  Announcer(llvm::Instruction* before, const Block& block) : builder_(before), block_(block) {
    builder_.SetCurrentDebugLocation(block.call.getDebugLoc());
  }

  void Range(const x86::OperandAccess& access) {
    if (!block_.checks_accesses) return;
    Call("__racegate_range", {Address(access), builder_.getInt64(Size(access)),
                              Number(access.writes ? abi::Access::kWrite : abi::Access::kRead)});
  }

  void AtomicBegin(const x86::OperandAccess& access) {
    Call("__racegate_atomic_begin", {Address(access), Number(Size(access)),
                                     Number(abi::AtomicOp::kUpdate), Number(abi::Order::kSeqCst)});
  }

  void AtomicEnd(abi::AtomicOp op) {
    Call("__racegate_atomic_end", {Number(op), Number(abi::Order::kSeqCst)});
  }

  void Fence(abi::Order order) { Call("__racegate_fence", {Number(order)}); }
  void StoreFence() { Call("__racegate_store_fence", {}); }

  void Unseen(llvm::StringRef what) {
    if (block_.checks_accesses) Call("__racegate_unseen", {builder_.CreateGlobalString(what)});
  }

 private:
  llvm::Value* Number(auto value) { return builder_.getInt32(static_cast<uint32_t>(value)); }

  uint64_t Size(const x86::OperandAccess& access) const {
    return access.size != 0 ? access.size : block_.operands[access.operand].bits / 8;
  }

  llvm::Value* Address(const x86::OperandAccess& access) {
    llvm::Value* pointer = block_.call.getArgOperand(*block_.arguments[access.operand]);
    return builder_.CreateAdd(builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()),
                              builder_.getInt64(access.offset));
  }

  void Call(llvm::StringRef name, llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    llvm::CallInst* call = builder_.CreateCall(
        block_.call.getModule()->getOrInsertFunction(
            name, llvm::FunctionType::get(builder_.getVoidTy(), types, /*isVarArg=*/false)),
        arguments);
    call->addFnAttr(llvm::Attribute::NoMerge);
    call->setDoesNotThrow();
    call->setTailCallKind(llvm::CallInst::TCK_NoTail);
  }

  llvm::IRBuilder<> builder_;
  const Block& block_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_BLOCK_H_
