#include "analyzer/instrument/stages.h"

#include <vector>

#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/instrument/accesses/accesses.h"
#include "analyzer/instrument/accesses/atomics.h"
#include "analyzer/instrument/accesses/counters.h"
#include "analyzer/instrument/accesses/liburcu.h"
#include "analyzer/instrument/accesses/over_reads.h"
#include "analyzer/instrument/accesses/volatile_atomics.h"
#include "analyzer/instrument/accesses/weak_barriers.h"
#include "analyzer/instrument/assembly/inline_assembly.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/rounding.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "analyzer/instrument/libraries/cxx_library.h"
#include "analyzer/instrument/libraries/library_fit.h"
#include "analyzer/instrument/libraries/library_hooks.h"
#include "analyzer/instrument/libraries/linker_wraps.h"
#include "analyzer/instrument/libraries/openmp_loops.h"
#include "analyzer/instrument/libraries/sanitizer_callbacks.h"
#include "analyzer/instrument/libraries/test_frameworks.h"
#include "analyzer/instrument/libraries/window_hooks.h"
#include "analyzer/instrument/lowering/call_checks.h"
#include "analyzer/instrument/lowering/lowering.h"
#include "analyzer/instrument/lowering/tail_calls.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// A function that gets no instrumentation at all, such as one that runs before the runtime can.
constexpr StringLiteral kEarlyAttribute = "racegate-early";

constexpr StringLiteral kStagesMetadata = "racegate.stages";

// Moves the module on from the stage that `done` stages lead to, if that is where it is.
bool Advance(Module& module, unsigned done) {
  NamedMDNode* stages = module.getOrInsertNamedMetadata(kStagesMetadata);
  if (stages->getNumOperands() != done) return false;
  stages->addOperand(MDNode::get(module.getContext(), {}));
  return true;
}

bool IsInstrumented(const Function& function) {
  return !function.isDeclaration() && !function.hasFnAttribute(Attribute::Naked) &&
         !function.hasFnAttribute(kEarlyAttribute);
}

bool IsExempt(const Function& function) {
  return function.hasFnAttribute("no_sanitize_thread") ||
         function.hasFnAttribute(Attribute::DisableSanitizerInstrumentation);
}

// Elsewhere only synchronization and the stack are followed.
bool ChecksAccesses(const Function& function) {
  return IsInstrumented(function) && !IsExempt(function);
}

// Functions that the standard lets any thread call, and whose code in libstdc++'s headers races on
// its own private fields: readers of an atomic<shared_ptr> unlock it with a relaxed operation, and
// ctype<char>::narrow fills a cache.
bool RacesByDesign(const Function& function) {
  const StringRef name = function.getName();
  return name == "_ZNKSt5ctypeIcE6narrowEcc" || name.starts_with("_ZNKSt10_Sp_atomicI") ||
         (name.starts_with("_ZNSt10_Sp_atomicI") && name.contains("23compare_exchange_strong"));
}

// The dynamic loader calls ifunc resolvers before it has set up thread-local storage. They and
// their callees get uninstrumented copies.
void SeparateResolvers(Module& module) {
  DenseMap<Function*, Function*> copies;
  std::vector<Function*> pending;
  const auto early_copy = [&](Function* function) {
    Function*& copy = copies[function];
    if (copy == nullptr) {
      ValueToValueMapTy values;
      copy = CloneFunction(function, values);
      copy->setLinkage(GlobalValue::InternalLinkage);
      copy->addFnAttr(kEarlyAttribute);
      pending.push_back(copy);
    }
    return copy;
  };
  for (GlobalIFunc& indirect : module.ifuncs()) {
    indirect.setResolver(early_copy(indirect.getResolverFunction()));
  }
  while (!pending.empty()) {
    Function* caller = pending.back();
    pending.pop_back();
    for (Instruction& instruction : instructions(*caller)) {
      auto* call = dyn_cast<CallBase>(&instruction);
      Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (callee != nullptr && !callee->isDeclaration()) call->setCalledOperand(early_copy(callee));
    }
  }
}

// What LLVM has inferred about a function stops being true once it calls the runtime.
AttributeMask InferredAttributes() {
  AttributeMask mask;
  for (const Attribute::AttrKind kind :
       {Attribute::Memory, Attribute::NoSync, Attribute::NoFree, Attribute::Speculatable}) {
    mask.addAttribute(kind);
  }
  return mask;
}

void ForgetInferences(Function& function) {
  const AttributeMask mask = InferredAttributes();
  function.removeFnAttrs(mask);
  for (User* user : function.users()) {
    if (auto* call = dyn_cast<CallBase>(user)) call->removeFnAttrs(mask);
  }
}

void CallWrapper(Function& function, const std::string& wrapper_name) {
  Module& module = *function.getParent();
  auto* wrapper = cast<Function>(
      module.getOrInsertFunction(wrapper_name, function.getFunctionType(), function.getAttributes())
          .getCallee());
  function.replaceUsesWithIf(wrapper, [](const Use& use) {
    const auto* instruction = dyn_cast<Instruction>(use.getUser());
    return instruction != nullptr ? ChecksAccesses(*instruction->getFunction())
                                  : !isa<GlobalAlias>(use.getUser());
  });
  ForgetInferences(*wrapper);
  // The linker must still look for the program's own definition in its archives.
  if (!wrapper->use_empty() && function.hasExternalLinkage()) {
    module.appendModuleInlineAsm((".globl " + function.getName()).str());
  }
}

// Whether the function stands in for libc's, which it looks up by name in order to call it.
bool Interposes(const Function& function) {
  const Module& module = *function.getParent();
  if (function.hasHiddenVisibility() || module.getFunction("dlsym") == nullptr) return false;
  return any_of(module.globals(), [&](const GlobalVariable& variable) {
    const auto* text = variable.hasInitializer()
                           ? dyn_cast<ConstantDataArray>(variable.getInitializer())
                           : nullptr;
    return text != nullptr && text->isCString() && text->getAsCString() == function.getName();
  });
}

// The linker may prefer another definition to a weak one, so this jumps to whichever it chose.
void ForwardByName(Function& function, const std::string& name) {
  Function* forwarder = Function::Create(function.getFunctionType(), GlobalValue::WeakAnyLinkage,
                                         name, function.getParent());
  forwarder->setVisibility(GlobalValue::HiddenVisibility);
  forwarder->setCallingConv(function.getCallingConv());
  forwarder->setAttributes(function.getAttributes());
  forwarder->removeFnAttr(Attribute::Naked);
  forwarder->addFnAttr(kEarlyAttribute);
  IRBuilder<> builder(BasicBlock::Create(function.getContext(), "", forwarder));
  CallInst* call =
      builder.CreateCall(&function, SmallVector<Value*>(make_pointer_range(forwarder->args())));
  call->setCallingConv(function.getCallingConv());
  call->setAttributes(function.getAttributes().removeFnAttributes(function.getContext()));
  call->setTailCallKind(CallInst::TCK_MustTail);
  builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
}

// A program's own function of such a name may do anything. It is checked like the rest of the
// program, and takes the wrapper's place for the other files that are linked with it.
void WrapLibraryCalls(Module& module) {
  for (const std::string_view name : abi::kWrappedCalls) {
    Function* function = module.getFunction(name);
    if (function == nullptr) continue;
    const std::string wrapper_name = (Twine(abi::kWrapperPrefix) + name).str();
    if (function->isDeclarationForLinker()) {
      CallWrapper(*function, wrapper_name);
    } else if (function->hasLocalLinkage() || function->hasComdat() || Interposes(*function)) {
      continue;
    } else if (function->isWeakForLinker()) {
      ForwardByName(*function, wrapper_name);
    } else {
      GlobalAlias::create(wrapper_name, function)->setVisibility(GlobalValue::HiddenVisibility);
    }
  }
}

void InstrumentAssembly(Function& function, assembly::InlineAssembly& assembly,
                        FunctionAnalysisManager& analyses) {
  std::vector<CallBase*> calls;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    if (call != nullptr && call->isInlineAsm()) calls.push_back(call);
  }
  for (CallBase* call : calls) {
    const assembly::Effect effect = assembly.Instrument(*call, !IsExempt(function));
    if (effect == assembly::Effect::kSynchronizes) continue;
    call->addFnAttr(Attribute::get(call->getContext(), effect == assembly::Effect::kNone
                                                           ? kInertAssemblyAttribute
                                                           : kQuietAssemblyAttribute));
  }
  if (!calls.empty()) analyses.invalidate(function, PreservedAnalyses::none());
}

// Where a local with no lifetime markers is first needed. At -O0 those are the compiler's
// temporaries and the variables of inlined functions.
Instruction* FirstUse(AllocaInst& local, const DominatorTree& dominators) {
  Instruction* first = nullptr;
  for (User* user : local.users()) {
    auto* use = cast<Instruction>(user);
    if (isa<PHINode>(use) || !local.isStaticAlloca()) return local.getNextNode();
    first = first != nullptr ? dominators.findNearestCommonDominator(first, use) : use;
  }
  return first != nullptr ? first : local.getNextNode();
}

// Tells a window's own locals from its launcher's, which may lie in the same machine frame.
void AnnounceFreshLocals(Function& function) {
  const DominatorTree dominators(function);
  SmallVector<AllocaInst*> locals;
  for (Instruction& instruction : instructions(function)) {
    if (auto* local = dyn_cast<AllocaInst>(&instruction)) locals.push_back(local);
  }
  for (AllocaInst* local : locals) {
    SmallVector<Instruction*> births;
    for (User* user : local->users()) {
      auto* call = dyn_cast<IntrinsicInst>(user);
      if (call != nullptr && call->getIntrinsicID() == Intrinsic::lifetime_start) {
        births.push_back(call->getNextNode());
      }
    }
    if (births.empty()) births.push_back(FirstUse(*local, dominators));
    for (Instruction* birth : births) {
      IRBuilder<> builder(birth);
      builder.SetCurrentDebugLocation(SourceLocation(*birth));
      Type* word = builder.getInt64Ty();
      const TypeSize element =
          function.getParent()->getDataLayout().getTypeAllocSize(local->getAllocatedType());
      Value* count = builder.CreateZExtOrTrunc(local->getArraySize(), word);
      Value* size = builder.CreateMul(count, builder.CreateTypeSize(word, element));
      CallRuntime(builder, "__racegate_fresh_local", {builder.CreatePtrToInt(local, word), size});
    }
  }
}

// The runtime redirects a program's own allocator at its entry, so each call must reach that with
// all its arguments. LLVM infers nothing from the body of a function that is `nobuiltin`.
void KeepAllocatorOutOfLine(Function& function) {
  if (function.isDeclaration() || function.hasLocalLinkage() ||
      !IsAllocatorName(function.getName()))
    return;
  function.removeFnAttr(Attribute::AlwaysInline);
  function.addFnAttr(Attribute::NoInline);
  function.addFnAttr(Attribute::NoBuiltin);
  // Room for the jump, which also tells the runtime that the function is instrumented.
  function.addFnAttr("patchable-function-entry", "5");
}

void AddConstructor(Module& module) {
  Function* constructor = createSanitizerCtor(module, "racegate.module_init");
  IRBuilder<> builder(constructor->getEntryBlock().getTerminator());
  CallRuntime(builder, "__racegate_module_init", {builder.getInt32(abi::kVersion)});
  appendToGlobalCtors(module, constructor, /*Priority=*/0);
}

}  // namespace

void PrepareModule(Module& module) {
  if (!Advance(module, 0)) return;
  if (IsSourceOfModelledLibrary(module)) {
    SealLibrary(module);
    for (Function& function : module) function.addFnAttr(kEarlyAttribute);
    return;
  }
  SeparateResolvers(module);
  AnnounceTests(module);
  InsertLibraryHooks(module);
  HookStaticLoops(module);
  InsertWindowHooks(module);
  NoteOverReaders(module);
  PrepareLiburcu(module);
  // LLVM does not speculate loads in these functions, nor mix them with others by inlining.
  for (Function& function : module) {
    KeepAllocatorOutOfLine(function);
    MakeVolatilesAtomic(function);
    if (RacesByDesign(function)) function.addFnAttr("no_sanitize_thread");
    if (ChecksAccesses(function)) function.addFnAttr(Attribute::SanitizeThread);
  }
  PrepareCxxLibrary(module);
}

void MarkModule(Module& module, FunctionAnalysisManager& analyses, bool optimize) {
  if (!Advance(module, 1)) return;
  AnnounceCxxLibraryCalls(module, analyses);
  AnnounceWeakBarriers(module, IsInstrumented);
  assembly::InlineAssembly assembly(module);
  assembly.InstrumentFileScope();
  std::vector<Function*> functions;
  for (Function& function : module) {
    if (!function.hasFnAttribute(kEarlyAttribute)) InstrumentAssembly(function, assembly, analyses);
    if (!IsInstrumented(function)) continue;
    functions.push_back(&function);
    AnnounceCounters(function);
  }
  Effects effects;
  for (Function* function : functions) {
    effects.Learn(*function, analyses.getResult<TargetLibraryAnalysis>(*function));
  }
  for (Function* function : functions) {
    if (ChecksAccesses(*function)) {
      if (OpensWindows(*function)) AnnounceFreshLocals(*function);
      MarkAccesses(*function, analyses, effects, optimize && !function->hasOptNone());
    }
    InstrumentAtomics(*function);
    // The loads that are invented from here on are not announced.
    function->removeFnAttr(Attribute::SanitizeThread);
    analyses.invalidate(*function, PreservedAnalyses::none());
  }
  for (Function* function : functions) ForgetInferences(*function);
  WrapLibraryCalls(module);
  FollowLinkerWraps(module);
  ExportSanitizerCallbacks(module);
  for (Function* function : functions) {
    analyses.invalidate(*function, PreservedAnalyses::none());
    SpeculateLoads(*function, analyses);
  }
}

bool IsFinished(const Module& module) {
  const NamedMDNode* stages = module.getNamedMetadata(kStagesMetadata);
  return stages == nullptr || stages->getNumOperands() > 2;
}

void LowerModule(Module& module) {
  if (!Advance(module, 2)) return;
  KeepCyclicTailCalls(module);
  std::vector<GlobalValue*> named_callees;
  for (Function& function : module) {
    MarkAsSeen(function);
    if (!IsInstrumented(function)) continue;
    CheckCalls(function, named_callees);
    if (IsExempt(function) && !RacesByDesign(function)) AnnounceUnsanitized(function);
    Lower(function, ChecksAccesses(function));
  }
  if (!named_callees.empty()) appendToCompilerUsed(module, named_callees);
  if (Function* marker = module.getFunction(kMarkerName)) marker->eraseFromParent();
  ListLibraryCalls(module);
  AddConstructor(module);
  // Clang reveals no_sanitize("thread") only under -fexperimental-sanitize-metadata, which the
  // driver passes for that reason alone. This keeps the option from adding anything.
  for (Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttr(Attribute::DisableSanitizerInstrumentation);
  }
}

}  // namespace racegate::instrument
