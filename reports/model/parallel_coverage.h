// Which of the user's lines and functions ran in parallel: on two threads that no fork-join edge
// orders, or in two windows of one launch. A line is known once it has made a checked access, or a
// call that led to one.

#ifndef RACEGATE_REPORTS_MODEL_PARALLEL_COVERAGE_H_
#define RACEGATE_REPORTS_MODEL_PARALLEL_COVERAGE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

namespace racegate::reports {

struct CoveredFunction {
  std::string kernel;  // Empty for all that the function did; else only what it did in that kernel.
  std::string file;
  std::string name;
  std::string module;  // Of several, the first by name.
  bool parallel = false;
  std::set<uint64_t> parallel_lines;
  std::set<uint64_t> serial_lines;

  bool operator<(const CoveredFunction& other) const {
    return std::tie(kernel, file, name) < std::tie(other.kernel, other.file, other.name);
  }
};

using ParallelCoverage = std::set<CoveredFunction>;

// What ran in parallel in either has done so in the sum.
void AddParallelCoverage(ParallelCoverage& sum, ParallelCoverage more);

struct Share {
  uint64_t parallel = 0;
  uint64_t all = 0;
};

struct FileCoverage {
  std::map<uint64_t, bool> lines;  // Whether each ran in parallel.
  Share functions;

  Share Lines() const;
};

// By kernel, with the empty name for the whole run, and then by file.
std::map<std::string, std::map<std::string, FileCoverage>> CoverageByFile(
    const ParallelCoverage& coverage);

struct CoverageTotals {
  Share lines;
  Share functions;
};
CoverageTotals AddUp(const std::map<std::string, FileCoverage>& files);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_MODEL_PARALLEL_COVERAGE_H_
