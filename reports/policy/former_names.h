// The first baselines of version 2 name frames with no line otherwise: a stripped one by its offset
// in its module, and one in assembly by the nearest label.

#ifndef RACEGATE_REPORTS_POLICY_FORMER_NAMES_H_
#define RACEGATE_REPORTS_POLICY_FORMER_NAMES_H_

#include <optional>

#include "reports/model/model.h"

namespace racegate::reports {

// The occurrence as such a baseline knows it; nothing if that is no different.
std::optional<Occurrence> WithFormerNames(const Occurrence& occurrence);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_FORMER_NAMES_H_
