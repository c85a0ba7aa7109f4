// Baseline files: the findings that a team already knows of; see docs/suppressions.md.

#ifndef RACEGATE_REPORTS_POLICY_BASELINE_H_
#define RACEGATE_REPORTS_POLICY_BASELINE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/model/model.h"

namespace racegate::reports {

// Fingerprint to description.
using Baseline = std::map<std::string, std::string>;

// An error reads "FILE:LINE: cause".
llvm::Expected<Baseline> ParseBaseline(std::string_view bytes, const std::string& file);
llvm::Expected<Baseline> LoadBaseline(const std::string& path);

// The statements that a baseline's races are about. A fingerprint does not tell them, so this goes
// by the descriptions.
class BaselinedStatements {
 public:
  explicit BaselinedStatements(const Baseline& baseline);

  bool empty() const { return !has_undescribed_ && code_by_file_.empty(); }
  bool MayInclude(const Frame& frame) const;

 private:
  bool has_undescribed_ = false;
  std::map<std::string, std::vector<std::string>> code_by_file_;  // With no blanks or comments.
};

// Lists the findings that fail, or would without their present baseline.
void WriteBaseline(const Report& report, llvm::raw_ostream& out);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_BASELINE_H_
