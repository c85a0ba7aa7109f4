// Gathers accesses in a stack context, and hands them to the checker.
//
// Between two synchronizations a thread's clock does not change, so its accesses can wait and be
// checked together with no loss. An access meets, in this order:
//
//   the filter    which drops it if the same bytes have been announced already
//   its stream    which takes it in with one addition if it continues a regular walk
//   a log         at once if its instruction is scattered, or else with its stream if that is small
//   the shadow

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_PENDING_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_PENDING_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/filter.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/accesses/streams.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/stacks/retention.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Changed only while the world is stopped.
extern constinit bool accesses_are_paused;

inline bool IsIgnoring(const Thread& thread, abi::Access access) {
  return thread.ignoring[static_cast<uint32_t>(access)] != 0 || accesses_are_paused;
}

// The instruction that announces an access.
struct Source {
  // The trampoline of x86-64 assembly computes this too.
  uint64_t Where() const {
    const auto kind_bits = static_cast<uint32_t>(kind);
    const uint32_t shape = size << 1 | (kind_bits & 1) | (kind_bits >> 1) << 10;
    return (static_cast<uintptr_t>(caller) ^ uint64_t{shape} << 48) +
           return_address * base::kHashMultiplier;
  }

  uint16_t Instruction() const { return InstructionIndex(static_cast<uintptr_t>(caller)); }

  Caller caller;
  records::AccessKind kind;
  uint32_t size = 0;             // At most abi::kMaxProbeSize, or 0 if it varies.
  uintptr_t return_address = 0;  // Of a function that has pushed no frame.
};

// Larger accesses skip the filter. Their records are cheap, and their bitmaps would not be.
inline constexpr uint64_t kMostFilteredBytes = 512;
inline constexpr uint64_t kMostFilteredRuns = 64;

// Whether this thread's filter has all the bytes. It may be called outside a Scope.
__attribute__((always_inline)) inline bool IsAnnounced(const engine::Region& bytes,
                                                       abi::Access access) {
  const StackContext* stack_context = FindStackContext(this_os_thread);
  return stack_context != nullptr && bytes.size <= kMostFilteredBytes &&
         bytes.count <= kMostFilteredRuns &&
         Filter::Covers(stack_context->filter, bytes, access == abi::Access::kWrite);
}

// Otherwise the filter stays empty: a short critical section would only fill it and empty it again.
inline bool IsInLongEpoch(const StackContext& stack_context) {
  return stack_context.misses >= AccessLogs::kMostUnsorted;
}

inline bool IsScattered(const StackContext& stack_context, const Source& source) {
  return stack_context.scattering.IsScattered(source.Instruction()) && IsHot(source.caller);
}

// Site{} unless the instruction is scattered, and has lately been seen under this stack.
__attribute__((always_inline)) inline engine::Site FindScatteredSite(
    const StackContext& stack_context, const Source& source) {
  return IsScattered(stack_context, source)
             ? stack_context.scattering.FindSite(source.Where(), stack_context.top->stack)
             : engine::Site{};
}

// The rest is for use inside a Scope.

void GatherRun(Thread& thread, const Source& source, uintptr_t address, uint64_t size);
// `shape` is a hash of the nest, with kIsNest set.
void GatherNest(Thread& thread, const Source& source, uintptr_t address, uint64_t shape,
                const Nest& nest);

enum class Drain : uint8_t {
  // At a call into the runtime, by the stack context's own thread.
  kEmpty,
  // From another thread or a signal handler: a stream may be in the middle of taking an access.
  kKeepStreams,
  // The same, but no later access will extend them.
  kSealStreams,
};
void DrainStreams(Thread& thread, StackContext& stack_context, Drain how);

// An allocation at `site` has just been recorded as the only access to these bytes.
void NoteFreshBytes(Thread& thread, engine::Site site, uintptr_t begin, uintptr_t end);

// After this, the thread announces its next access to these bytes, or to any, again.
void ForgetAnnounced(Thread& thread, uintptr_t begin, uintptr_t end);
inline void ForgetAnnounced(StackContext& stack_context) {
  if (!stack_context.announced.Empty()) stack_context.announced.Clear(stack_context.filter);
  stack_context.misses = 0;
  ++stack_context.repeats_round;
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_PENDING_H_
