// The tracefile of geninfo(1). A count is 1 for what ran in parallel, and 0 for what only ran
// alone.

#include <algorithm>
#include <map>
#include <string>

#include "reports/model/parallel_coverage.h"
#include "reports/text/escape.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

struct LcovFunction {
  uint64_t line = UINT64_MAX;
  bool parallel = false;
};

// By file and name. The format ends a name at a comma.
std::map<std::string, std::map<std::string, LcovFunction>> FunctionsOf(const Report& report) {
  std::map<std::string, std::map<std::string, LcovFunction>> files;
  for (const CoveredFunction& covered : report.parallel_coverage) {
    if (!covered.kernel.empty() || covered.name.empty()) continue;
    std::string name = Printable(covered.name);
    std::ranges::replace(name, ',', ';');
    for (const std::set<uint64_t>* lines : {&covered.parallel_lines, &covered.serial_lines}) {
      if (lines->empty()) continue;
      LcovFunction& function = files[covered.file][name];
      function = {std::min(function.line, *lines->begin()), function.parallel || covered.parallel};
    }
  }
  return files;
}

}  // namespace

void WriteLcov(const Report& report, llvm::raw_ostream& out) {
  auto functions = FunctionsOf(report);
  auto kernels = CoverageByFile(report.parallel_coverage);
  for (const auto& [path, file] : kernels[""]) {
    if (file.lines.empty()) continue;
    out << "TN:\nSF:" << Printable(path) << "\n";
    size_t parallel = 0;
    for (const auto& [name, function] : functions[path])
      out << "FN:" << function.line << "," << name << "\n";
    for (const auto& [name, function] : functions[path]) {
      out << "FNDA:" << (function.parallel ? 1 : 0) << "," << name << "\n";
      parallel += function.parallel ? 1 : 0;
    }
    out << "FNF:" << functions[path].size() << "\nFNH:" << parallel << "\n";
    for (const auto& [line, is_parallel] : file.lines)
      out << "DA:" << line << "," << (is_parallel ? 1 : 0) << "\n";
    out << "LF:" << file.lines.size() << "\nLH:" << file.Lines().parallel << "\nend_of_record\n";
  }
}

}  // namespace racegate::reports
