// What a race's cause is, and what it lacks. The text is not escaped yet.

#ifndef RACEGATE_REPORTS_FINDINGS_CAUSE_WORDING_H_
#define RACEGATE_REPORTS_FINDINGS_CAUSE_WORDING_H_

#include <cstddef>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// Sentences on how many statements have this cause; none if there is only one pair.
std::vector<std::string> DescribeCause(const Finding& finding);

// Sentences on the lock or the ordering that is missing, where the run shows it.
std::vector<std::string> WhatIsMissing(const Finding& finding);

// A line for each further pair of statements, the more telling first. Past `most`, one counts them.
std::vector<std::string> OtherStatements(const Finding& finding, size_t most);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_CAUSE_WORDING_H_
