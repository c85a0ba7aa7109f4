// Fibers that the program announces. Each is a Thread that some OS thread runs for a while.

#include <utility>

#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/ignore_regions.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/thread_life.h"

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

}  // namespace racegate::runtime
