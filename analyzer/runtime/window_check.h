// The second shadow, in which window is checked against window. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOW_CHECK_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOW_CHECK_H_

#include <cstdint>
#include <span>

#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

extern constinit engine::Shadow window_shadow;

// For a thread that is in a window. Races that only this run's schedule ordered become its hits.
void CheckInWindow(Thread& thread, const engine::Stamp& stamp, const engine::Region& region);
void CheckInWindow(Thread& thread, const engine::Stamp& stamp, uintptr_t line,
                   std::span<const engine::LineAccess> accesses);

// As ReportFindings, before these bytes are freed. Overlaps of windows on other bytes wait for the
// next flush: a container that frees its old array has not yet stored the new one, so the blocks
// that it owns cannot be reached.
void ReportBeforeFree(Thread& thread, uintptr_t begin, uintptr_t end);

void ForgetInWindows(Thread& thread, uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOW_CHECK_H_
