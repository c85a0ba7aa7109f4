// The runtime's side of abi::Strand: a shadow call stack, and the accesses that are pending.
//
// Between two synchronizations a thread's clock does not change, so its accesses can be gathered
// and checked together with no loss. Probes gather single accesses as marks; ranges, and marks that
// form one, are joined with their neighbours from the same site.

#ifndef RACEGATE_ANALYZER_RUNTIME_STRAND_H_
#define RACEGATE_ANALYZER_RUNTIME_STRAND_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/epoch.h"
#include "analyzer/engine/race_check.h"
#include "analyzer/engine/region.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/carrier.h"
#include "analyzer/runtime/page_bitmaps.h"

namespace racegate::runtime {

// Zero bytes are an empty one, once `top` and `miss` are set.
struct Strand : abi::Strand {
  // What a slot's marks stand for. Valid while its key is not zero.
  struct Block {
    uintptr_t base;
    engine::Site site;
    uint16_t size;
    uint16_t shift;
  };

  // `repeats` copies of a region, `step` bytes apart. Unused while its site is Site{}.
  struct OpenRange {
    engine::Region region;
    int64_t step;
    uint64_t repeats;
    engine::Site site;
  };

  static constexpr uint32_t kEarlyAccesses = 24;
  static constexpr uint32_t kMostWaste = 1024;
  static constexpr uint32_t kCandidates = 64;
  static constexpr uint32_t kQueueLength = 32;
  static constexpr uint32_t kOpenRanges = 256;
  static constexpr uint32_t kRecentRanges = 2048;

  abi::Frame root;
  Strand* next_spare;
  uint32_t used_slot_count;
  uint32_t used_range_count;
  uint32_t queued;
  uint32_t early_accesses;
  uint8_t fresh_misses;
  uint32_t waste;        // Slots evicted with few marks, less those evicted with many.
  PageBitmaps* bitmaps;  // Null until first needed.
  uint64_t flushes;
  const engine::Line* previous_line;
  engine::LineAccess queue[kQueueLength];  // Scattered bytes, which are checked in batches.
  uint8_t used_ranges[kOpenRanges];
  uint16_t used_slots[abi::kSlots];
  uint64_t candidates[kCandidates];  // Keys that have missed lately.
  OpenRange ranges[kOpenRanges];
  uint64_t recent_ranges[kRecentRanges];  // See IsRepeat.
  Block blocks[abi::kSlots];
};

// __racegate_grow_stack, for the code at `caller`. It enters the runtime itself.
abi::Frame* GrowStack(Caller caller);

// These are for use inside a Scope, on the carrier's own thread.

Strand& MakeStrandFor(Carrier& carrier);
inline Strand& StrandOf(Carrier& carrier) {
  return carrier.strand != nullptr ? *carrier.strand : MakeStrandFor(carrier);
}

// Makes `strand`, which may be null, the one that instrumented code finds. Returns the previous.
Strand* SwapStrand(Strand* strand);
// It must have nothing pending.
void ReturnStrand(Strand& strand);
void ReturnStrandsOf(Carrier& carrier);

// Drops the frames that an exception or a longjmp has left, if uninstrumented code stopped it.
inline void DropDeadFrames(const Carrier& carrier) {
  if (carrier.strand == nullptr || !carrier.OnStack(StackPointer())) return;
  abi::Frame*& top = carrier.strand->top;
  while (top->stack_pointer < StackPointer() && carrier.OnStack(top->stack_pointer))
    top = top->caller;
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STRAND_H_
