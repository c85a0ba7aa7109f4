// What a finding says of its schedule, and of a run that failed under one.

#ifndef RACEGATE_REPORTS_FINDINGS_SCHEDULE_WORDING_H_
#define RACEGATE_REPORTS_FINDINGS_SCHEDULE_WORDING_H_

#include <string>
#include <vector>

#include "reports/findings/wording.h"
#include "reports/model/model.h"

namespace racegate::reports {

// One sentence, such as "thread 1 is held up before an atomic load, and thread 2 runs".
std::string Describe(const ScheduleStep& step);

// A few words for each of the step's two threads, for a picture of their lanes.
std::string OwnPart(const ScheduleStep& step);
std::string OtherPart(const ScheduleStep& step);

// What the thread waits on or for, such as "waits on 'ready' to be notified".
std::string DescribeWait(const ThreadState& state);

// Adds the facts, steps and advice.
void ExplainSchedule(const Schedule& schedule, Explanation& explanation);
void ExplainFailure(const FailedRun& failure, Explanation& explanation);

// For the summary.
std::string DescribeSchedules(const std::vector<Run>& runs);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_SCHEDULE_WORDING_H_
