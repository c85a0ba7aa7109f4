#include "analyzer/runtime/strand.h"

#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/modules.h"
#include "analyzer/runtime/probes.h"
#include "analyzer/runtime/record_file.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

namespace {

// Stands in for a strand until there is one. Instrumented code reads only its top frame's callee,
// finds none, and asks for more.
constinit abi::Frame no_frame{};
constinit abi::Frame* no_strand = &no_frame;

constinit base::SpinLock spares_lock;
constinit Strand* spares = nullptr;

Strand& NewStrand() {
  auto& strand = *static_cast<Strand*>(base::MapPages(sizeof(Strand)));
  strand.root.strand = &strand;
  strand.top = &strand.root;
  strand.miss = OnMiss;
  return strand;
}

abi::Frame* AddCallee(abi::Frame& top, void* storage) {
  top.callee = new (storage) abi::Frame{nullptr, &top, top.strand, 0, 0, 0};
  return top.callee;
}

// For code that runs where the runtime cannot be entered, such as an instrumented allocator. Its
// accesses are not checked, so this strand never has any pending.
abi::Frame* GrowOutsideRuntime() {
  static constinit thread_local Strand* unchecked = nullptr;
  static constinit thread_local abi::Frame* spare_frames = nullptr;
  static constinit thread_local size_t spare_frame_count = 0;
  constexpr size_t kFramesPerMapping = 1024;
  if (this_carrier.strand == nullptr && unchecked == nullptr) unchecked = &NewStrand();
  abi::Frame& top = *(this_carrier.strand != nullptr ? this_carrier.strand : unchecked)->top;
  if (top.callee != nullptr) return top.callee;
  if (spare_frame_count == 0) {
    spare_frames = static_cast<abi::Frame*>(base::MapPages(kFramesPerMapping * sizeof(abi::Frame)));
    spare_frame_count = kFramesPerMapping;
  }
  return AddCallee(top, &spare_frames[--spare_frame_count]);
}

}  // namespace

Strand& MakeStrandFor(Carrier& carrier) {
  Strand* strand = nullptr;
  {
    const std::lock_guard hold(spares_lock);
    if (spares != nullptr) strand = std::exchange(spares, spares->next_spare);
  }
  SwapStrand(strand != nullptr ? strand : &NewStrand());
  return *carrier.strand;
}

abi::Frame* GrowStack(Caller caller) {
  const Scope thread;
  if (!thread) return GrowOutsideRuntime();
  MarkChecked(CoverageOf(caller));
  abi::Frame& top = *StrandOf(*thread->carrier).top;
  if (top.callee != nullptr) return top.callee;
  return AddCallee(top, base::Allocate(sizeof top));
}

Strand* SwapStrand(Strand* strand) {
  __racegate_strand = strand != nullptr ? strand : reinterpret_cast<abi::Strand*>(&no_strand);
  // It may have slots in use, on which a probe can hit with no call.
  if (strand != nullptr) this_carrier.thread->has_pending = true;
  return std::exchange(this_carrier.strand, strand);
}

void ReturnStrand(Strand& strand) {
  strand.top = &strand.root;
  strand.recursing = 0;
  const std::lock_guard hold(spares_lock);
  strand.next_spare = std::exchange(spares, &strand);
}

void ReturnStrandsOf(Carrier& carrier) {
  const HandlerStrands handlers = std::exchange(carrier.workspace->handlers, {});
  Strand* current = SwapStrand(nullptr);
  // A thread that ends inside a handler leaves these in no state to be reused.
  if (handlers.depth > 0) return;
  if (current != nullptr) ReturnStrand(*current);
  for (Strand* strand : handlers.by_depth) {
    if (strand != nullptr) ReturnStrand(*strand);
  }
}

}  // namespace racegate::runtime

__thread racegate::abi::Strand* __racegate_strand =
    reinterpret_cast<racegate::abi::Strand*>(&racegate::runtime::no_strand);

racegate::abi::Frame* __racegate_grow_stack() {
  return racegate::runtime::GrowStack(RACEGATE_CALLER());
}
