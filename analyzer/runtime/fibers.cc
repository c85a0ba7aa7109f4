// Fibers that the program announces. Each is a Thread that some carrier runs for a while.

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
  return thread ? &CreateThread(*thread, StackAt(*thread->carrier, caller)) : nullptr;
}

void DestroyFiber(Thread* fiber) {
  const Scope thread;
  if (!thread || fiber == nullptr || fiber == &*thread || fiber == this_carrier.own_thread) return;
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
  fiber->carrier = &this_carrier;
  this_carrier.thread = fiber;
  this_carrier.announces_fibers = true;
  thread->parked_strand = SwapStrand(std::exchange(fiber->parked_strand, nullptr));
}

void NameFiber(Thread* fiber, std::string_view name) {
  if (const Scope thread; thread && fiber != nullptr) SetName(fiber->Id(), InternText(name));
}

}  // namespace racegate::runtime
