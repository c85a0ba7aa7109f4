// Keeps a suppressed or baselined race from hiding another; see docs/suppressions.md.
//
// The runtime lets a statement that runs often stand in for others on the same bytes. So it is told
// which code may be hidden, and that stands in for none. The advice need not be right: a hidden
// race that has a stand-in all the same is a gap.

#ifndef RACEGATE_REPORTS_POLICY_HIDING_H_
#define RACEGATE_REPORTS_POLICY_HIDING_H_

#include <cstdint>
#include <span>

#include "reports/model/model.h"
#include "reports/policy/baseline.h"
#include "reports/policy/gate.h"
#include "reports/policy/suppressions.h"
#include "reports/policy/version1_statements.h"

namespace racegate::reports {

class HidingAdvisor {
 public:
  // `own` is what a process has besides.
  explicit HidingAdvisor(const Policy& policy, Suppressions own = {});

  bool MayHideRaces() const;

  // The records::Hiding bits of one instruction, whose frames come innermost first.
  uint8_t Advise(std::span<const SharedFrame> frames) const;

 private:
  Suppressions suppressions_;
  Baseline baseline_;
  Version1Statements version1_;
};

// Whether this policy hides the occurrence, and with it perhaps a race that it would not hide.
bool MayHideAnother(const Policy& policy, Kind kind, const Occurrence& occurrence);

bool HasStandIn(const Occurrence& occurrence);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_HIDING_H_
