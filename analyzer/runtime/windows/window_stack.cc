#include "analyzer/runtime/windows/window_stack.h"

#include <algorithm>
#include <optional>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/memory/stack_memory.h"
#include "analyzer/runtime/stacks/frames.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// Where the frames end that lie under the latest call from code that is not instrumented, if that
// call is below `limit`. Otherwise zero.
uintptr_t EndOfCallback(const OsThread& os_thread, uintptr_t limit) {
  if (os_thread.stack_context == nullptr) return 0;
  for (const abi::Frame* frame = os_thread.stack_context->top;
       !IsRoot(*frame) && frame->stack_pointer < limit; frame = frame->caller) {
    if (!IsInstrumented(Caller{frame->return_address})) {
      return std::min(EndOfFrame(os_thread, *frame), limit);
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
  if (follows_window && new_end > stack_pointer) NoteReuse(thread, stack_pointer, new_end);
  stack.worker_end = marked ? EndOfCallback(os_thread, end) : end;
  return stack;
}

}  // namespace racegate::runtime
