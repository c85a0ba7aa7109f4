// Turns a thread's hits into records. For use inside a Scope, with no page locked.
//
// A record is about two accesses, and all its bytes are theirs and lie in one object. An access is
// what one site did in one episode: a thread between two of its releases, or a whole window if the
// other access is in the same launch tree, with the same locks and labels throughout.
//
// A pair of sites is written in full once for each test and kernel. Its other pairs of accesses are
// counted, and the first few pairs of threads or windows among them are named.

#ifndef RACEGATE_ANALYZER_RUNTIME_FINDINGS_RACE_REPORT_H_
#define RACEGATE_ANALYZER_RUNTIME_FINDINGS_RACE_REPORT_H_

#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

void ReportHits(Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_FINDINGS_RACE_REPORT_H_
