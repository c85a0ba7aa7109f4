// However a process ends, what it did is checked first. Everything here enters the runtime itself.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_ENDING_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_ENDING_H_

#include "analyzer/records/format.h"

namespace racegate::runtime {

// Checks what every thread has pending, and marks the record file as whole. A process that runs by
// itself then reports, and does not return if that changes its exit status. `status` is the signal
// for Ending::kSignal.
void Finish(records::Ending ending, int status);
// The process goes on after all.
void Resume();

// Finishes and exits.
[[noreturn]] void EndProcessEarly(records::Ending ending);

// Forgets what was reported, and starts a new record file. For use inside a Scope.
void StartReportingAfresh();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_ENDING_H_
