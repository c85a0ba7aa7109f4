// Result folders: what `racegate run --out` leaves and `racegate report` merges.

#ifndef RACEGATE_REPORTS_RESULTS_H_
#define RACEGATE_REPORTS_RESULTS_H_

#include <string>
#include <vector>

#include "llvm/Support/Error.h"
#include "reports/model/model.h"

namespace racegate::reports {

inline constexpr char kReportFileName[] = "report.json";

// Replaces the folder's report in one step, with a file that only its owner can read.
llvm::Error SaveResults(const Report& report, const std::string& folder);

// Whether racegate wrote the file, and so may replace it.
bool IsReportFile(const std::string& path);

// Merges folders, in an order that does not depend on theirs. A folder holds a report, or else
// record files, and such folders at any depth. One that is empty or cut off adds a loss; one that
// is missing, or from a later release, is an error.
llvm::Expected<Report> LoadResults(const std::vector<std::string>& folders);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_RESULTS_H_
