// Fibers that the program announces. Each is a Thread that some OS thread runs for a while.

#include <string_view>
#include <utility>

#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/ignore_regions.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/process/thread_life.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

Thread* CurrentFiber() {
  const Scope thread;
  return thread ? &*thread : nullptr;
}

Thread* CreateFiber(Caller caller) {
  const Scope thread;
  return thread ? &CreateThread(*thread, StackAt(*thread->os_thread, caller)) : nullptr;
}

void DestroyFiber(Thread* fiber) {
  const Scope thread;
  if (!thread || fiber == nullptr || fiber == &*thread || fiber == this_os_thread.own_thread)
    return;
  CheckRegionsAtThreadEnd(*fiber);
  RetireThread(*fiber);
}

void SwitchToFiber(Thread* fiber, bool ordered) {
  const Scope thread;
  if (!thread || fiber == nullptr || fiber == &*thread) return;
  Flush(*thread);
  if (ordered) {
    fiber->timeline.Acquire(thread->timeline.Knowledge());
    thread->timeline.Tick();
  }
  fiber->os_thread = &this_os_thread;
  this_os_thread.thread = fiber;
  this_os_thread.announces_fibers = true;
  thread->parked_stack_context =
      SwapStackContext(std::exchange(fiber->parked_stack_context, nullptr));
}

void NameFiber(Thread* fiber, std::string_view name) {
  if (const Scope thread; thread && fiber != nullptr) SetName(fiber->Id(), InternText(name));
}

void NameThread(std::string_view name) { NameFiber(CurrentFiber(), name); }

}  // namespace racegate::runtime
