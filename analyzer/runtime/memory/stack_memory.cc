
#include "analyzer/runtime/memory/stack_memory.h"

#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/stacks/frames.h"

namespace racegate::runtime {

namespace {

// Set in a frame's stack pointer, which its next activation overwrites.
constexpr uintptr_t kSeenBefore = 1;

}  // namespace

uintptr_t EndOfFrame(const OsThread& os_thread, const abi::Frame& frame) {
  const uintptr_t caller = frame.caller->stack_pointer & ~kSeenBefore;
  return os_thread.OnStack(caller) ? caller : os_thread.stack_end;
}

uintptr_t EndOfNewFrames(const OsThread& os_thread) {
  if (os_thread.stack_context == nullptr) return 0;
  DropDeadFrames(os_thread);
  uintptr_t end = 0;
  for (abi::Frame* frame = os_thread.stack_context->top;
       !IsRoot(*frame) && (frame->stack_pointer & kSeenBefore) == 0; frame = frame->caller) {
    if (!os_thread.OnStack(frame->stack_pointer)) return 0;
    frame->stack_pointer |= kSeenBefore;
    end = EndOfFrame(os_thread, *frame);
  }
  return end;
}

void SettleStack(Thread& thread) {
  if (const uintptr_t end = EndOfNewFrames(*thread.os_thread)) {
    ForgetDeclarations(thread.os_thread->stack_begin, end);
  }
}

}  // namespace racegate::runtime
