#include "reports/writers/coverage_tables.h"

#include <map>
#include <string>
#include <vector>

#include "llvm/ADT/ArrayRef.h"
#include "reports/findings/wording.h"
#include "reports/model/parallel_coverage.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

constexpr size_t kMostRows = 2000;
constexpr size_t kMostListed = 50;

struct Row {
  std::string name;
  CoverageTotals totals;
  std::vector<std::string> details;
};

void WriteShare(Share share, llvm::raw_ostream& out) {
  out << "<td>" << share.parallel << " of " << share.all << "<meter value=\"" << share.parallel
      << "\" max=\"" << share.all << "\"></meter></td>";
}

void WriteTable(const char* subject, const std::vector<Row>& rows, llvm::raw_ostream& out) {
  if (rows.empty()) return;
  out << "<table class=\"by-" << subject << "\"><tr><th>" << subject
      << "</th><th>lines</th><th>functions</th></tr>\n";
  for (const Row& row : llvm::ArrayRef(rows).take_front(kMostRows)) {
    out << "<tr><td><details><summary>" << XmlText(row.name) << "</summary><ul class=\"dim\">";
    for (const std::string& detail : row.details) out << "<li>" << XmlText(detail) << "</li>";
    out << "</ul></details></td>";
    WriteShare(row.totals.lines, out);
    WriteShare(row.totals.functions, out);
    out << "</tr>\n";
  }
  out << "</table>";
  if (rows.size() > kMostRows) {
    out << "<p class=\"warning\">" << rows.size() - kMostRows
        << " more rows are left out; the JSON report has them</p>";
  }
}

// "3, 7-12 and 20". A range may hold lines that touch no memory, but none of the other sort.
std::string Lines(const FileCoverage& file, bool parallel) {
  std::vector<std::string> ranges;
  for (auto first = file.lines.begin(), end = first; first != file.lines.end(); first = end) {
    while (end != file.lines.end() && end->second == first->second) ++end;
    if (first->second != parallel) continue;
    const uint64_t last = std::prev(end)->first;
    ranges.push_back(std::to_string(first->first) +
                     (last == first->first ? "" : "-" + std::to_string(last)));
  }
  return Listed(ranges, kMostListed);
}

std::string FileName(const std::string& path) {
  return path.empty() ? "code with no line table" : path;
}

std::vector<Row> FileRows(const Report& report, const std::map<std::string, FileCoverage>& files) {
  std::map<std::pair<std::string, bool>, std::vector<std::string>> functions;
  for (const CoveredFunction& function : report.parallel_coverage) {
    if (function.kernel.empty())
      functions[{function.file, function.parallel}].push_back(ShortName(function.name));
  }
  std::vector<Row> rows;
  for (const auto& [path, file] : files) {
    Row& row = rows.emplace_back(FileName(path), CoverageTotals{file.Lines(), file.functions});
    for (const bool parallel : {true, false}) {
      const std::string how = parallel ? " that ran in parallel: " : " that only ran alone: ";
      if (const std::string lines = Lines(file, parallel); !lines.empty())
        row.details.push_back("lines" + how + lines);
      if (const auto& names = functions[{path, parallel}]; !names.empty())
        row.details.push_back("functions" + how + Listed(names, kMostListed));
    }
  }
  return rows;
}

Row KernelRow(const std::string& name, const Kernel& kernel,
              const std::map<std::string, FileCoverage>& files) {
  Row row{name, AddUp(files), {}};
  row.details.push_back(Counted(kernel.launches, "launch") + ", " +
                        Counted(kernel.windows, "window") + ", at most " +
                        std::to_string(kernel.most_windows) + " in a launch");
  for (const auto& [path, file] : files) {
    const std::string serial = Lines(file, /*parallel=*/false);
    row.details.push_back(FileName(path) + ": " + std::to_string(file.Lines().parallel) + " of " +
                          Counted(file.lines.size(), "line") +
                          (serial.empty() ? "" : "; only alone: " + serial));
  }
  return row;
}

}  // namespace

void WriteCoverageTables(const Report& report, llvm::raw_ostream& out) {
  if (report.parallel_coverage.empty()) return;
  auto kernels = CoverageByFile(report.parallel_coverage);
  out << "<h2 id=\"coverage\">What ran in parallel</h2><p class=\"dim\">Of the lines and functions "
         "that touched memory, those that ran on two threads, or in two windows of a launch. Code "
         "that never ran is not counted.</p>\n";
  WriteTable("file", FileRows(report, kernels[""]), out);
  std::vector<Row> rows;
  for (const auto& [name, kernel] : report.checked.kernels) {
    if (!name.empty()) rows.push_back(KernelRow(name, kernel, kernels[name]));
  }
  WriteTable("kernel", rows, out);
}

}  // namespace racegate::reports
