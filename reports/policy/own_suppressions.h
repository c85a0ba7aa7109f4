// The suppressions that one process has through ThreadSanitizer's settings, such as TSAN_OPTIONS.
//
// They hide that process's findings alone, and the options of a later `racegate report` do not undo
// them. A report lists such an entry with a comment that names the setting, which no other has.

#ifndef RACEGATE_REPORTS_POLICY_OWN_SUPPRESSIONS_H_
#define RACEGATE_REPORTS_POLICY_OWN_SUPPRESSIONS_H_

#include <optional>
#include <string>
#include <string_view>

#include "reports/model/model.h"
#include "reports/policy/suppressions.h"

namespace racegate::reports {

class OwnSuppressions {
 public:
  // A bad line is a gap in the report. `file` is empty for text that is built in.
  void Add(const std::string& setting, const std::string& file, std::string_view text,
           Report& report);
  void Apply(Finding& finding) const;
  const std::optional<Suppressor>& suppressor() const { return suppressor_; }

  // Those of all the report's processes, for the findings that no single process has made.
  static OwnSuppressions Of(const Report& report);

 private:
  void Add(Suppressions more);

  std::optional<Suppressor> suppressor_;
};

// Whether an entry, as a report lists it, is a process's own.
bool IsOwnSuppression(std::string_view entry);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_OWN_SUPPRESSIONS_H_
