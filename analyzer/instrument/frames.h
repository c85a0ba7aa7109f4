// Emits a function's part in the shadow call stack: see abi::Frame.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_FRAMES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_FRAMES_H_

#include "analyzer/instrument/abi_builder.h"

namespace racegate::instrument {

// Unoptimized code gives each value that outlives a block a stack slot of its own. There the
// runtime pushes and pops the frame, and the function keeps one word.
class ShadowFrame {
 public:
  // Pushes the frame. `is_recursive` says whether the function calls itself directly.
  ShadowFrame(llvm::Function& function, bool is_recursive);

  bool IsInline() const { return activation_ == nullptr; }

  // These emit code where the builder stands.
  void MakeTop(AbiBuilder& builder) const;
  void Pop(AbiBuilder& builder) const;
  llvm::Value* Strand(AbiBuilder& builder) const;

  // The stack's term in the position of a probe. Only for an inline frame.
  llvm::Value* StackPosition() const { return stack_position_; }

 private:
  void PushInline(llvm::Function& function, bool is_recursive);
  void PushByCall(llvm::Function& function);
  llvm::Value* Frame(AbiBuilder& builder) const;

  llvm::AllocaInst* activation_ = nullptr;

  llvm::Value* strand_ = nullptr;
  llvm::Value* frame_ = nullptr;
  llvm::Value* top_at_entry_ = nullptr;  // Kept only if the frame may be shared with the caller.
  llvm::Value* stack_position_ = nullptr;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_FRAMES_H_
