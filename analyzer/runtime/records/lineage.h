// How this process was started, and by which test runner: what its name and its rerun line need.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_LINEAGE_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_LINEAGE_H_

#include <string_view>

#include "analyzer/runtime/records/record_file.h"

namespace racegate::runtime {

inline constexpr char kPytestVariable[] = "PYTEST_CURRENT_TEST";

// The test that that variable names now; empty if it is not set.
std::string_view PytestTest();

// Adds those fields of a kProcess record. For use inside a Scope.
void DescribeLineage(Fields& process);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_LINEAGE_H_
