#include "analyzer/instrument/lowering/streaming.h"

#include <string>
#include <vector>

#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/instrument/ir/effects.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr unsigned kArgumentRegisters = 8;
constexpr unsigned kTargetRegister = 9;
constexpr unsigned kLastScratchRegister = 17;

bool IsSmeAttribute(const Attribute& attribute) {
  if (!attribute.isStringAttribute()) return false;
  const StringRef name = attribute.getKindAsString();
  return name.starts_with("aarch64_") &&
         (name.contains("_pstate_sm_") || name.contains("_za") || name.ends_with("_zt0"));
}

// Code for compilers that know no SME enters streaming mode in one statement, and leaves it in
// another. The numbers are `smstart` and `smstart sm`.
bool EntersStreamingMode(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr || !call->isInlineAsm()) return false;
  const StringRef text = cast<InlineAsm>(call->getCalledOperand())->getAsmString();
  return text.contains_insensitive("smstart") || text.contains_insensitive("0xd503477f") ||
         text.contains_insensitive("0xd503437f");
}

// Those of CallRuntime, and the misses of probes. The few that pass a structure stand beside a call
// into the C++ library, for which the compiler must change the mode anyway.
bool IsAddedCall(const CallInst& call) {
  const auto is_structure = [](const Value* value) { return value->getType()->isAggregateType(); };
  if (is_structure(&call) || any_of(call.args(), is_structure)) return false;
  if (call.isIndirectCall()) {
    return call.getCallingConv() == CallingConv::PreserveMost && call.isNoTailCall();
  }
  const StringRef name = CalleeName(call);
  return name.starts_with("__racegate_") && !name.starts_with(abi::kWrapperPrefix) &&
         call.isNoTailCall() && call.arg_size() <= kArgumentRegisters;
}

std::string CallThroughGot(const std::string& name) {
  return "adrp x30, :got:" + name + "\nldr x30, [x30, :got_lo12:" + name + "]\nblr x30\n";
}

// Each register that holds an operand is also a result, since the call changes it.
void Suspend(CallInst& call) {
  IRBuilder<> builder(&call);
  Type* word = builder.getInt64Ty();
  SmallVector<Value*> operands;
  std::string results;
  std::string inputs;
  std::string clobbers = "~{lr},~{cc},~{memory},~{x18}";
  for (unsigned i = 0; i <= kLastScratchRegister; ++i) {
    const std::string name = "{x" + std::to_string(i) + "}";
    Value* operand = i == 0 ? PoisonValue::get(word) : nullptr;
    if (i < call.arg_size()) operand = call.getArgOperand(i);
    if (i == kTargetRegister) operand = call.getCalledOperand();
    if (operand == nullptr) {
      clobbers += ",~" + name;
      continue;
    }
    results += "=" + name + ",";
    inputs += name + ",";
    operands.push_back(operand->getType()->isPointerTy() ? builder.CreatePtrToInt(operand, word)
                                                         : builder.CreateZExt(operand, word));
  }
  const SmallVector<Type*> words(operands.size(), word);
  CallInst* suspended = builder.CreateCall(
      InlineAsm::get(FunctionType::get(StructType::get(call.getContext(), words), words, false),
                     CallThroughGot("__racegate_suspend_streaming") + "blr x9\n" +
                         CallThroughGot("__racegate_resume_streaming"),
                     results + inputs + clobbers, /*hasSideEffects=*/true),
      operands);
  suspended->setDoesNotThrow();
  suspended->addFnAttr(Attribute::NoMerge);
  suspended->addFnAttr(Attribute::get(call.getContext(), kInertAssemblyAttribute));
  if (!call.use_empty()) {
    Value* result = builder.CreateExtractValue(suspended, 0);
    call.replaceAllUsesWith(call.getType()->isPointerTy()
                                ? builder.CreateIntToPtr(result, call.getType())
                                : builder.CreateTrunc(result, call.getType()));
  }
  call.eraseFromParent();
}

}  // namespace

bool MayUseSme(const Function& function) {
  return any_of(function.getAttributes().getFnAttrs(), IsSmeAttribute) ||
         any_of(instructions(function), EntersStreamingMode);
}

void SuspendStreamingForRuntimeCalls(Function& function) {
  std::vector<CallInst*> calls;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && IsAddedCall(*call)) calls.push_back(call);
  }
  for (CallInst* call : calls) Suspend(*call);
  // The stack pointer moves meanwhile, and the runtime may unwind the stack.
  function.addFnAttr("frame-pointer", "all");
  function.addFnAttr(Attribute::NoRedZone);
}

}  // namespace racegate::instrument
