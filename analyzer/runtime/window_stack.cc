#include "analyzer/runtime/window_stack.h"

#include <algorithm>
#include <optional>

#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/strand.h"
#include "analyzer/runtime/window_check.h"

namespace racegate::runtime {

namespace {

// Set in a frame's stack pointer, which its next activation overwrites.
constexpr uintptr_t kSeenBefore = 1;

// Where the frame's caller begins.
uintptr_t EndOf(const Carrier& carrier, const abi::Frame& frame) {
  const uintptr_t caller = frame.caller->stack_pointer & ~kSeenBefore;
  return carrier.OnStack(caller) ? caller : carrier.stack_end;
}

// Returns where the frames that were pushed since the last call end; zero if there are none.
uintptr_t EndOfNewFrames(const Carrier& carrier) {
  if (carrier.strand == nullptr) return 0;
  DropDeadFrames(carrier);
  uintptr_t end = 0;
  for (abi::Frame* frame = carrier.strand->top;
       frame != &carrier.strand->root && (frame->stack_pointer & kSeenBefore) == 0;
       frame = frame->caller) {
    if (!carrier.OnStack(frame->stack_pointer)) return 0;
    frame->stack_pointer |= kSeenBefore;
    end = EndOf(carrier, *frame);
  }
  return end;
}

// Where the frames end that lie under the latest call from code that is not instrumented, if that
// call is below `limit`. Otherwise zero.
uintptr_t EndOfCallback(const Carrier& carrier, uintptr_t limit) {
  if (carrier.strand == nullptr) return 0;
  for (const abi::Frame* frame = carrier.strand->top;
       frame != &carrier.strand->root && frame->stack_pointer < limit; frame = frame->caller) {
    if (!IsInstrumented(Caller{frame->return_address})) {
      return std::min(EndOf(carrier, *frame), limit);
    }
  }
  return 0;
}

}  // namespace

WindowStack EnterWindowStack(Thread& thread, uintptr_t stack_pointer, const LaunchPoint* launch,
                             bool marked, bool follows_window) {
  const Carrier& carrier = *thread.carrier;
  WindowStack stack{engine::SlotOf(thread.Id()), carrier.stack_begin, stack_pointer, 0};
  uintptr_t end = carrier.stack_end;
  if (!carrier.OnStack(stack_pointer)) {
    // A fiber's stack.
    const std::optional<BlockInfo> block = FindBlock(stack_pointer);
    if (!block) return {};
    stack.begin = block->address;
    end = block->address + block->size;
  }
  if (launch != nullptr && launch->stack_pointer - stack.begin < end - stack.begin) {
    end = launch->stack_pointer;
  }
  const uintptr_t new_end = std::min(EndOfNewFrames(carrier), end);
  if (follows_window && new_end > stack_pointer) ForgetInWindows(thread, stack_pointer, new_end);
  stack.worker_end = marked ? EndOfCallback(carrier, end) : end;
  return stack;
}

void SettleStack(Thread& thread) {
  if (const uintptr_t end = EndOfNewFrames(*thread.carrier)) {
    ForgetDeclarations(thread.carrier->stack_begin, end);
  }
}

}  // namespace racegate::runtime
