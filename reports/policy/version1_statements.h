// The statements that the races of a version 1 baseline are about. A fingerprint does not tell
// them, so this goes by the descriptions.

#ifndef RACEGATE_REPORTS_POLICY_VERSION1_STATEMENTS_H_
#define RACEGATE_REPORTS_POLICY_VERSION1_STATEMENTS_H_

#include <map>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

class Version1Statements {
 public:
  // Fingerprint to description.
  explicit Version1Statements(const std::map<std::string, std::string>& lines);

  bool empty() const { return !has_undescribed_ && code_by_file_.empty(); }
  bool MayInclude(const Frame& frame) const;

 private:
  bool has_undescribed_ = false;
  std::map<std::string, std::vector<std::string>> code_by_file_;  // With no blanks or comments.
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_VERSION1_STATEMENTS_H_
