#include "analyzer/instrument/libraries/window_hooks.h"

#include <cstdlib>
#include <memory>
#include <string>

#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/libraries/library_fit.h"
#include "analyzer/instrument/libraries/pthreadpool.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Transforms/Utils/EscapeEnumerator.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

struct Signature {
  std::string name;
  std::string parameters;
};

Signature SignatureOf(const Function& function) {
  const std::string mangled = function.getName().str();
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str()) || !demangler.isFunction()) return {};
  const auto take = [](char* text) -> std::string {
    const std::unique_ptr<char, decltype(&std::free)> owned(text, std::free);
    return text != nullptr ? text : "";
  };
  return {take(demangler.getFunctionBaseName(nullptr, nullptr)),
          take(demangler.getFunctionParameters(nullptr, nullptr))};
}

// Calls `begin` on entry, and `end` on every way out: with `end_argument`, or else begin's result.
void BracketBody(Function& function, StringRef begin, ArrayRef<Value*> arguments, StringRef end,
                 Value* end_argument = nullptr) {
  DebugLoc location;
  if (DISubprogram* source = function.getSubprogram()) {
    location = DILocation::get(source->getContext(), source->getScopeLine(), 0, source);
  }
  IRBuilder<> entry(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  entry.SetCurrentDebugLocation(location);
  CallInst* begun =
      CallRuntime(entry, begin, arguments, end_argument == nullptr ? entry.getPtrTy() : nullptr);
  EscapeEnumerator exits(function, "racegate.cleanup");
  while (IRBuilder<>* exit = exits.Next()) {
    exit->SetCurrentDebugLocation(location);
    CallRuntime(*exit, end, {end_argument != nullptr ? end_argument : begun});
  }
}

// These use acquire and release, and would order every window that copies a pointer after the last.
// Any window could be the one that destroys the object.
bool CountsReferences(const Function& function) {
  const StringRef name = function.getName();
  if (name.starts_with("_ZNSt16_Sp_counted_baseI")) {
    return is_contained({"_M_add_ref_copy", "_M_add_ref_lock_nothrow", "_M_release",
                         "_M_weak_add_ref", "_M_weak_release"},
                        SignatureOf(function).name);
  }
  return name.starts_with("_ZNSt3__114__shared_count16__release_shared");
}

// Whether it is more than passed on. Unoptimized code stores each argument in a local first.
bool IsUsed(const Value& value, int calls_left = 4) {
  return any_of(value.uses(), [&](const Use& use) {
    const User* user = use.getUser();
    if (isa<AllocaInst>(value)) {
      return isa<LoadInst>(user) ? IsUsed(*user, calls_left)
                                 : !isa<StoreInst>(user) || use.getOperandNo() == 0;
    }
    if (isa<StoreInst>(user) && isa<Argument>(value) && isa<AllocaInst>(user->getOperand(1)))
      return IsUsed(*user->getOperand(1), calls_left);
    const auto* call = dyn_cast<CallBase>(user);
    const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee != nullptr && callee->getName() == "__racegate_kernel_begin") return false;
    return callee == nullptr || callee->isDeclaration() || calls_left == 0 ||
           use.getOperandNo() >= callee->arg_size() ||
           IsUsed(*callee->getArg(use.getOperandNo()), calls_left - 1);
  });
}

// The runtime reads its first two fields: a thread's number, and how many there are.
bool HasKnownThreadInfo(LLVMContext& context) {
  const StructType* info = StructType::getTypeByName(context, "struct.arm_compute::ThreadInfo");
  return info == nullptr || info->isOpaque() ||
         (info->getNumElements() >= 2 && info->getElementType(0)->isIntegerTy(32) &&
          info->getElementType(1)->isIntegerTy(32));
}

void HookKernel(Function& function) {
  const auto [name, parameters] = SignatureOf(function);
  if (!StringRef(name).starts_with("run") ||
      !StringRef(parameters).contains("arm_compute::ThreadInfo") ||
      function.getParamDereferenceableBytes(0) < sizeof(void*)) {
    return;
  }
  const size_t count = function.arg_size();
  const bool is_op = name == "run_op" && count >= 4;
  if (!(is_op || (name == "run" && count == 3) || (name == "run_nd" && count == 4)) ||
      !StringRef(parameters)
           .contains("arm_compute::Window const&, arm_compute::ThreadInfo const&") ||
      !all_of(function.args(),
              [](const Argument& each) { return each.getType()->isPointerTy(); }) ||
      !HasKnownThreadInfo(function.getContext())) {
    // Clang marks virtual functions so.
    if (!function.hasGlobalUnnamedAddr() || function.hasStructRetAttr()) return;
    IRBuilder<> entry(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    CallRuntime(entry, "__racegate_kernel_of_unknown_form", {function.getArg(0)});
    return;
  }
  const unsigned window = is_op ? count - 2 : 1;
  // run_nd is also told where its thread lies in the grid.
  const bool reads_info = any_of(drop_begin(function.args(), window + 1),
                                 [](const Argument& each) { return IsUsed(each); });
  BracketBody(function, "__racegate_kernel_begin",
              {function.getArg(0), function.getArg(window), function.getArg(window + 1),
               ConstantInt::get(Type::getInt32Ty(function.getContext()), reads_info)},
              "__racegate_kernel_end");
  // Its locals are the window's own only while it has a frame to itself.
  function.removeFnAttr(Attribute::AlwaysInline);
  function.addFnAttr(Attribute::NoInline);
}

void HookScheduler(Function& function) {
  const auto [name, parameters] = SignatureOf(function);
  if ((name == "schedule" || name == "schedule_op") && function.arg_size() >= 3 &&
      StringRef(parameters).starts_with("(arm_compute::ICPPKernel*, ") &&
      function.getParamDereferenceableBytes(0) >= sizeof(void*)) {
    BracketBody(function, "__racegate_schedule_begin", {function.getArg(1)},
                "__racegate_schedule_end");
  }
}

template <typename Predicate>
Value* FindSlot(Value& table, const Predicate& matches) {
  if (!isa<ConstantArray>(table)) return nullptr;
  for (Value* slot : cast<ConstantArray>(table).operand_values()) {
    if (matches(slot->getName())) return slot;
  }
  return nullptr;
}

// A virtual table tells which function is name(), whatever its slot in this version of the library.
void RegisterKernelClasses(Module& module) {
  Function* constructor = nullptr;
  for (GlobalVariable& variable : module.globals()) {
    if (!variable.getName().starts_with("_ZTV") || variable.isDeclarationForLinker()) continue;
    auto* tables = dyn_cast<ConstantStruct>(variable.getInitializer());
    if (tables == nullptr) continue;
    const StructLayout* layout = module.getDataLayout().getStructLayout(tables->getType());
    for (const Use& table : tables->operands()) {
      Value* name = FindSlot(*table, [](StringRef slot) { return slot.ends_with("4nameEv"); });
      if (name == nullptr || FindSlot(*table, [](StringRef slot) {
                               return slot.contains("10ThreadInfo");
                             }) == nullptr) {
        continue;
      }
      if (constructor == nullptr) {
        constructor = createSanitizerCtor(module, "racegate.kernel_classes");
        appendToGlobalCtors(module, constructor, /*Priority=*/1);
      }
      IRBuilder<> builder(constructor->getEntryBlock().getTerminator());
      const uint64_t offset = layout->getElementOffset(table.getOperandNo());
      const uint64_t size = module.getDataLayout().getTypeAllocSize(table->getType());
      CallRuntime(
          builder, "__racegate_kernel_class",
          {AddBytes(builder, &variable, builder.getInt64(offset)), builder.getInt64(size), name});
    }
  }
}

// What these return may choose a worker's own scratch. The runtime sees omp_get_thread_num,
// oneTBB's thread index and thread-local variables for itself.
void HookWorkerQueries(Module& module) {
  for (const char* name :
       {"pthread_self", "thrd_current", "gettid", "pthread_getspecific", "tss_get",
        "omp_get_ancestor_thread_num", "__kmpc_threadprivate_cached"}) {
    Function* function = module.getFunction(name);
    if (function == nullptr) continue;
    for (User* user : function->users()) {
      auto* call = dyn_cast<CallBase>(user);
      if (call == nullptr || call->getCalledFunction() != function) continue;
      IRBuilder<> builder(call);
      CallRuntime(builder, "__racegate_identify_worker", {});
    }
  }
}

}  // namespace

void InsertWindowHooks(Module& module) {
  HookWorkerQueries(module);
  HookPthreadpool(module);
  bool has_kernels = false;
  for (Function& function : module) {
    const StringRef name = function.getName();
    has_kernels |= name.contains("11arm_compute");
    if (function.isDeclaration()) continue;
    if (CountsReferences(function)) {
      Type* flag = Type::getInt32Ty(module.getContext());
      BracketBody(function, "__racegate_shared_work", {ConstantInt::get(flag, 1)},
                  "__racegate_shared_work", ConstantInt::get(flag, 0));
    } else if (name.contains("10ThreadInfo")) {
      HookKernel(function);
    } else if (name.contains("10ICPPKernel")) {
      HookScheduler(function);
    }
  }
  if (has_kernels) RegisterKernelClasses(module);
}

}  // namespace racegate::instrument
