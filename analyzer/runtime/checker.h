// Checks a thread's accesses against the process's shadow. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CHECKER_H_
#define RACEGATE_ANALYZER_RUNTIME_CHECKER_H_

#include <cstdint>
#include <span>

#include "analyzer/engine/page_table.h"
#include "analyzer/engine/race_check.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/pending.h"
#include "analyzer/runtime/situation.h"
#include "analyzer/runtime/sync_object.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// AArch64 ignores an address's top byte.
inline uintptr_t Untagged(uintptr_t address) {
#if defined(__aarch64__)
  return address & ((uintptr_t{1} << 56) - 1);
#else
  return address;
#endif
}

inline bool IsCheckable(uintptr_t address, uint64_t size) {
  return address < engine::kAddressLimit && size <= engine::kAddressLimit - address;
}
void ReportUncheckable(Thread& thread, Caller caller, uintptr_t address);

void AddHit(Thread& thread, const engine::Stamp& earlier, const engine::Stamp& later,
            records::Relation relation, uintptr_t begin, uint64_t size);

// This run's order. An access that only an annotation orders counts as unordered, and is told apart
// when it is reported.
class HappensBefore {
 public:
  static constexpr bool kMayUseCells = true;

  explicit HappensBefore(Thread& thread)
      : thread_(thread), real_(thread.timeline.Knowledge().Real().GetView()) {}

  bool Precedes(const engine::Stamp& earlier) const { return real_.Knows(earlier.epoch); }
  static bool Represents(const engine::Stamp&, const engine::Stamp&) { return false; }
  void Race(const engine::Stamp& earlier, const engine::Stamp& later, uintptr_t begin,
            uint64_t size);
  void Overwritten(engine::Site site, engine::Page& page, uintptr_t address, uint32_t begin,
                   uint32_t end) {
    EndOverwrittenObjects(thread_, site, page, address, begin, end);
  }

 private:
  Thread& thread_;
  const engine::VectorClock::View real_;  // No clock changes during a check.
};

inline engine::Stamp StampFor(Thread& thread, engine::Site site) {
  const engine::Epoch now = thread.timeline.Now();
  thread.lease.last_access = engine::TimeOf(now);
  ++thread.totals.accesses;
  return {now, site, SituationOf(thread)};
}

// Whether the thread has made an access in this epoch that stands for this one.
__attribute__((always_inline)) inline bool AlreadyChecked(const Thread& thread, uintptr_t address,
                                                          uint64_t size, abi::Access access) {
  return thread.window == nullptr &&
         shadow.Saw(thread.timeline.Now(), address, size, access == abi::Access::kWrite);
}

// Races become the thread's hits.
void CheckNow(Thread& thread, engine::Site site, const engine::Region& region);
void CheckNow(Thread& thread, std::span<const engine::LineAccess> accesses);

// For the access that a release itself makes, on a page that is locked for that release. Whoever
// acquires may free the bytes at once, so it cannot wait. They are cut off at the page's end.
void CheckUnderLock(Thread& thread, engine::Page& page, engine::Stamp stamp, uintptr_t address,
                    uint32_t size);

// Reports what the checks so far have found. No page may be locked.
void ReportFindings(Thread& thread);

// Checks what is pending, and reports the hits. No page may be locked.
void CheckPending(Thread& thread, Drain how);

// Must come before anything that changes the thread's clock or situation, or reuses memory.
inline void Flush(Thread& thread) {
  if (thread.has_pending) CheckPending(thread, Drain::kEmpty);
}

// Stops the world for it.
void CheckEveryonesPending();
// For each carrier of a stopped world.
void CheckAllPending(const base::Vector<Carrier*>& carriers, Drain how = Drain::kKeepSlots);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CHECKER_H_
