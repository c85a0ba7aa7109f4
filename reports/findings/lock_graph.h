// The order of global and named locks across a whole suite.

#ifndef RACEGATE_REPORTS_FINDINGS_LOCK_GRAPH_H_
#define RACEGATE_REPORTS_FINDINGS_LOCK_GRAPH_H_

#include <cstddef>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// Of the tests that nest two locks in one order, this many are kept as witnesses.
inline constexpr size_t kTestsPerEdge = 4;

// Sorts the edges, and drops repeats, surplus witnesses and locks that have no key.
void TrimLockEdges(std::vector<Edge>& edges);

// Adds a finding for the shortest cycle through each edge, if it takes more than one test and its
// locks are in no finding yet. Adds a loss if the search is past its budget.
void AddCyclesAcrossTests(Report& report);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_LOCK_GRAPH_H_
