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
    unsigned argument = 0;
    unsigned result = 0;
    for (const llvm::InlineAsm::ConstraintInfo& constraint : assembly.ParseConstraints()) {
      if (constraint.Type == llvm::InlineAsm::isClobber) {
        clobbers.push_back(constraint.Codes[0]);
        continue;
      }
      Operand operand;
      operand.is_output = constraint.Type == llvm::InlineAsm::isOutput;
      llvm::Type* type = call.getType();
      const llvm::Value* value = nullptr;
      arguments.emplace_back();
      if (constraint.hasArg()) {
        arguments.back() = argument;
        value = call.getArgOperand(argument);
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
      ChooseForm(constraint, value, operand);
      operands.push_back(std::move(operand));
    }
  }

  std::string_view text() const { return assembly.getAsmString(); }

  llvm::CallBase& call;
  const llvm::InlineAsm& assembly;
  bool checks_accesses;
  std::vector<Operand> operands;
  std::vector<std::optional<unsigned>> arguments;  // Of each operand.
  std::vector<std::string> clobbers;
};

// Calls the runtime from the IR, at a statement's source location.
class Announcer {
 public:
  Announcer(llvm::Instruction* before, const Block& block) : builder_(before), block_(block) {
    builder_.SetCurrentDebugLocation(block.call.getDebugLoc());
  }

  void Write(size_t operand) {
    if (!block_.checks_accesses) return;
    llvm::Value* pointer = block_.call.getArgOperand(block_.arguments[operand].value_or(0));
    Call("__racegate_range", {builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()),
                              builder_.getInt64(block_.operands[operand].bits / 8),
                              builder_.getInt32(static_cast<uint32_t>(abi::Access::kWrite))});
  }

  void Unseen(llvm::StringRef what) {
    if (block_.checks_accesses) Call("__racegate_unseen", {builder_.CreateGlobalString(what)});
  }

 private:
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
