// The spots of analyzer/records/coverage.h, and who ran each. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_COVERAGE_SPOTS_H_
#define RACEGATE_ANALYZER_RUNTIME_COVERAGE_SPOTS_H_

#include <cstdint>

#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// The thread is in that call now. `window` is null unless the call was made inside it, and `mark`
// is as in the record. Returns whether no later execution can add anything.
bool NoteSpot(const Thread& thread, const StackNode& call, const WindowContext* window,
              uintptr_t mark);

// These two need the world stopped. After a restart, only what runs again is written.
void WriteSpots();
void RestartSpots();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_COVERAGE_SPOTS_H_
