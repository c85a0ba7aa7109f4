// The shadow frame that a function in assembly did not push, for as long as the runtime is called.

#ifndef RACEGATE_ANALYZER_RUNTIME_ASSEMBLY_CALLER_FRAME_H_
#define RACEGATE_ANALYZER_RUNTIME_ASSEMBLY_CALLER_FRAME_H_

#include <cstdint>

#include "analyzer/abi/abi.h"

namespace racegate::assembly {

class CallerFrame {
 public:
  // Does nothing if the return address is 0. `saved_state` lies on the function's stack.
  CallerFrame(uintptr_t return_address, const void* saved_state) {
    if (return_address == 0) return;
    frame_ = __racegate_stack_context->top->callee;
    if (frame_ == nullptr) frame_ = __racegate_grow_stack();
    frame_->return_address = return_address;
    frame_->stack_pointer = reinterpret_cast<uintptr_t>(saved_state);
    frame_->stack = 0;
    frame_->stack_context->top = frame_;
  }

  ~CallerFrame() {
    if (frame_ != nullptr) frame_->stack_context->top = frame_->caller;
  }

 private:
  abi::Frame* frame_ = nullptr;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_RUNTIME_ASSEMBLY_CALLER_FRAME_H_
