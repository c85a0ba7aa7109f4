#include "reports/policy/own_suppressions.h"

#include <set>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "reports/findings/merge.h"
#include "reports/policy/gate.h"

namespace racegate::reports {
namespace {

// The parser drops comments, so no pattern has this in it.
constexpr std::string_view kComment = " # from ";

}  // namespace

void OwnSuppressions::Add(const std::string& setting, const std::string& file,
                          std::string_view text, Report& report) {
  llvm::Expected<Suppressions> entries = ParseSuppressions(text, file.empty() ? setting : file);
  if (!entries) {
    return AddLoss(report, "The suppressions from " + setting +
                               " were not used: " + llvm::toString(entries.takeError()));
  }
  for (Suppression& entry : *entries) {
    entry.comment = std::string(kComment) + setting;
    report.unused_suppressions.insert(entry.Text());
  }
  Add(std::move(*entries));
}

void OwnSuppressions::Add(Suppressions more) {
  if (suppressor_)
    more.insert(more.begin(), suppressor_->entries().begin(), suppressor_->entries().end());
  suppressor_.emplace(std::move(more));
}

void OwnSuppressions::Apply(Finding& finding) const {
  if (!suppressor_) return;
  for (Occurrence& occurrence : finding.occurrences)
    occurrence.suppressed_by = suppressor_->FirstMatch(finding.kind, occurrence);
  Settle(finding);
}

OwnSuppressions OwnSuppressions::Of(const Report& report) {
  std::set<std::string> listed = report.unused_suppressions;
  for (const Finding& finding : report.findings) {
    for (const Occurrence& occurrence : finding.occurrences)
      listed.insert(occurrence.suppressed_by);
  }
  Suppressions entries;
  for (const std::string& text : llvm::make_filter_range(listed, IsOwnSuppression)) {
    const size_t comment = text.find(kComment);
    const auto [type, pattern] = llvm::StringRef(text).take_front(comment).split(':');
    entries.push_back({type.str(), pattern.str(), text.substr(comment)});
  }
  OwnSuppressions all;
  if (!entries.empty()) all.Add(std::move(entries));
  return all;
}

bool IsOwnSuppression(std::string_view entry) {
  return entry.find(kComment) != std::string_view::npos;
}

}  // namespace racegate::reports
