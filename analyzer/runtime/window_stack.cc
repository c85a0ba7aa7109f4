#include "analyzer/runtime/window_stack.h"

#include <algorithm>
#include <optional>

#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/stack_context.h"
#include "analyzer/runtime/window_check.h"

namespace racegate::runtime {

namespace {

// Set in a frame's stack pointer, which its next activation overwrites.
constexpr uintptr_t kSeenBefore = 1;

// Where the frame's caller begins.
uintptr_t EndOf(const OsThread& os_thread, const abi::Frame& frame) {
  const uintptr_t caller = frame.caller->stack_pointer & ~kSeenBefore;
  return os_thread.OnStack(caller) ? caller : os_thread.stack_end;
}

// Returns where the frames that were pushed since the last call end; zero if there are none.
uintptr_t EndOfNewFrames(const OsThread& os_thread) {
  if (os_thread.stack_context == nullptr) return 0;
  DropDeadFrames(os_thread);
  uintptr_t end = 0;
  for (abi::Frame* frame = os_thread.stack_context->top;
       frame != &os_thread.stack_context->root && (frame->stack_pointer & kSeenBefore) == 0;
       frame = frame->caller) {
    if (!os_thread.OnStack(frame->stack_pointer)) return 0;
    frame->stack_pointer |= kSeenBefore;
    end = EndOf(os_thread, *frame);
  }
  return end;
}

// Where the frames end that lie under the latest call from code that is not instrumented, if that
// call is below `limit`. Otherwise zero.
uintptr_t EndOfCallback(const OsThread& os_thread, uintptr_t limit) {
  if (os_thread.stack_context == nullptr) return 0;
  for (const abi::Frame* frame = os_thread.stack_context->top;
       frame != &os_thread.stack_context->root && frame->stack_pointer < limit;
       frame = frame->caller) {
    if (!IsInstrumented(Caller{frame->return_address})) {
      return std::min(EndOf(os_thread, *frame), limit);
    }
  }
  return 0;
}

}  // namespace

WindowStack EnterWindowStack(Thread& thread, uintptr_t stack_pointer, const LaunchPoint* launch,
                             bool marked, bool follows_window) {
  const OsThread& os_thread = *thread.os_thread;
  WindowStack stack{engine::SlotOf(thread.Id()), os_thread.stack_begin, stack_pointer, 0};
  uintptr_t end = os_thread.stack_end;
  if (!os_thread.OnStack(stack_pointer)) {
    // A fiber's stack.
    const std::optional<BlockInfo> block = FindBlock(stack_pointer);
    if (!block) return {};
    stack.begin = block->address;
    end = block->address + block->size;
  }
  if (launch != nullptr && launch->stack_pointer - stack.begin < end - stack.begin) {
    end = launch->stack_pointer;
  }
  const uintptr_t new_end = std::min(EndOfNewFrames(os_thread), end);
  if (follows_window && new_end > stack_pointer) ForgetInWindows(thread, stack_pointer, new_end);
  stack.worker_end = marked ? EndOfCallback(os_thread, end) : end;
  return stack;
}

void SettleStack(Thread& thread) {
  if (const uintptr_t end = EndOfNewFrames(*thread.os_thread)) {
    ForgetDeclarations(thread.os_thread->stack_begin, end);
  }
}

}  // namespace racegate::runtime
