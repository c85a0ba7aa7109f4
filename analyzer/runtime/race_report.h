// Turns a thread's hits into records. For use inside a Scope, with no page locked.
//
// A pair of sites is written in full once for each test. After that it is only counted, and its
// count and bytes are written as the process ends.

#ifndef RACEGATE_ANALYZER_RUNTIME_RACE_REPORT_H_
#define RACEGATE_ANALYZER_RUNTIME_RACE_REPORT_H_

#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

void ReportHits(Thread& thread);
void WriteRepeats();

// For a new record file.
void ForgetRaces();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RACE_REPORT_H_
