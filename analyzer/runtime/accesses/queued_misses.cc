#include "analyzer/runtime/accesses/queued_misses.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/abi/layout.h"
#include "analyzer/base/debug.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/miss_queue.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

namespace {

static_assert(sizeof(abi::StackContext) == RACEGATE_STACK_CONTEXT_QUEUE);
static_assert(offsetof(MissQueue, room) == RACEGATE_QUEUE_ROOM);
static_assert(offsetof(MissQueue, until_sample) == RACEGATE_QUEUE_UNTIL_SAMPLE);
static_assert(offsetof(MissQueue, state) == RACEGATE_QUEUE_STATE);
static_assert(offsetof(MissQueue, misses) == RACEGATE_QUEUE_MISSES);
static_assert(offsetof(MissQueue, pushes) == RACEGATE_QUEUE_PUSHES);
static_assert(sizeof(MissQueue::pushes) == sizeof(KnownPush) << RACEGATE_QUEUE_PUSH_BITS);
static_assert(QueuedMiss::kShapeShift == RACEGATE_MISS_SHAPE_SHIFT);
static_assert(sizeof(QueuedMiss) == RACEGATE_MISS_SIZE);
static_assert(static_cast<int>(OsThread::State::kOutside) == RACEGATE_STATE_OUTSIDE);
static_assert(kStackIsKnown == uint64_t{1} << RACEGATE_STACK_IS_KNOWN_BIT);

Source SourceOf(const QueuedMiss& miss) {
  const uint32_t shape = miss.site_and_shape >> QueuedMiss::kShapeShift;
  const uintptr_t site = miss.site_and_shape % (uint64_t{1} << QueuedMiss::kShapeShift);
  return {Caller{site & ~assembly::kSiteHasCaller}, static_cast<records::AccessKind>(shape & 1),
          shape >> 1, miss.link_register * (site & assembly::kSiteHasCaller)};
}

// Leaves the queue closed.
void GatherWaiting(Thread& thread, StackContext& stack_context) {
  MissQueue& queue = stack_context.queue;
  const std::span<const QueuedMiss> waiting = queue.Waiting();
  queue.taken = 0;
  queue.room.store(0, std::memory_order_relaxed);
  if (accesses_are_paused) return;
  // Stands for the frame in which each access was made.
  abi::Frame frame{};
  frame.stack_context = &stack_context;
  frame.caller = std::exchange(stack_context.top, &frame);
  for (size_t i = waiting.size(); i-- != 0;) {
    RACEGATE_COUNT("queue: a miss");
    const QueuedMiss& miss = waiting[i];
    const Source source = SourceOf(miss);
    if (stack_context.streams.Find(source.Where(), miss.stack).Extend(miss.address, source.size))
      continue;
    frame.stack = miss.stack;
    GatherRun(thread, source, miss.address, source.size);
  }
  stack_context.top = frame.caller;
}

// The filter and the streams are their thread's alone, and it may be using them.
void CheckWaiting(Thread& thread, MissQueue& queue) {
  const std::span<const QueuedMiss> waiting = queue.Waiting();
  queue.taken -= waiting.size_bytes();
  if (accesses_are_paused) return;
  for (size_t i = waiting.size(); i-- != 0;) {
    const Source source = SourceOf(waiting[i]);
    uint32_t callers = waiting[i].stack;
    if (source.return_address != 0) callers = PushFrame(callers, source.return_address);
    const engine::Site site = InstrumentedSite(callers, source.caller, source.kind, source.size);
    const engine::Region bytes{Untagged(waiting[i].address), source.size};
    if (!IsCheckable(bytes.begin, bytes.size)) {
      ReportUncheckable(PushFrame(callers, static_cast<uintptr_t>(source.caller)), bytes.begin);
    } else if (site != engine::Site{}) {
      CheckNow(thread, NoteExecution(site, source.caller), bytes);
    } else {
      CheckNow(thread, SiteAt(this_os_thread, source.caller, source.kind, source.size), bytes);
    }
  }
}

// Numbers the frames that have no number yet, and lets the trampoline do so the next time.
void LearnPushes(StackContext& stack_context) {
  MissQueue& queue = stack_context.queue;
  // Relaxed: code that replaces an unloaded module is ordered after its unloading.
  const uint64_t generation = module_generation.load(std::memory_order_relaxed);
  if (std::exchange(queue.module_generation, generation) != generation)
    std::ranges::fill(queue.pushes, KnownPush{});
  const abi::Frame* known = stack_context.top;
  while (known->stack == 0) known = known->caller;
  ResolveStack(stack_context);
  for (const abi::Frame* frame = stack_context.top; frame != known; frame = frame->caller) {
    const uint32_t caller = frame->caller->stack;
    queue.pushes[(frame->return_address >> 2 ^ caller << RACEGATE_QUEUE_PUSH_SHIFT) %
                 std::size(queue.pushes)] = {frame->return_address, caller,
                                             static_cast<uint32_t>(frame->stack)};
  }
}

}  // namespace

void GatherAndOpenQueue(Thread& thread, const Source& source, uintptr_t address) {
  RACEGATE_COUNT("queue: a call");
  StackContext& stack_context = StackContextOf(*thread.os_thread);
  MissQueue& queue = stack_context.queue;
  if (queue.IsOpen()) GatherWaiting(thread, stack_context);
  LearnPushes(stack_context);
  if (!IsIgnoring(thread, static_cast<abi::Access>(source.kind)))
    GatherRun(thread, source, address, source.size);
  // Ignoring begins with a flush, but ends with none.
  if (IsIgnoring(thread, abi::Access::kRead) || IsIgnoring(thread, abi::Access::kWrite)) return;
  thread.has_pending = true;
  queue.state = &thread.os_thread->state;
  queue.taken = sizeof queue.misses;
  queue.room.store(sizeof queue.misses, std::memory_order_relaxed);
}

void DrainQueue(Thread& thread, StackContext& stack_context, Drain how) {
  if (how == Drain::kEmpty) return GatherWaiting(thread, stack_context);
  CheckWaiting(thread, stack_context.queue);
}

}  // namespace racegate::runtime
