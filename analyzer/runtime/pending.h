// Gathers accesses in a strand, and hands them to the checker. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_PENDING_H_
#define RACEGATE_ANALYZER_RUNTIME_PENDING_H_

#include <atomic>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/epoch.h"
#include "analyzer/engine/region.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/strand.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// Changed only while the world is stopped.
extern constinit bool accesses_are_paused;

inline bool IsIgnoring(const Thread& thread, abi::Access access) {
  return thread.ignoring[static_cast<uint32_t>(access)] != 0 || accesses_are_paused;
}

// The region must lie below engine::kAddressLimit.
void AddPending(Thread& thread, engine::Site site, const engine::Region& region);

// Whether the bytes with this hash have come from this site since the last flush. It may forget.
inline bool IsRepeat(Thread& thread, engine::Site site, uint64_t hash) {
  Strand& strand = StrandOf(*thread.carrier);
  thread.has_pending = true;
  hash = base::Mix(hash, strand.flushes << 32 | static_cast<uint32_t>(site));
  return std::exchange(strand.recent_ranges[hash % Strand::kRecentRanges], hash) == hash;
}

enum class Drain : uint8_t {
  // At a call into the runtime, by the strand's own thread.
  kEmpty,
  // From another thread or a signal handler: a probe may be between its compare and its store, so
  // each slot keeps its meaning.
  kKeepSlots,
  // The same, but no later probe will hit.
  kCloseSlots,
};

void DrainPending(Thread& thread, Strand& strand, Drain how);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PENDING_H_
