// The report for a terminal or a log.

#ifndef RACEGATE_REPORTS_WRITERS_TEXT_WRITER_H_
#define RACEGATE_REPORTS_WRITERS_TEXT_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "llvm/Support/raw_ostream.h"
#include "reports/model/model.h"

namespace racegate::reports {

struct TextOptions {
  bool color = false;
  // Past this many, findings are only counted. Gaps, notes and each list have the same allowance.
  size_t most_findings = 50;
};

class TextWriter {
 public:
  TextWriter(llvm::raw_ostream& out, TextOptions options) : out_(out), options_(options) {}

  // Shows a finding as it happens, unless one with its cause was shown or the allowance is spent.
  void WriteFinding(const Finding& finding);

  // Shows the failing findings that are left, the gaps, the notes and the summary.
  void WriteReport(const Report& report);

 private:
  // Writes what is not yet shown of it. Returns false if the allowance is spent.
  bool Show(const Finding& finding);

  llvm::raw_ostream& out_;
  TextOptions options_;
  std::map<std::string, size_t> shown_;  // Fingerprint to the number of its pairs.
  std::set<uint64_t> shown_pairs_;       // Those shown with their stacks.
  std::set<uint64_t> earlier_links_;     // Of all that have happened; see LinksOf.
};

// One finding, with no colour.
std::string FindingText(const Finding& finding);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_TEXT_WRITER_H_
