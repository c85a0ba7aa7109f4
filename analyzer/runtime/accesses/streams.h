// A stack context's pending accesses: for each site, one stream of equal accesses at equal
// distances.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_STREAMS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_STREAMS_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/stacks/frames.h"

namespace racegate::runtime {

// The accesses at first, first + step, and so on, short of `next`.
//
// The stack context's thread advances `next` outside a Scope, and nobody else writes that. So a
// thread that has stopped the world can check the accesses so far, and move `first` past them. A
// closed stream keeps its site and its step, for the next time that its place in the table is used.
struct alignas(64) Stream {
  bool IsOpen() const { return (stack & kStackIsKnown) != 0; }

  // Adds the access if it is the next one. It may be called outside a Scope.
  __attribute__((always_inline)) bool Extend(uintptr_t address, uint64_t access_shape) {
    // Relaxed: see above.
    if (next.load(std::memory_order_relaxed) != address || shape != access_shape || !IsOpen())
      return false;
    next.store(address + step, std::memory_order_relaxed);
    return true;
  }

  uint64_t where;  // The instruction, and what it does.
  uint64_t stack;  // With kStackIsKnown while it is open.
  std::atomic<uintptr_t> next;
  int64_t step;    // Never zero.
  uint64_t shape;  // The size of an access that is one run. Otherwise a hash with kIsNest set.
  uintptr_t first;
  engine::Site site;
  uint32_t taken;        // How many accesses have been taken out and not yet passed on.
  uint16_t instruction;  // An InstructionIndex.
  bool has_gathered;
  bool step_is_new;  // It comes from the first two accesses, and so may be chance.
};

inline constexpr uint64_t kIsNest = uint64_t{1} << 63;

// The bytes of a loop nest: copies of `region`, which counts from the address of the access.
struct Nest {
  std::span<const engine::Loop> Loops() const { return {loops, loop_count}; }

  engine::Region region;
  engine::Loop loops[abi::kMaxDimensions];
  uint32_t loop_count;
};

// Empty when it is zero bytes. Streams are closed all at once, so searches need no tombstones.
class StreamTable {
 public:
  static constexpr int kIndexBits = 12;
  static constexpr int kStackShift = 20;

  // What most streams never need.
  struct Detail {
    // The union of the site's earlier streams: `copies` of a region, `distance` bytes apart.
    engine::Region gathered;
    int64_t distance;
    uint64_t copies;
    Nest nest;
  };

  // Returns the open stream with this key, or else a closed one that may take it.
  __attribute__((always_inline)) Stream& Find(uint64_t where, uint64_t stack) {
    for (uint64_t i = (where ^ stack << kStackShift) * base::kHashMultiplier >> (64 - kIndexBits);;
         ++i) {
      Stream& stream = streams_[i % kCapacity];
      if ((stream.where == where && stream.stack == stack) || !stream.IsOpen()) return stream;
    }
  }

  Detail& DetailOf(const Stream& stream) { return details_[&stream - streams_]; }

  bool Empty() const { return open_count_ == 0; }
  bool Full() const { return open_count_ == kMostOpen; }

  void Open(Stream& stream) {
    stream.stack |= kStackIsKnown;
    open_[open_count_++] = &stream - streams_;
  }

  template <typename Visitor>
  __attribute__((always_inline)) void ForEachOpen(const Visitor& visit) {
    for (const uint16_t index : std::span(open_, open_count_)) visit(streams_[index]);
  }

  void CloseAll() {
    ForEachOpen([](Stream& stream) { stream.stack &= ~kStackIsKnown; });
    open_count_ = 0;
  }

  // For an empty table, once addresses may mean other code.
  void ForgetSites() {
    for (Stream& stream : streams_) stream.where = 0;
  }

 private:
  static constexpr uint32_t kCapacity = 1 << kIndexBits;
  static constexpr uint32_t kMostOpen = kCapacity / 2;

  Stream streams_[kCapacity];  // First, where the trampoline of x86-64 assembly finds it.
  uint32_t open_count_;
  uint16_t open_[kMostOpen];
  Detail details_[kCapacity];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_STREAMS_H_
