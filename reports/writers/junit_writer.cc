// JUnit XML, as Jenkins and GitLab read it; see docs/ci.md.

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "reports/findings/wording.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "reports/writers/summary.h"
#include "reports/writers/text_writer.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

// GitLab refuses a file past 30 MB, so later cases have only their titles, and the last are only
// counted, by the gate's case.
constexpr size_t kMostDetailedCases = 2000;
constexpr size_t kMostCases = 25'000;

void WriteCase(const Finding& finding, bool detailed, llvm::raw_ostream& out) {
  const std::vector<const Frame*> places = PlacesOf(finding);
  const bool has_file = !places.empty() && !places[0]->file.empty();
  const std::string kind = KindName(finding.kind);
  out << "    <testcase classname=\"racegate." << kind << "\" name=\"" << kind << " "
      << finding.fingerprint << "\" time=\"0\"";
  if (has_file) out << " file=\"" << XmlText(places[0]->file) << "\"";
  const char* outcome = finding.status == Status::kFailing     ? "failure"
                        : finding.status == Status::kNoVerdict ? "error"
                                                               : "skipped";
  const std::string prefix =
      finding.status > Status::kNoVerdict ? StatusName(finding.status) + ": " : "";
  out << ">\n      <" << outcome << " message=\"" << XmlText(prefix + Title(finding)) << "\">";
  if (detailed && finding.status <= Status::kNote) {
    const std::string text = FindingText(finding);
    for (llvm::StringRef line : llvm::split(llvm::StringRef(text).rtrim(), '\n')) {
      out << XmlText(line) << "\n";
    }
  }
  out << "</" << outcome << ">\n    </testcase>\n";
}

}  // namespace

// One case for each finding, and one for the gate, which passes exactly when the status is 0.
void WriteJunit(const Report& report, llvm::raw_ostream& out) {
  const auto cases = llvm::ArrayRef(report.findings).take_front(kMostCases);
  const auto count = [&](Status status) {
    return static_cast<size_t>(std::ranges::count(cases, status, &Finding::status));
  };
  const bool failed = ExitStatus(report) != 0;
  const size_t failures = count(Status::kFailing);
  const size_t errors = count(Status::kNoVerdict);
  const std::string totals = "name=\"racegate\" tests=\"" + std::to_string(cases.size() + 1) +
                             "\" failures=\"" + std::to_string(failures + (failed ? 1 : 0)) +
                             "\" errors=\"" + std::to_string(errors) + "\" skipped=\"" +
                             std::to_string(cases.size() - failures - errors) + "\" time=\"0\"";
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites " << totals << ">\n  <testsuite "
      << totals << ">\n";
  for (size_t i = 0; i < cases.size(); ++i) WriteCase(cases[i], i < kMostDetailedCases, out);
  out << "    <testcase classname=\"racegate.gate\" name=\"gate\" time=\"0\">\n";
  if (failed) out << "      <failure message=\"" << XmlText(Verdict(report)) << "\"/>\n";
  out << "      <system-out>";
  if (cases.size() < report.findings.size()) {
    out << report.findings.size() - cases.size() << " more cases are left out\n";
  }
  for (const SummaryItem& item : Summarize(report, kMostDetailedCases)) {
    out << XmlText(item.text) << "\n";
    for (const std::string& detail : item.details) out << "  " << XmlText(detail) << "\n";
  }
  out << "</system-out>\n    </testcase>\n  </testsuite>\n</testsuites>\n";
}

}  // namespace racegate::reports
