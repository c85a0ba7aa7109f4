// Emits a function's part in the shadow call stack: see abi::Frame.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOWERING_FRAMES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOWERING_FRAMES_H_

#include "analyzer/instrument/ir/abi_builder.h"

namespace racegate::instrument {

// Unoptimized code gives each value that outlives a block a stack slot of its own. There the
// runtime pushes and pops the frame, and the function keeps one word.
class ShadowFrame {
 public:
  // Pushes the frame.
  explicit ShadowFrame(llvm::Function& function);

  bool IsInline() const { return activation_ == nullptr; }

  // These emit code where the builder stands.
  void MakeTop(AbiBuilder& builder) const;
  void Pop(AbiBuilder& builder) const;
  llvm::Value* StackContext(AbiBuilder& builder) const;

 private:
  void PushInline(llvm::Function& function);
  void PushByCall(llvm::Function& function);
  llvm::Value* Frame(AbiBuilder& builder) const;

  llvm::AllocaInst* activation_ = nullptr;

  llvm::Value* stack_context_ = nullptr;
  llvm::Value* frame_ = nullptr;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOWERING_FRAMES_H_
