// racegate run --explore: runs the command under many schedules, and keeps what is new in each.
//
// Schedules are tried in rounds, and what a round finds counts only from the next. So which are
// tried depends on the seed alone, and not on the machine's speed or its number of processors.

#ifndef RACEGATE_TOOLS_RACEGATE_EXPLORE_EXPLORER_H_
#define RACEGATE_TOOLS_RACEGATE_EXPLORE_EXPLORER_H_

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "llvm/Support/Error.h"
#include "reports/findings/merge.h"
#include "reports/policy/gate.h"
#include "reports/writers/text_writer.h"
#include "tools/racegate/explore/choice_tree.h"
#include "tools/racegate/explore/reduction.h"
#include "tools/racegate/explore/runner.h"
#include "tools/racegate/terminal.h"

namespace racegate::command {

struct ExploreOptions {
  uint32_t schedules = 0;  // 0 for no limit.
  std::chrono::milliseconds time = std::chrono::milliseconds::max();
  uint64_t seed = 0;
  bool halt_on_finding = false;
};

// The schedule of the run whose output the user sees.
Trial FirstTrial();

class Explorer {
 public:
  Explorer(const ExploreOptions& options, const reports::Policy& policy, Runner& runner,
           reports::TextWriter& text, StatusLine& status_line)
      : options_(options),
        policy_(policy),
        runner_(runner),
        text_(text),
        status_line_(status_line) {}

  // `first` is the report of FirstTrial, which began at `start`. Returns that of all, before the
  // policy is applied. Call it once.
  llvm::Expected<reports::Report> Run(reports::Report first, Runner::Clock::time_point start);

 private:
  struct ShrunkCause {
    std::set<uint64_t> links;
    ShrinkingBudget budget;
  };

  bool HasOtherSchedules(const Subject& subject, std::optional<uint32_t> processors) const;
  std::optional<Trial> Plan(uint32_t index) const;
  llvm::Error RunRound(std::vector<Trial> trials, Runner::Clock::time_point last_start);

  llvm::Error TakeIn(Outcome outcome);
  void TakeInChoices(const Outcome& outcome);
  llvm::Error TakeInFinding(const Outcome& outcome, reports::Finding finding,
                            std::optional<Outcome>& reduced);
  llvm::Error ConcludeFailures();
  llvm::Error ConcludeFailure(const Subject& subject, const Outcome& outcome);
  ShrinkingBudget& BudgetFor(const reports::Finding& finding);
  void Keep(reports::Finding finding);
  void Lose(const std::string& text);

  const ExploreOptions& options_;
  const reports::Policy& policy_;
  Runner& runner_;
  reports::TextWriter& text_;
  StatusLine& status_line_;

  reports::Merger merger_;
  reports::Exploration explored_;
  std::map<Subject, ChoiceTree> subjects_;
  bool can_choose_tests_ = true;  // Every checked process names its tests.
  std::set<Subject> given_up_;    // They fail the run already.
  bool is_over_ = false;

  std::set<std::string> failing_;   // Fingerprints.
  std::set<uint64_t> occurrences_;  // Hashes of those that are kept.
  std::vector<ShrunkCause> shrunk_;
  ShrinkingBudget no_budget_;

  bool first_passed_ = false;
  std::set<Subject> usual_failures_;  // Under the first schedule, when its output was kept.
  std::set<Subject> passed_;          // In a later run than the first.
  std::map<Subject, Outcome> open_failures_;
  std::set<Subject> concluded_failures_;
  std::set<Subject> schedule_failures_;  // Those of them that became findings.
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_EXPLORE_EXPLORER_H_
