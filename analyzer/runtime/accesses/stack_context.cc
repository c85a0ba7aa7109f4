#include "analyzer/runtime/accesses/stack_context.h"

#include <cstddef>
#include <utility>

#include "analyzer/abi/layout.h"
#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/accesses/accesses.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/stacks/frames.h"

namespace racegate::runtime {

namespace {

static_assert(offsetof(abi::StackContext, top) == RACEGATE_STACK_CONTEXT_TOP);
static_assert(offsetof(abi::StackContext, filter) == RACEGATE_STACK_CONTEXT_FILTER);
static_assert(offsetof(abi::StackContext, freeing) == RACEGATE_STACK_CONTEXT_FREEING);
static_assert(offsetof(abi::Frame, callee) == RACEGATE_FRAME_CALLEE);
static_assert(offsetof(abi::Frame, stack_pointer) == RACEGATE_FRAME_STACK_POINTER);
static_assert(offsetof(abi::Frame, caller) == RACEGATE_FRAME_CALLER);
static_assert(offsetof(abi::Frame, stack_context) == RACEGATE_FRAME_STACK_CONTEXT);
static_assert(offsetof(abi::Frame, stack) == RACEGATE_FRAME_STACK);
static_assert(offsetof(abi::Frame, return_address) == RACEGATE_FRAME_RETURN_ADDRESS);
static_assert(abi::kFilterBlockBits == RACEGATE_FILTER_BLOCK_BITS);
static_assert(abi::kWriteBitmap == RACEGATE_WRITE_BITMAP);
static_assert(abi::kMaxInlineSize == RACEGATE_MAX_INLINE_SIZE);
static_assert(abi::kMaxProbeSize == RACEGATE_MAX_PROBE_SIZE);
static_assert(abi::ProbeShape(abi::Access::kWrite, 4) == 9);
static_assert(sizeof(abi::StackContext) + sizeof(MissQueue) == RACEGATE_STACK_CONTEXT_STREAMS);
static_assert(sizeof(Stream) == 1 << RACEGATE_STREAM_SIZE_BITS);
static_assert(offsetof(Stream, next) == RACEGATE_STREAM_NEXT);
static_assert(StreamTable::kIndexBits == RACEGATE_STREAM_INDEX_BITS);
static_assert(StreamTable::kStackShift == RACEGATE_STREAM_STACK_SHIFT);
static_assert(base::kHashMultiplier == RACEGATE_HASH_MULTIPLIER);

// Stands in for a stack context until there is one. Instrumented code reads only its top frame's
// callee, finds none, and asks for more.
constinit abi::Frame no_frame{};
constinit abi::Frame* no_stack_context = &no_frame;

constinit base::SpinLock spares_lock;
constinit StackContext* spares = nullptr;

StackContext& NewStackContext() {
  auto& stack_context = *static_cast<StackContext*>(base::MapPages(sizeof(StackContext)));
  stack_context.root.stack_context = &stack_context;
  stack_context.root.stack = kStackIsKnown;
  stack_context.top = &stack_context.root;
  stack_context.miss = OnMiss;
  return stack_context;
}

abi::Frame* AddCallee(abi::Frame& top, void* storage) {
  top.callee = new (storage) abi::Frame{nullptr, &top, top.stack_context, 0, 0, 0};
  return top.callee;
}

// For code that runs where the runtime cannot be entered, such as an instrumented allocator. Its
// accesses are not checked, so this stack context never has any pending.
abi::Frame* GrowOutsideRuntime() {
  static constinit thread_local StackContext* unchecked = nullptr;
  static constinit thread_local abi::Frame* spare_frames = nullptr;
  static constinit thread_local size_t spare_frame_count = 0;
  constexpr size_t kFramesPerMapping = 1024;
  if (this_os_thread.stack_context == nullptr && unchecked == nullptr)
    unchecked = &NewStackContext();
  abi::Frame& top =
      *(this_os_thread.stack_context != nullptr ? FindStackContext(this_os_thread) : unchecked)
           ->top;
  if (top.callee != nullptr) return top.callee;
  if (spare_frame_count == 0) {
    spare_frames = static_cast<abi::Frame*>(base::MapPages(kFramesPerMapping * sizeof(abi::Frame)));
    spare_frame_count = kFramesPerMapping;
  }
  return AddCallee(top, &spare_frames[--spare_frame_count]);
}

}  // namespace

StackContext& MakeStackContextFor(OsThread& os_thread) {
  StackContext* stack_context = nullptr;
  {
    const std::lock_guard hold(spares_lock);
    if (spares != nullptr) stack_context = std::exchange(spares, spares->next_spare);
  }
  SwapStackContext(stack_context != nullptr ? stack_context : &NewStackContext());
  return *FindStackContext(os_thread);
}

abi::Frame* GrowStack(Caller caller) {
  const Scope thread;
  if (!thread) return GrowOutsideRuntime();
  MarkChecked(CoverageOf(caller));
  abi::Frame& top = *StackContextOf(*thread->os_thread).top;
  if (top.callee != nullptr) return top.callee;
  return AddCallee(top, base::Allocate(sizeof(abi::Frame)));
}

StackContext* SwapStackContext(abi::StackContext* stack_context) {
  __racegate_stack_context = stack_context != nullptr
                                 ? stack_context
                                 : reinterpret_cast<abi::StackContext*>(&no_stack_context);
  // It may have open streams, which take accesses with no call into a Scope.
  if (stack_context != nullptr) this_os_thread.thread->has_pending = true;
  return static_cast<StackContext*>(std::exchange(this_os_thread.stack_context, stack_context));
}

void ReturnStackContext(abi::StackContext& returned) {
  auto& stack_context = static_cast<StackContext&>(returned);
  stack_context.top = &stack_context.root;
  ForgetAnnounced(stack_context);
  stack_context.announced.Shrink();
  const std::lock_guard hold(spares_lock);
  stack_context.next_spare = std::exchange(spares, &stack_context);
}

void ReturnStackContextsOf(OsThread& os_thread) {
  const HandlerStackContexts handlers = std::exchange(*os_thread.workspace->handlers, {});
  StackContext* current = SwapStackContext(nullptr);
  // A thread that ends inside a handler leaves these in no state to be reused.
  if (handlers.depth > 0) return;
  if (current != nullptr) ReturnStackContext(*current);
  for (StackContext* stack_context : handlers.by_depth) {
    if (stack_context != nullptr) ReturnStackContext(*stack_context);
  }
}

}  // namespace racegate::runtime

__thread racegate::abi::StackContext* __racegate_stack_context =
    reinterpret_cast<racegate::abi::StackContext*>(&racegate::runtime::no_stack_context);

racegate::abi::Frame* __racegate_grow_stack() {
  return racegate::runtime::GrowStack(RACEGATE_CALLER());
}
