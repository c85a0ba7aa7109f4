#include "analyzer/instrument/libraries/test_frameworks.h"

#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr StringLiteral kGetInstance = "_ZN7testing8UnitTest11GetInstanceEv";
constexpr StringLiteral kCurrentTestInfo = "_ZNK7testing8UnitTest17current_test_infoEv";
constexpr StringLiteral kTestDestructor = "_ZN7testing4TestD2Ev";

// The second prefix is that of RegisterTest's local factory.
bool IsTestFactory(const Function& function) {
  const StringRef name = function.getName();
  return !function.isDeclaration() && name.ends_with("10CreateTestEv") &&
         (name.starts_with("_ZN7testing8internal") || name.starts_with("_ZZN7testing"));
}

bool HasFunctionIn(const Module& module, StringRef mangled_namespace) {
  return any_of(module, [&](const Function& function) {
    return function.getName().contains(mangled_namespace);
  });
}

Value* LoadUnchecked(IRBuilder<>& builder, Type* type, Value* pointer) {
  LoadInst* load = builder.CreateLoad(type, pointer);
  load->setNoSanitizeMetadata();
  return load;
}

// The characters of the index-th of the std::strings with which a TestInfo starts. Its accessors
// are inline functions, which this module need not contain.
Value* Name(IRBuilder<>& builder, Value* test_info, uint64_t index) {
  const Module& module = *builder.GetInsertBlock()->getModule();
  const auto at = [&](uint64_t offset) {
    return AddBytes(builder, test_info, builder.getInt64(offset));
  };
  if (!HasFunctionIn(module, "NSt3__1")) {
    // libstdc++ starts a string with the pointer. Before C++11 that was all of it.
    const uint64_t size = HasFunctionIn(module, "NSt7__cxx11") ? 32 : 8;
    return LoadUnchecked(builder, builder.getPtrTy(), at(index * size));
  }
  // libc++ has three words. The lowest bit says that the last one points to the characters;
  // otherwise they follow the first byte.
  const uint64_t start = index * 24;
  Value* is_long = builder.CreateTrunc(LoadUnchecked(builder, builder.getInt8Ty(), at(start)),
                                       builder.getInt1Ty());
  Value* outside = LoadUnchecked(builder, builder.getPtrTy(), at(start + 16));
  return builder.CreateSelect(is_long, outside, at(start + 1));
}

void MoveToEntry(IRBuilder<>& builder, Function& function) {
  builder.SetInsertPoint(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  if (DISubprogram* source = function.getSubprogram()) {
    builder.SetCurrentDebugLocation(
        DILocation::get(source->getContext(), source->getLine(), 0, source));
  }
}

void AnnounceStart(Function& factory) {
  IRBuilder<> builder(factory.getContext());
  MoveToEntry(builder, factory);
  Module& module = *factory.getParent();
  Type* pointer = builder.getPtrTy();
  Value* unit_test = builder.CreateCall(module.getOrInsertFunction(kGetInstance, pointer));
  Value* test_info =
      builder.CreateCall(module.getOrInsertFunction(kCurrentTestInfo, pointer, pointer), unit_test);
  CallRuntime(builder, "__racegate_test",
              {Name(builder, test_info, 0), Name(builder, test_info, 1)});
}

void AnnounceEnd(Instruction& before) {
  IRBuilder<> builder(&before);
  Value* none = ConstantPointerNull::get(builder.getPtrTy());
  CallRuntime(builder, "__racegate_test", {none, none});
}

// A test begins in its factory's CreateTest, and ends after testing::Test's destructor.
void AnnounceGoogleTests(Module& module) {
  for (Function& function : module) {
    if (IsTestFactory(function)) AnnounceStart(function);
  }
  Function* destructor = module.getFunction(kTestDestructor);
  if (destructor == nullptr) return;
  for (User* user : destructor->users()) {
    auto* call = dyn_cast<CallInst>(user);
    if (call != nullptr && call->getCalledOperand() == destructor)
      AnnounceEnd(*call->getNextNode());
  }
}

// The TestCase whose function this calls; null for any other call.
Value* DoctestCaseOf(const CallBase& call) {
  const auto* load = dyn_cast<LoadInst>(call.getCalledOperand());
  auto* field = load != nullptr ? dyn_cast<GetElementPtrInst>(load->getOperand(0)) : nullptr;
  const auto* type =
      field != nullptr ? dyn_cast<StructType>(field->getSourceElementType()) : nullptr;
  const bool is_case =
      type != nullptr && type->hasName() && type->getName() == "struct.doctest::detail::TestCase";
  return is_case ? field->getPointerOperand() : nullptr;
}

// Context::run calls each test through its TestCase. That starts with a TestCaseData, whose third
// field is the name.
void AnnounceDoctestTests(Module& module) {
  constexpr unsigned kNameField = 2;
  Function* runner = module.getFunction("_ZN7doctest7Context3runEv");
  StructType* data = StructType::getTypeByName(module.getContext(), "struct.doctest::TestCaseData");
  if (runner == nullptr || data == nullptr || data->getNumElements() <= kNameField ||
      !data->getElementType(kNameField)->isPointerTy()) {
    return;
  }
  for (Instruction& instruction : instructions(*runner)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    Value* test_case = call != nullptr ? DoctestCaseOf(*call) : nullptr;
    if (test_case == nullptr) continue;
    IRBuilder<> builder(call);
    Value* name = builder.CreateStructGEP(data, test_case, kNameField);
    CallRuntime(builder, "__racegate_doctest_test",
                {LoadUnchecked(builder, builder.getPtrTy(), name)});
    if (!call->isTerminator()) return AnnounceEnd(*call->getNextNode());
    for (BasicBlock* next : successors(call)) AnnounceEnd(*next->getFirstInsertionPt());
    return;
  }
}

// Weak, so that a program links without it.
Function* WeakFunction(Module& module, StringRef name) {
  if (Function* function = module.getFunction(name)) return function;
  return Function::Create(FunctionType::get(Type::getVoidTy(module.getContext()), false),
                          Function::ExternalWeakLinkage, name, module);
}

// Does what getResultCapture does in the versions of Catch2 3 in which it is inline. Their context
// is a variable, or a pointer if there is a function to delete it.
Function* MakeResultCaptureGetter(Module& module) {
  constexpr StringLiteral kContext = "_ZN5Catch7Context14currentContextE";
  IRBuilder<> builder(module.getContext());
  PointerType* pointer = builder.getPtrTy();
  Value* context = module.getOrInsertGlobal(kContext, pointer, [&] {
    return new GlobalVariable(module, pointer, /*isConstant=*/false,
                              GlobalValue::ExternalWeakLinkage, nullptr, kContext);
  });
  Function* getter = Function::Create(FunctionType::get(pointer, false), Function::PrivateLinkage,
                                      "racegate.catch2_run", module);
  getter->addFnAttr(Attribute::DisableSanitizerInstrumentation);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", getter));
  context = builder.CreateSelect(
      builder.CreateIsNull(WeakFunction(module, "_ZN5Catch14cleanUpContextEv")), context,
      LoadUnchecked(builder, pointer, context));
  builder.CreateRet(
      LoadUnchecked(builder, pointer, builder.CreateConstGEP1_32(pointer, context, 1)));
  return getter;
}

// Catch2's own functions for the name of the running test, as __racegate_catch2_test takes them.
SmallVector<Value*> Catch2NameFunctions(IRBuilder<>& builder, Function* own_getter,
                                        bool has_libcxx) {
  Module& module = *own_getter->getParent();
  Value* getter = WeakFunction(module, "_ZN5Catch16getResultCaptureEv");
  // The strings of libstdc++ before C++11 are laid out otherwise, but have libc++'s spelling.
  Value* libcxx_name = ConstantPointerNull::get(builder.getPtrTy());
  if (has_libcxx)
    libcxx_name = WeakFunction(module, "_ZNK5Catch10RunContext18getCurrentTestNameEv");
  return {
      builder.CreateSelect(builder.CreateIsNull(getter), own_getter, getter),
      WeakFunction(module, "_ZNK5Catch10RunContext18getCurrentTestNameB5cxx11Ev"), libcxx_name,
      module.getOrInsertFunction("_ZdlPv", builder.getVoidTy(), builder.getPtrTy()).getCallee()};
}

// A test is a function that is given to makeTestInvoker, or the `invoke` that builds a fixture.
void AnnounceCatch2Tests(Module& module) {
  SmallSetVector<Function*, 16> tests;
  if (Function* make_invoker = module.getFunction("_ZN5Catch15makeTestInvokerEPFvvE")) {
    for (User* user : make_invoker->users()) {
      auto* call = dyn_cast<CallBase>(user);
      if (call == nullptr || call->arg_empty()) continue;
      if (auto* test = dyn_cast<Function>(call->getArgOperand(call->arg_size() - 1)))
        tests.insert(test);
    }
  }
  for (Function& function : module) {
    const StringRef name = function.getName();
    if (name.ends_with("6invokeEv") && (name.starts_with("_ZNK5Catch19TestInvokerAsMethodI") ||
                                        name.starts_with("_ZNK5Catch18TestInvokerFixtureI"))) {
      tests.insert(&function);
    }
  }
  tests.remove_if([](const Function* test) { return test->isDeclaration(); });
  if (tests.empty()) return;
  Function* own_getter = MakeResultCaptureGetter(module);
  const bool has_libcxx = HasFunctionIn(module, "NSt3__1");
  for (Function* test : tests) {
    IRBuilder<> builder(module.getContext());
    MoveToEntry(builder, *test);
    CallRuntime(builder, "__racegate_catch2_test",
                Catch2NameFunctions(builder, own_getter, has_libcxx));
    for (BasicBlock& block : *test) {
      if (isa<ReturnInst, ResumeInst>(block.getTerminator())) AnnounceEnd(*block.getTerminator());
    }
  }
}

}  // namespace

void AnnounceTests(Module& module) {
  AnnounceGoogleTests(module);
  AnnounceDoctestTests(module);
  AnnounceCatch2Tests(module);
}

}  // namespace racegate::instrument
