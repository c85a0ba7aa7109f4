#include "analyzer/instrument/lowering/call_checks.h"

#include <algorithm>
#include <string>
#include <vector>

#include "analyzer/abi/calls.h"
#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Writes the checks of analyzer/abi/calls.h. They add no block and no value that lives across a
// call, either of which would enlarge the frame at -O0.
class CallChecker {
 public:
  explicit CallChecker(Instruction& before)
      : builder_(&before), is_arm_(Triple(before.getModule()->getTargetTriple()).isAArch64()) {}

  IRBuilder<>& builder() { return builder_; }

  void DirectByOperand(GlobalValue& callee) {
    Emit(DirectCheck(is_arm_ ? "$0" : "${0:p}"), is_arm_ ? "S" : "^Ws", &callee);
  }

  void DirectByName(const GlobalValue& callee) {
    const StringRef name = GlobalValue::dropLLVMManglingEscape(callee.getName());
    Emit(DirectCheck('"' + assembly::ReplaceAll(name, "$", "$$") + '"'), "", {});
  }

  // GlobalISel, which compiles -O0 for AArch64, takes no symbol as an operand. The whole function
  // would go to the other selector, which spills more. For x86-64, LLVM 17 has no such operand.
  bool TakesSymbols() const {
    if (!is_arm_) return LLVM_VERSION_MAJOR >= 18;
    return !builder_.GetInsertBlock()->getParent()->hasOptNone();
  }

  void UnsanitizedEntry() {
    const std::string target = std::to_string(abi::kUnsanitizedEntry);
    Emit(Memoized(is_arm_ ? "mov x16, #" + target : "movl $$" + target + ", %r11d", ""), "", {});
  }

  void Indirect(Value* target) {
    const std::string mask = std::to_string(abi::kKnownCallOffsetMask);
    const std::string call = CallThroughGot("__racegate_check_indirect_call") + "1:";
    const std::string x86_slot =
        "andl $$" + mask + ", %r11d\naddq __racegate_known_calls@GOTPCREL(%rip), %r11\n";
    if (is_arm_) {
      Emit("adr x16, 1f\nadd x16, $0, x16, lsl #1\nand x16, x16, #" + mask +
               "\nadrp x17, :got:__racegate_known_calls\n"
               "ldr x17, [x17, :got_lo12:__racegate_known_calls]\n"
               "ldr x16, [x17, x16]\neor x16, x16, $0\ncbz x16, 1f\nmov x16, $0\n" +
               call,
           "r", target);
    } else if (builder_.GetInsertBlock()->getParent()->hasOptNone()) {
      // With many arguments, one register fewer would cost a spill slot.
      Emit("pushq %r11\npushq $0\nleaq 1f(%rip), %r11\naddl %r11d, %r11d\naddl (%rsp), %r11d\n" +
               x86_slot + "movq (%r11), %r11\ncmpq %r11, (%rsp)\npopq %r11\nje 1f\n" + call +
               "\npopq %r11",
           "r", target);
    } else {
      Emit("leaq 1f(%rip), %r11\nleal ($0,%r11,2), %r11d\n" + x86_slot +
               "cmpq $0, (%r11)\nje 1f\nmovq $0, %r11\n" + call,
           "r,~{r11}", target);
    }
  }

 private:
  std::string DirectCheck(const std::string& symbol) const {
    return is_arm_ ? Memoized("adr x16, 3f+" + std::to_string(abi::kTargetIsBranch),
                              "b 1f\n3:\nb " + symbol + "\n")
                   : Memoized("leaq " + symbol + "@PLT(%rip), %r11", "");
  }

  std::string CallThroughGot(const std::string& name) const {
    return is_arm_
               ? "adrp x30, :got:" + name + "\nldr x30, [x30, :got_lo12:" + name + "]\nblr x30\n"
               : "callq *" + name + "@GOTPCREL(%rip)\n";
  }

  // `load_target` and `after_call` run only while the memo is not set.
  std::string Memoized(const std::string& load_target, const std::string& after_call) const {
    const std::string test =
        is_arm_ ? "adrp x17, 2f\nldr x16, [x17, :lo12:2f]\nsub x16, x16, #1\n"
                  "tbz x16, #63, 1f\nadd x17, x17, :lo12:2f\n"
                : "cmpq $$0, 2f(%rip)\njg 1f\npushq %r10\npushq %r11\nleaq 2f(%rip), %r10\n";
    return test + load_target + "\n" + CallThroughGot("__racegate_check_direct_call") + after_call +
           (is_arm_ ? "" : "popq %r11\npopq %r10\n") +
           ".pushsection .bss.racegate,\"aw\",@nobits\n.p2align 3\n2:\n.zero 8\n.popsection\n1:";
  }

  void Emit(const std::string& text, const std::string& constraints, ArrayRef<Value*> operand) {
    const std::string clobbers = is_arm_ ? "~{x16},~{x17},~{lr}" : "~{flags}";
    SmallVector<Type*, 1> types;
    for (const Value* value : operand) types.push_back(value->getType());
    InlineAsm* check = InlineAsm::get(
        FunctionType::get(builder_.getVoidTy(), types, /*isVarArg=*/false), text,
        constraints.empty() ? clobbers : constraints + "," + clobbers, /*hasSideEffects=*/true);
    CallInst* call = builder_.CreateCall(check, operand);
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::NoMerge);
    call->addFnAttr(Attribute::get(call->getContext(), kInertAssemblyAttribute));
    // The check pushes a return address, even in a function that otherwise only jumps.
    call->getFunction()->addFnAttr(Attribute::NoRedZone);
  }

  IRBuilder<> builder_;
  bool is_arm_;
};

// Neither the linker nor the loader can put another definition, such as an uninstrumented object's
// copy of an inline function, in this one's place.
bool IsOwnCode(const GlobalValue& callee) {
  return isa_and_nonnull<Function>(callee.getAliaseeObject()) && !isa<GlobalIFunc>(callee) &&
         callee.isStrongDefinitionForLinker() && callee.isDSOLocal();
}

// The runtime models the allocator, whoever supplies it.
bool NeedsCheck(const CallBase& call) {
  const StringRef name = CalleeName(call);
  return !call.isInlineAsm() && !IsMarker(call) && !call.doesNotAccessMemory() &&
         !name.starts_with("llvm.") && !name.starts_with("__racegate_") && !Allocates(call) &&
         !ReleasesFirstArgument(call) && call.getCalledOperand() != call.getFunction();
}

// The second argument points to a unique_ptr. The third virtual function of its object is _M_run.
void AnnounceThreadRoutine(CallBase& start) {
  IRBuilder<> builder(&start);
  Type* pointer = builder.getPtrTy();
  Value* table = builder.CreateLoad(pointer, builder.CreateLoad(pointer, start.getArgOperand(1)));
  CallRuntime(
      builder, "__racegate_thread_routine",
      {builder.CreateLoad(builder.getInt64Ty(), builder.CreateConstGEP1_32(pointer, table, 2))});
}

}  // namespace

void MarkAsSeen(Function& function) {
  if (function.isDeclarationForLinker() || function.hasPrefixData()) return;
  // It is the prefix that gets the function's alignment.
  const uint64_t bytes = std::max<uint64_t>(16, function.getAlign().valueOrOne().value());
  const std::vector<uint64_t> marks(bytes / sizeof abi::kFunctionMark, abi::kFunctionMark);
  function.setPrefixData(ConstantDataArray::get(function.getContext(), marks));
}

void CheckCalls(Function& function, std::vector<GlobalValue*>& named) {
  std::vector<CallBase*> calls;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    if (call != nullptr && NeedsCheck(*call)) calls.push_back(call);
  }
  for (CallBase* call : calls) {
    if (CalleeName(*call).starts_with("_ZNSt6thread15_M_start_threadESt10unique_ptr")) {
      AnnounceThreadRoutine(*call);
    }
    auto* callee = dyn_cast<GlobalValue>(call->getCalledOperand());
    if (callee == nullptr || isa<GlobalVariable>(callee)) {
      CallChecker(*call).Indirect(call->getCalledOperand());
    } else if (isa<GlobalIFunc>(callee)) {
      // LLVM 19's link-time optimizer crashes on any use of an ifunc but a call.
      CallChecker(*call).DirectByName(*callee);
    } else if (IsOwnCode(*callee)) {
      continue;
    } else if (CallChecker checker(*call); checker.TakesSymbols()) {
      checker.DirectByOperand(*callee);
    } else {
      checker.DirectByName(*callee);
      named.push_back(callee);
    }
  }
}

void AnnounceUnsanitized(Function& function) {
  CallChecker checker(*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  if (DISubprogram* source = function.getSubprogram()) {
    checker.builder().SetCurrentDebugLocation(
        DILocation::get(source->getContext(), source->getScopeLine(), 0, source));
  }
  checker.UnsanitizedEntry();
  // Inlined at link time, it would announce its caller.
  function.removeFnAttr(Attribute::AlwaysInline);
  function.addFnAttr(Attribute::NoInline);
}

}  // namespace racegate::instrument
