#include "analyzer/instrument/libraries/googletest.h"

#include "analyzer/instrument/ir/markers.h"
#include "llvm/IR/DebugInfoMetadata.h"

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

void AnnounceStart(Function& factory) {
  IRBuilder<> builder(&*factory.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  if (DISubprogram* source = factory.getSubprogram()) {
    builder.SetCurrentDebugLocation(
        DILocation::get(source->getContext(), source->getLine(), 0, source));
  }
  Module& module = *factory.getParent();
  Type* pointer = builder.getPtrTy();
  Value* unit_test = builder.CreateCall(module.getOrInsertFunction(kGetInstance, pointer));
  Value* test_info =
      builder.CreateCall(module.getOrInsertFunction(kCurrentTestInfo, pointer, pointer), unit_test);
  CallRuntime(builder, "__racegate_test",
              {Name(builder, test_info, 0), Name(builder, test_info, 1)});
}

}  // namespace

void AnnounceTests(Module& module) {
  for (Function& function : module) {
    if (IsTestFactory(function)) AnnounceStart(function);
  }
  Function* destructor = module.getFunction(kTestDestructor);
  if (destructor == nullptr) return;
  for (User* user : destructor->users()) {
    auto* call = dyn_cast<CallInst>(user);
    if (call == nullptr || call->getCalledOperand() != destructor) continue;
    IRBuilder<> builder(call->getNextNode());
    Value* none = ConstantPointerNull::get(builder.getPtrTy());
    CallRuntime(builder, "__racegate_test", {none, none});
  }
}

}  // namespace racegate::instrument
