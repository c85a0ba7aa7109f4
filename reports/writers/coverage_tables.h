// The page's part on what ran in parallel.

#ifndef RACEGATE_REPORTS_WRITERS_COVERAGE_TABLES_H_
#define RACEGATE_REPORTS_WRITERS_COVERAGE_TABLES_H_

#include "llvm/Support/raw_ostream.h"
#include "reports/model/model.h"

namespace racegate::reports {

// One table by file and one by kernel, in HTML. Nothing if no coverage is known.
void WriteCoverageTables(const Report& report, llvm::raw_ostream& out);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_COVERAGE_TABLES_H_
