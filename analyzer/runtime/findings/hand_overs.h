// Finds the atomic or condition variable by which two racing threads seem to have meant to hand
// data over.
//
// It goes by each thread's latest operations, so it may miss one. What it gives is true: one thread
// wrote or signalled the variable, and the other loaded it or waited on it, with those orders.

#ifndef RACEGATE_ANALYZER_RUNTIME_FINDINGS_HAND_OVERS_H_
#define RACEGATE_ANALYZER_RUNTIME_FINDINGS_HAND_OVERS_H_

#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/shadow/findings.h"

namespace racegate::runtime {

// Adds a kHandOver to a race's record, if there is one. For use inside a Scope.
void DescribeHandOver(const Hit& hit, Fields& record);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_FINDINGS_HAND_OVERS_H_
