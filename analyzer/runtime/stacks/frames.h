// The runtime's side of the shadow call stack in abi.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_STACKS_FRAMES_H_
#define RACEGATE_ANALYZER_RUNTIME_STACKS_FRAMES_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// Set in abi::Frame::stack, above the stack's number.
inline constexpr uint64_t kStackIsKnown = uint64_t{1} << 32;

// The frame under all calls, which stands for none.
inline bool IsRoot(const abi::Frame& frame) { return frame.caller == nullptr; }

// Drops the frames that an exception or a longjmp has left, if uninstrumented code stopped it.
inline void DropDeadFrames(const OsThread& os_thread) {
  if (os_thread.stack_context == nullptr || !os_thread.OnStack(StackPointer())) return;
  abi::Frame*& top = os_thread.stack_context->top;
  while (top->stack_pointer < StackPointer() && os_thread.OnStack(top->stack_pointer))
    top = top->caller;
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STACKS_FRAMES_H_
