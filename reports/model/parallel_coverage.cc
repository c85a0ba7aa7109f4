#include "reports/model/parallel_coverage.h"

#include <algorithm>
#include <utility>

namespace racegate::reports {

void AddParallelCoverage(ParallelCoverage& sum, ParallelCoverage more) {
  sum.merge(more);
  for (const CoveredFunction& again : more) {
    auto node = sum.extract(again);
    CoveredFunction& known = node.value();
    known.module = std::min(known.module, again.module);
    known.parallel |= again.parallel;
    known.parallel_lines.insert(again.parallel_lines.begin(), again.parallel_lines.end());
    known.serial_lines.insert(again.serial_lines.begin(), again.serial_lines.end());
    std::erase_if(known.serial_lines,
                  [&](uint64_t line) { return known.parallel_lines.contains(line); });
    sum.insert(std::move(node));
  }
}

Share FileCoverage::Lines() const {
  Share share{0, lines.size()};
  for (const auto& [line, parallel] : lines) share.parallel += parallel ? 1 : 0;
  return share;
}

std::map<std::string, std::map<std::string, FileCoverage>> CoverageByFile(
    const ParallelCoverage& coverage) {
  std::map<std::string, std::map<std::string, FileCoverage>> kernels;
  for (const CoveredFunction& function : coverage) {
    FileCoverage& file = kernels[function.kernel][function.file];
    ++file.functions.all;
    file.functions.parallel += function.parallel ? 1 : 0;
    for (const uint64_t line : function.serial_lines) file.lines.emplace(line, false);
    for (const uint64_t line : function.parallel_lines) file.lines[line] = true;
  }
  return kernels;
}

CoverageTotals AddUp(const std::map<std::string, FileCoverage>& files) {
  CoverageTotals totals;
  for (const auto& [name, file] : files) {
    totals.lines.parallel += file.Lines().parallel;
    totals.lines.all += file.lines.size();
    totals.functions.parallel += file.functions.parallel;
    totals.functions.all += file.functions.all;
  }
  return totals;
}

}  // namespace racegate::reports
