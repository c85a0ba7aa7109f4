#include "analyzer/runtime/accesses/flush.h"

#include "analyzer/runtime/accesses/queued_misses.h"
#include "analyzer/runtime/events/events.h"

namespace racegate::runtime {

constinit uint32_t settling_round = 1;

void CheckPending(Thread& thread, Drain how) {
  StackContext* stack_context = FindStackContext(*thread.os_thread);
  if (stack_context != nullptr && stack_context->HasQueue())
    DrainQueue(thread, *stack_context, how);
  if (stack_context != nullptr && !stack_context->streams.Empty())
    DrainStreams(thread, *stack_context, how);
  if (stack_context != nullptr && !stack_context->logs.Empty())
    stack_context->logs.CheckAll(thread);
  events::Checked(thread);
}

void CheckPendingIn(Thread& thread, uintptr_t begin, uintptr_t end) {
  StackContext* stack_context = FindStackContext(*thread.os_thread);
  if (stack_context != nullptr && stack_context->HasQueue())
    DrainQueue(thread, *stack_context, Drain::kEmpty);
  if (stack_context != nullptr && !stack_context->streams.Empty())
    DrainStreams(thread, *stack_context, Drain::kEmpty);
  if (stack_context != nullptr && !stack_context->logs.Empty()) {
    stack_context->logs.CheckUnsorted(thread);
    stack_context->announced.ForEachLog(stack_context->filter, begin, end, [&](AccessLog& log) {
      stack_context->logs.Check(thread, log);
    });
  }
  events::CheckedBeforeFree(thread, begin, end);
}

void CheckEveryonesPending() {
  CheckAllPending(StopWorld());
  ResumeWorld();
}

void CheckAllPending(const base::Vector<OsThread*>& os_threads, Drain how) {
  for (const OsThread* os_thread : os_threads) CheckPending(*os_thread->thread, how);
  ++settling_round;
}

}  // namespace racegate::runtime
