// Brings a finding back, and shrinks its schedule to the few deviations that it needs.

#ifndef RACEGATE_TOOLS_RACEGATE_EXPLORE_REDUCTION_H_
#define RACEGATE_TOOLS_RACEGATE_EXPLORE_REDUCTION_H_

#include <optional>
#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/explore/runner.h"
#include "tools/racegate/explore/trial.h"

namespace racegate::command {

// What a run has to show.
struct Symptom {
  std::string fingerprint;  // Empty for a failure.
  Subject subject;

  bool IsIn(const Outcome& outcome) const;
  // The process that shows it; null if there is none.
  const reports::ScheduledProcess* ProcessIn(const Outcome& outcome) const;
};

struct ShrinkingBudget {
  uint32_t runs = 0;
  Runner::Clock::duration time{};
};

// Returns the outcome of the simplest trial found that shows the symptom, or nothing if the same
// schedule does not show it again. What shrinking spends is taken from the budget.
llvm::Expected<std::optional<Outcome>> Reduce(Runner& runner, const Outcome& found,
                                              const Symptom& symptom, ShrinkingBudget& budget);

// The schedule of the process that shows the symptom, with a token that a replay can check.
reports::Schedule ScheduleOf(const Outcome& outcome, const Symptom& symptom,
                             std::optional<bool> repeats);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_EXPLORE_REDUCTION_H_
