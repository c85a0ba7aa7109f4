// An IRBuilder for the inline code of analyzer/abi/abi.h.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_ABI_BUILDER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_ABI_BUILDER_H_

#include <cstddef>

#include "analyzer/instrument/ir/llvm_versions.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"

namespace racegate::instrument {

// Accesses to the runtime's data are volatile, so that link-time optimization leaves them in place
// whatever it believes about the functions that are called in between.
class AbiBuilder : public llvm::IRBuilder<> {
 public:
  using IRBuilder::IRBuilder;

  llvm::Value* Field(llvm::Value* object, size_t offset) {
    return offset == 0 ? object : AddBytes(*this, object, getInt64(offset));
  }
  llvm::Value* Load(llvm::Type* type, llvm::Value* object, size_t offset) {
    return CreateLoad(type, Field(object, offset), /*isVolatile=*/true);
  }
  llvm::Value* LoadWord(llvm::Value* object, size_t offset) {
    return Load(getInt64Ty(), object, offset);
  }
  llvm::Value* LoadPointer(llvm::Value* object, size_t offset) {
    return Load(getPtrTy(), object, offset);
  }
  void Store(llvm::Value* value, llvm::Value* object, size_t offset) {
    CreateStore(value, Field(object, offset), /*isVolatile=*/true);
  }

  llvm::Value* Address(llvm::Value* pointer) { return CreatePtrToInt(pointer, getInt64Ty()); }

  llvm::Value* StackPointer() {
    return CreateIntrinsic(getPtrTy(), llvm::Intrinsic::stacksave, {});
  }

  // The weights of a branch whose condition seldom holds.
  llvm::MDNode* Rarely() {
    return llvm::MDBuilder(getContext()).createBranchWeights(1, (1 << 20) - 1);
  }
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_ABI_BUILDER_H_
