// One run of the command under one schedule, and what came of it.

#ifndef RACEGATE_TOOLS_RACEGATE_EXPLORE_TRIAL_H_
#define RACEGATE_TOOLS_RACEGATE_EXPLORE_TRIAL_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/records/schedule.h"
#include "reports/model/model.h"
#include "tools/racegate/supervisor.h"
#include "tools/racegate/words.h"

namespace racegate::command {

struct Trial {
  records::ScheduleHead head;
  std::vector<records::Deviation> deviations = {};
  std::set<std::string> tests = {};  // The GoogleTest tests to run; all if it is empty.
  uint32_t number = 0;               // Of the schedule that it is, or was shrunk from.
};

std::string TokenOf(const Trial& trial);
std::optional<Trial> ParseTrial(std::string_view token);

// The command and its variables, as they are for the trial.
Words CommandFor(const Trial& trial, Words command);
Variables VariablesFor(const Trial& trial, Variables variables);

// A test, or with the empty name the command as a whole.
using Subject = std::string;

struct Outcome {
  Trial trial;
  int status = 0;
  bool was_stopped = false;  // By us, so its status is not its own.
  reports::Report report;
  std::string output;  // Its end.

  std::set<Subject> passed;
  std::set<Subject> failed;
  std::set<Subject> deadlocked;

  // Fills in those three.
  void SortSubjects();
  // Whether all the tests that are subjects are GoogleTest's.
  bool FilterSelectsTests() const;
  const reports::Finding* Find(const std::string& fingerprint) const;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_EXPLORE_TRIAL_H_
