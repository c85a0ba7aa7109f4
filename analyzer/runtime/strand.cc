#include "analyzer/runtime/strand.h"

#include <cstddef>
#include <utility>

#include "analyzer/abi/layout.h"
#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/accesses.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/modules.h"
#include "analyzer/runtime/pending.h"
#include "analyzer/runtime/record_file.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

namespace {

static_assert(offsetof(abi::Strand, top) == RACEGATE_STRAND_TOP);
static_assert(offsetof(abi::Strand, filter) == RACEGATE_STRAND_FILTER);
static_assert(sizeof(abi::Strand) == RACEGATE_STRAND_STREAMS);
static_assert(offsetof(abi::Frame, caller) == RACEGATE_FRAME_CALLER);
static_assert(offsetof(abi::Frame, strand) == RACEGATE_FRAME_STRAND);
static_assert(offsetof(abi::Frame, stack) == RACEGATE_FRAME_STACK);
static_assert(offsetof(abi::Frame, return_address) == RACEGATE_FRAME_RETURN_ADDRESS);
static_assert(abi::kFilterBlockBits == RACEGATE_FILTER_BLOCK_BITS);
static_assert(abi::kWriteBitmap == RACEGATE_WRITE_BITMAP);
static_assert(abi::kMaxInlineSize == RACEGATE_MAX_INLINE_SIZE);
static_assert(abi::kMaxProbeSize == RACEGATE_MAX_PROBE_SIZE);
static_assert(abi::ProbeShape(abi::Access::kWrite, 4) == 9);
static_assert(sizeof(Stream) == 1 << RACEGATE_STREAM_SIZE_BITS);
static_assert(offsetof(Stream, next) == RACEGATE_STREAM_NEXT);
static_assert(StreamTable::kIndexBits == RACEGATE_STREAM_INDEX_BITS);
static_assert(StreamTable::kStackShift == RACEGATE_STREAM_STACK_SHIFT);
static_assert(kStackIsKnown == uint64_t{1} << RACEGATE_STREAM_OPEN_BIT);
static_assert(base::kHashMultiplier == RACEGATE_HASH_MULTIPLIER);

// Stands in for a strand until there is one. Instrumented code reads only its top frame's callee,
// finds none, and asks for more.
constinit abi::Frame no_frame{};
constinit abi::Frame* no_strand = &no_frame;

constinit base::SpinLock spares_lock;
constinit Strand* spares = nullptr;

Strand& NewStrand() {
  auto& strand = *static_cast<Strand*>(base::MapPages(sizeof(Strand)));
  strand.root.strand = &strand;
  strand.root.stack = kStackIsKnown;
  strand.top = &strand.root;
  strand.miss = OnMiss;
  return strand;
}

abi::Frame* AddCallee(abi::Frame& top, void* storage) {
  top.callee = new (storage) Frame{{nullptr, &top, top.strand, 0, 0, 0}, {}};
  return top.callee;
}

// For code that runs where the runtime cannot be entered, such as an instrumented allocator. Its
// accesses are not checked, so this strand never has any pending.
abi::Frame* GrowOutsideRuntime() {
  static constinit thread_local Strand* unchecked = nullptr;
  static constinit thread_local Frame* spare_frames = nullptr;
  static constinit thread_local size_t spare_frame_count = 0;
  constexpr size_t kFramesPerMapping = 1024;
  if (this_carrier.strand == nullptr && unchecked == nullptr) unchecked = &NewStrand();
  abi::Frame& top = *(this_carrier.strand != nullptr ? this_carrier.strand : unchecked)->top;
  if (top.callee != nullptr) return top.callee;
  if (spare_frame_count == 0) {
    spare_frames = static_cast<Frame*>(base::MapPages(kFramesPerMapping * sizeof(Frame)));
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
  return AddCallee(top, base::Allocate(sizeof(Frame)));
}

Strand* SwapStrand(Strand* strand) {
  __racegate_strand = strand != nullptr ? strand : reinterpret_cast<abi::Strand*>(&no_strand);
  // It may have open streams, which take accesses with no call into a Scope.
  if (strand != nullptr) this_carrier.thread->has_pending = true;
  return std::exchange(this_carrier.strand, strand);
}

void ReturnStrand(Strand& strand) {
  strand.top = &strand.root;
  ForgetAnnounced(strand);
  strand.announced.Shrink();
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
