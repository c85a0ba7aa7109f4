// Sends accesses to the checks at once. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_CHECKS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_CHECKS_H_

#include <cstdint>
#include <span>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

inline engine::Stamp StampFor(Thread& thread, engine::Site site) {
  const engine::Epoch now = thread.timeline.Now();
  thread.tenure.last_access = engine::TimeOf(now);
  ++thread.totals.accesses;
  return {now, site, AccessContextOf(thread)};
}

inline void CheckNow(Thread& thread, engine::Site site, const engine::Region& region) {
  events::Accessed(thread, StampFor(thread, site), region);
}

inline void CheckNow(Thread& thread, uintptr_t line, std::span<const engine::LineAccess> accesses) {
  thread.totals.accesses += accesses.size() - 1;
  events::AccessedLine(thread, StampFor(thread, engine::Site{}), line, accesses);
}

// For the access that an atomic operation or an unlock itself makes, on the line that is locked for
// it. Whoever acquires may free the bytes at once, so it cannot wait.
inline void CheckUnderLock(Thread& thread, const engine::LockedLine& line, engine::Site site,
                           uint64_t mask) {
  events::AccessedLockedLine(thread, StampFor(thread, site), line, mask);
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_CHECKS_H_
