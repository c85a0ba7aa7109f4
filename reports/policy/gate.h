// Decides which findings fail, and so the exit status.

#ifndef RACEGATE_REPORTS_POLICY_GATE_H_
#define RACEGATE_REPORTS_POLICY_GATE_H_

#include <optional>
#include <string>
#include <vector>

#include "reports/model/model.h"
#include "reports/policy/baseline.h"
#include "reports/policy/suppressions.h"

namespace racegate::reports {

inline constexpr int kExitFindings = 66;
inline constexpr int kExitNoVerdict = 67;

// Where a part is absent, a merged report keeps what its runs decided.
struct Policy {
  std::optional<Suppressor> suppressions;
  std::optional<Baseline> baseline;
  bool strict_lock_order = false;
  std::vector<std::string> required_instrumented;  // "libfoo.so.1", "libfoo", "foo" or a path.
  std::vector<std::string> trusted;                // The same, or an archive or an object.
  bool all_schedules = false;  // The run had that option, so a rerun needs it too.

  std::vector<std::string> required_parallel = {};  // Patterns, as a suppression's.
};

// Sets the status of one finding, as it arrives, and returns whether it fails.
bool SetStatus(const Policy& policy, Finding& finding);

// Joins the lock graphs of all tests, sets every status, and lists the entries that were not
// needed. The last step before a report is written.
void ApplyPolicy(const Policy& policy, Report& report);

// The argument of --trust or --check that names the code; empty if there is none.
std::string FindEntry(const std::vector<std::string>& libraries, const UncheckedCode& code);

// Records a gap that only the caller knows of, such as a timeout. A clean run then gives 67.
void AddLoss(Report& report, const std::string& text);

// Records something that is worth telling, but no reason to fail.
void AddNote(Report& report, const std::string& text);

// 66, else the first failed command's own status, else 67, else 0.
int ExitStatus(const Report& report);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_GATE_H_
