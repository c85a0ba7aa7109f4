// --require-parallel.

#ifndef RACEGATE_REPORTS_POLICY_REQUIRED_PARALLEL_H_
#define RACEGATE_REPORTS_POLICY_REQUIRED_PARALLEL_H_

#include <string>

#include "reports/model/parallel_coverage.h"

namespace racegate::reports {

// Why the demand is not met, as a sentence; empty if it is. Of the functions that ran, some must
// match, and each that does must have run in parallel. A lambda or an OpenMP region counts as a
// part of the function in which it stands.
std::string UnmetParallelDemand(const std::string& pattern, const ParallelCoverage& coverage);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_REQUIRED_PARALLEL_H_
