#include "analyzer/instrument/libraries/test_frameworks.h"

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
    return builder.CreatePtrAdd(test_info, builder.getInt64(offset));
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

// Catch2's own functions for the name of the running test, as __racegate_catch2_test takes them.
// They are weak, so that a program links without them.
SmallVector<Value*> Catch2NameFunctions(Module& module) {
  LLVMContext& context = module.getContext();
  SmallVector<Value*> functions;
  for (const char* name :
       {"_ZN5Catch16getResultCaptureEv", "_ZNK5Catch10RunContext18getCurrentTestNameB5cxx11Ev",
        "_ZNK5Catch10RunContext18getCurrentTestNameEv"}) {
    Function* function = module.getFunction(name);
    if (function == nullptr) {
      function = Function::Create(FunctionType::get(Type::getVoidTy(context), false),
                                  Function::ExternalWeakLinkage, name, module);
    }
    functions.push_back(function);
  }
  // The strings of libstdc++ before C++11 are laid out otherwise, but have libc++'s spelling.
  PointerType* pointer = PointerType::getUnqual(context);
  if (!HasFunctionIn(module, "NSt3__1")) functions.back() = ConstantPointerNull::get(pointer);
  functions.push_back(
      module.getOrInsertFunction("_ZdlPv", Type::getVoidTy(context), pointer).getCallee());
  return functions;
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
  const SmallVector<Value*> name_functions = Catch2NameFunctions(module);
  for (Function* test : tests) {
    IRBuilder<> builder(module.getContext());
    MoveToEntry(builder, *test);
    CallRuntime(builder, "__racegate_catch2_test", name_functions);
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
