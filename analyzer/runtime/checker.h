// Checks a thread's accesses against the process's shadow. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CHECKER_H_
#define RACEGATE_ANALYZER_RUNTIME_CHECKER_H_

#include <cstdint>
#include <span>

#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/access_context.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/pending.h"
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
void ReportUncheckable(uint32_t stack, uintptr_t address);

void AddHit(Thread& thread, engine::Stamp earlier, engine::Stamp later, records::Relation relation,
            uintptr_t begin, uint64_t size);

// This run's order. An access that only an annotation orders counts as unordered, and is told apart
// when it is reported.
class HappensBefore {
 public:
  explicit HappensBefore(Thread& thread)
      : thread_(thread), real_(thread.timeline.Knowledge().Real().GetView()) {}

  static void BeginSpans(const engine::Region&) {}
  static void BeginLine(uintptr_t, uint64_t) {}
  bool Precedes(const engine::Stamp& earlier) const { return real_.Knows(earlier.epoch); }
  static bool Represents(const engine::Stamp&, const engine::Stamp&) { return false; }
  void Race(const engine::Stamp& earlier, const engine::Stamp& later, uintptr_t begin,
            uint64_t size);
  void Overwritten(engine::Site site, engine::Attachments& attachments, uintptr_t line,
                   uint64_t mask) {
    EndOverwrittenObjects(thread_, site, attachments, line, mask);
  }

 private:
  Thread& thread_;
  const engine::VectorClock::View real_;  // No clock changes during a check.
};

inline engine::Stamp StampFor(Thread& thread, engine::Site site) {
  const engine::Epoch now = thread.timeline.Now();
  thread.tenure.last_access = engine::TimeOf(now);
  ++thread.totals.accesses;
  return {now, site, AccessContextOf(thread)};
}

// Races become the thread's hits.
void CheckNow(Thread& thread, const engine::Stamp& stamp, const engine::Region& region);
inline void CheckNow(Thread& thread, engine::Site site, const engine::Region& region) {
  CheckNow(thread, StampFor(thread, site), region);
}

// As engine::Line::CheckAll, for the line at this address.
void CheckNow(Thread& thread, uintptr_t line, std::span<const engine::LineAccess> accesses);

// For the access that an atomic operation or an unlock itself makes, on the line that is locked for
// it. Whoever acquires may free the bytes at once, so it cannot wait.
void CheckUnderLock(Thread& thread, const engine::LockedLine& line, engine::Site site,
                    uint64_t mask);

// Reports what the checks so far have found. No line may be locked.
void ReportFindings(Thread& thread);

// Checks what is pending, and reports the hits. No line may be locked. That is enough before an
// acquire: what the filter holds was checked when the thread knew less.
void CheckPending(Thread& thread, Drain how = Drain::kEmpty);
// The same, for at least these bytes.
void CheckPendingIn(Thread& thread, uintptr_t begin, uintptr_t end);

// Must come before anything else that changes the thread's clock or access context.
inline void Flush(Thread& thread) {
  if (!thread.has_pending) return;
  CheckPending(thread);
  if (StackContext* stack_context = thread.os_thread->stack_context)
    ForgetAnnounced(*stack_context);
  thread.has_pending = false;
}

// Stops the world for it.
void CheckEveryonesPending();
// For each OS thread of a stopped world.
void CheckAllPending(const base::Vector<OsThread*>& os_threads, Drain how = Drain::kKeepStreams);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CHECKER_H_
