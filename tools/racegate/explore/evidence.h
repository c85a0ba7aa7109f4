// Turns outcomes into findings that name their schedules.

#ifndef RACEGATE_TOOLS_RACEGATE_EXPLORE_EVIDENCE_H_
#define RACEGATE_TOOLS_RACEGATE_EXPLORE_EVIDENCE_H_

#include <optional>

#include "reports/model/model.h"
#include "tools/racegate/explore/trial.h"

namespace racegate::command {

// Gives each occurrence the schedule, and the command that replays it. `command` is the user's.
void AttachSchedule(const Outcome& outcome, const Words& command, std::optional<bool> repeats,
                    reports::Finding& finding);

// For a subject that failed in the outcome.
reports::Finding MakeFailure(const Outcome& outcome, const Subject& subject, const Words& command,
                             std::optional<bool> repeats);

// For --replay: attaches the schedule to the findings, and says so if the run has strayed from it.
void ConcludeReplay(const Trial& trial, const Words& command, reports::Report& report);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_EXPLORE_EVIDENCE_H_
