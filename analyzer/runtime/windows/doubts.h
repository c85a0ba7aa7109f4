// Whether an overlap of windows is certain to be a race in some schedule. For use inside a Scope,
// with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_DOUBTS_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_DOUBTS_H_

#include "analyzer/records/format.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// For a hit of the window that the thread still runs.
records::Doubt DoubtOf(const Thread& thread, Hit& hit);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_DOUBTS_H_
