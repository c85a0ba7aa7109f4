// The picture of a finding's schedule on the report page.

#ifndef RACEGATE_REPORTS_WRITERS_SCHEDULE_LANES_H_
#define RACEGATE_REPORTS_WRITERS_SCHEDULE_LANES_H_

#include <string>

#include "reports/model/model.h"

namespace racegate::reports {

// A table with one lane for each thread, and one row for each step. Empty if there is no step.
std::string ScheduleLanes(const Schedule& schedule);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_SCHEDULE_LANES_H_
