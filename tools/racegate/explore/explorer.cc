#include "tools/racegate/explore/explorer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "reports/findings/causes.h"
#include "reports/findings/identity.h"
#include "reports/sources/stable_hash.h"
#include "tools/racegate/explore/evidence.h"

namespace racegate::command {

namespace {

using reports::Finding;
using reports::Kind;

constexpr uint32_t kFirstProcessors = 4;
constexpr uint32_t kLongestRound = 256;
// Later findings are only brought back, since a mend of the first ones often ends them too.
constexpr uint32_t kMostShrunkCauses = 8;
constexpr ShrinkingBudget kBudgetOfCause = {250, std::chrono::seconds(10)};
// As much of a filter as fits into a variable.
constexpr size_t kMostFilterBytes = 100'000;

uint64_t Hash(uint64_t first, uint64_t second) {
  return reports::StableHash(llvm::utohexstr(second), first);
}

// Every other schedule has a few processors, which meet most often and cost least. The rest go
// through all counts: first the primes and the large ones, which split work worst.
uint32_t ProcessorsFor(uint64_t seed, uint32_t index) {
  constexpr std::array<uint32_t, 4> kFew = {2, 3, 4, 5};
  if (index % 2 == 0) return kFew[Hash(seed, index) % kFew.size()];
  std::vector<uint32_t> counts = {7, 1, 13, 8, 64, 3, 6, 31, 16, 5, 2, 4};
  const auto fixed = static_cast<ptrdiff_t>(counts.size());
  for (uint32_t count = 1; count <= records::kMostProcessors; ++count) {
    if (!llvm::is_contained(counts, count)) counts.push_back(count);
  }
  std::ranges::sort(counts.begin() + fixed, counts.end(), {},
                    [&](uint32_t count) { return Hash(~seed, count); });
  return counts[index / 2 % counts.size()];
}

// The first departure from the usual schedule holds every thread that returns to a driver, and no
// other. So calls that the driver makes side by side meet at once, whatever the seed.
uint64_t SeedFor(uint64_t seed, uint32_t index) {
  const uint64_t drawn = Hash(Hash(1, seed), index);
  return (index == 1 ? (drawn & ~records::kHoldingSeedBits) | records::kAllDriverHoldsBits
                     : drawn) |
         1;
}

// Equal for occurrences that every suppression and baseline treats alike.
uint64_t HashOf(const Finding& finding, const reports::Occurrence& occurrence) {
  uint64_t stacks = 0;
  for (const reports::Stack& stack : occurrence.Stacks()) {
    uint64_t hash = 0;
    for (const reports::SharedFrame& frame : stack.frames())
      hash = Hash(reports::StableHash(frame->module, hash), frame->offset);
    stacks += hash;
  }
  std::string object;
  if (const std::optional<reports::Race>& race = occurrence.race) {
    object = race->object.name;
    for (const std::string& name : race->other_globals) object += " " + name;
    stacks += reports::ObjectKey(race->object);
    for (const reports::Object& other : race->other_objects) stacks += reports::ObjectKey(other);
  }
  return reports::StableHash(finding.fingerprint + " " + occurrence.test + " " + object, stacks);
}

// The tests that a crash or a deadlock has kept from running.
std::optional<Trial> RestOf(const Outcome& outcome) {
  Trial rest = outcome.trial;
  const size_t ran = std::erase_if(rest.tests, [&](const std::string& test) {
    return outcome.report.checked.tests.contains(test);
  });
  return ran != 0 && !rest.tests.empty() && outcome.status != 0 && !outcome.was_stopped
             ? std::optional(rest)
             : std::nullopt;
}

std::string NameOf(const Subject& subject) {
  return subject.empty() ? "The command" : "Test " + subject;
}

}  // namespace

Trial FirstTrial() { return {.head = {kFirstProcessors, 0, 0}, .number = 1}; }

llvm::Expected<reports::Report> Explorer::Run(reports::Report first,
                                              Runner::Clock::time_point start) {
  reports::Run run = std::exchange(first.runs, {}).front();
  Outcome outcome;
  outcome.trial = FirstTrial();
  outcome.status = static_cast<int>(run.status);
  outcome.report = std::move(first);
  outcome.SortSubjects();
  // Its output went to the user, so it is not known which tests failed. It is run again to see.
  first_passed_ = outcome.passed.contains("");
  const bool has_failed = !std::exchange(outcome.failed, {}).empty();
  const bool has_skipped_tests = llvm::any_of(
      outcome.report.scheduled, [](const auto& process) { return !process.last_test.empty(); });
  outcome.passed.clear();
  explored_ = {.seed = options_.seed, .schedules = 1, .processors = {}};
  if (llvm::Error error = TakeIn(std::move(outcome))) return error;
  if (has_failed && Plan(1)) {
    if (llvm::Error error = RunRound({FirstTrial()}, Runner::Clock::time_point::max()))
      return error;
  }

  const Runner::Clock::time_point last_start = options_.time == std::chrono::milliseconds::max()
                                                   ? Runner::Clock::time_point::max()
                                                   : start + options_.time;
  const uint32_t limit = options_.schedules != 0 ? options_.schedules : UINT32_MAX;
  const auto goes_on = [&] {
    return llvm::any_of(
        subjects_, [&](const auto& entry) { return HasOtherSchedules(entry.first, std::nullopt); });
  };
  for (uint32_t index = 1;
       index < limit && !is_over_ && goes_on() && Runner::Clock::now() < last_start;) {
    if (runner_.interrupted()) {
      Lose("A signal ended the run before its last schedule.");
      break;
    }
    std::vector<Trial> trials;
    for (const uint32_t end =
             index + std::min({std::max(index / 2, 4U), kLongestRound, limit - index});
         index < end; ++index) {
      if (std::optional<Trial> trial = Plan(index)) trials.push_back(std::move(*trial));
    }
    if (llvm::Error error = RunRound(std::move(trials), last_start)) return error;
    status_line_.Show(
        llvm::formatv("racegate: schedules {0}, findings {1}", explored_.schedules, failing_.size())
            .str());
  }
  status_line_.Hide();

  // A failure that is a finding decides the status as any other does, so it can be suppressed.
  if (has_failed && !usual_failures_.empty() &&
      std::ranges::includes(schedule_failures_, usual_failures_)) {
    run.status = 0;
    if (has_skipped_tests)
      Lose("The first run ended inside a test, so the tests after it never ran.");
  }

  explored_.complete = !subjects_.empty() && given_up_.empty() && !goes_on();
  run.explored = explored_;
  reports::Report report = merger_.Finish();
  report.runs = {run};
  return report;
}

bool Explorer::HasOtherSchedules(const Subject& subject, std::optional<uint32_t> processors) const {
  const ChoiceTree& tree = subjects_.at(subject);
  // What runs outside the tests runs with any of them.
  if (subject.empty() && subjects_.size() > 1 && can_choose_tests_ && !explored_.tests.empty())
    return false;
  return !given_up_.contains(subject) &&
         !(processors ? tree.IsComplete(*processors) : tree.IsComplete());
}

std::optional<Trial> Explorer::Plan(uint32_t index) const {
  Trial trial{{ProcessorsFor(options_.seed, index), SeedFor(options_.seed, index), 0}};
  trial.number = index + 1;
  size_t filter_bytes = 0;
  for (const auto& [subject, tree] : subjects_) {
    if (HasOtherSchedules(subject, trial.head.processors))
      filter_bytes += trial.tests.insert(subject).first->size() + 1;
  }
  if (trial.tests.empty()) return std::nullopt;
  trial.tests.erase("");
  if (!can_choose_tests_ || filter_bytes > kMostFilterBytes) trial.tests.clear();
  return trial;
}

llvm::Error Explorer::RunRound(std::vector<Trial> trials, Runner::Clock::time_point last_start) {
  for (bool are_rests = false; !trials.empty(); are_rests = true) {
    llvm::Expected<std::vector<Outcome>> outcomes = runner_.RunAll(trials, last_start);
    if (!outcomes) return outcomes.takeError();
    trials.clear();
    for (Outcome& outcome : *outcomes) {
      const bool is_usual = outcome.trial.head.seed == 0;
      if (is_usual) usual_failures_ = outcome.failed;
      if (!is_usual && !are_rests) ++explored_.schedules;
      explored_.tests.insert(outcome.trial.tests.begin(), outcome.trial.tests.end());
      if (std::optional<Trial> rest = RestOf(outcome)) trials.push_back(std::move(*rest));
      if (llvm::Error error = TakeIn(std::move(outcome))) return error;
    }
  }
  return ConcludeFailures();
}

llvm::Error Explorer::TakeIn(Outcome outcome) {
  TakeInChoices(outcome);
  if (outcome.was_stopped && !runner_.interrupted()) {
    Lose("Under the schedule " + TokenOf(outcome.trial) +
         " the command did not end in time. Pass that to --replay to see why, or raise --timeout.");
    is_over_ = true;
  }
  std::optional<Outcome> reduced;
  for (const Finding& finding : outcome.report.findings) {
    if (llvm::Error error = TakeInFinding(outcome, finding, reduced)) return error;
  }
  passed_.insert(outcome.passed.begin(), outcome.passed.end());
  for (const Subject& subject : outcome.failed) {
    if (!concluded_failures_.contains(subject)) open_failures_.try_emplace(subject, outcome);
  }
  outcome.report.findings.clear();
  outcome.report.scheduled.clear();
  merger_.Add(std::move(outcome.report));
  return llvm::Error::success();
}

void Explorer::TakeInChoices(const Outcome& outcome) {
  const uint32_t processors = outcome.trial.head.processors;
  std::map<Subject, reports::TestChoices> joined;
  can_choose_tests_ &= outcome.FilterSelectsTests();
  for (const reports::ScheduledProcess& process : outcome.report.scheduled) {
    if (process.asked_processors) explored_.processors.insert(processors);
    for (const auto& [subject, choices] : process.choices) {
      const bool has_choices = choices.count != 0 || choices.asked_processors;
      // A filter would keep a program whose tests are not known from running any.
      if (process.choices.size() == 1 && subject.empty() && has_choices &&
          outcome.trial.tests.empty())
        can_choose_tests_ = false;
      // The choices of several processes come in no fixed order, and so cannot be listed.
      reports::TestChoices& all = joined[subject];
      if (choices.count != 0)
        all.listed = all.count == 0 ? choices.listed : std::vector<uint64_t>();
      all.count += choices.count;
      all.asked_processors |= choices.asked_processors;
    }
  }
  for (const auto& [subject, choices] : joined) subjects_[subject].Add(processors, choices);
}

llvm::Error Explorer::TakeInFinding(const Outcome& outcome, Finding finding,
                                    std::optional<Outcome>& reduced) {
  const bool fails = reports::SetStatus(policy_, finding);
  if (fails && finding.kind == Kind::kDeadlock)
    given_up_.insert(outcome.deadlocked.begin(), outcome.deadlocked.end());
  if (!fails || !failing_.insert(finding.fingerprint).second) {
    if (finding.kind < Kind::kLoss)
      AttachSchedule(outcome, runner_.command(), std::nullopt, finding);
    Keep(std::move(finding));
    return llvm::Error::success();
  }
  // One schedule often shows several findings.
  const Symptom symptom{finding.fingerprint, finding.occurrences.front().test};
  if (!reduced || !symptom.IsIn(*reduced)) {
    if (llvm::Error error = Reduce(runner_, outcome, symptom, BudgetFor(finding)).moveInto(reduced))
      return error;
  }
  // Fewer deviations may lead to another caller, which a suppression hides.
  Finding again = reduced ? *reduced->Find(finding.fingerprint) : finding;
  const bool repeats = reduced && reports::SetStatus(policy_, again);
  if (repeats) finding = std::move(again);
  AttachSchedule(repeats ? *reduced : outcome, runner_.command(),
                 reduced && !repeats ? std::nullopt : std::optional(repeats), finding);
  Keep(std::move(finding));
  return llvm::Error::success();
}

llvm::Error Explorer::ConcludeFailures() {
  for (auto& [subject, outcome] : std::exchange(open_failures_, {})) {
    // The usual schedule may pass, where the others so far have not.
    if (!passed_.contains(subject) && first_passed_) {
      Trial usual = FirstTrial();
      usual.tests = outcome.trial.tests;
      llvm::Expected<Outcome> control = runner_.Run(usual);
      if (!control) return control.takeError();
      passed_.insert(control->passed.begin(), control->passed.end());
    }
    if (passed_.contains(subject)) {
      if (llvm::Error error = ConcludeFailure(subject, outcome)) return error;
    } else if (first_passed_) {
      Lose(NameOf(subject) +
           " passed the first time, but fails under the same schedule when it is run again. Later "
           "runs read no input, and find the files that earlier ones left.");
      given_up_.insert(subject);
    } else {
      open_failures_.try_emplace(subject, std::move(outcome));
      continue;
    }
    concluded_failures_.insert(subject);
  }
  is_over_ |= given_up_.contains("");
  return llvm::Error::success();
}

llvm::Error Explorer::ConcludeFailure(const Subject& subject, const Outcome& outcome) {
  // One that is hidden is only confirmed.
  Finding unconfirmed = MakeFailure(outcome, subject, runner_.command(), std::nullopt);
  llvm::Expected<std::optional<Outcome>> reduced =
      Reduce(runner_, outcome, {"", subject},
             reports::SetStatus(policy_, unconfirmed) ? BudgetFor(unconfirmed) : no_budget_);
  if (!reduced) return reduced.takeError();
  const std::optional<Outcome>& again = *reduced;
  if (!again) {
    Lose(NameOf(subject) + " failed under the schedule " + TokenOf(outcome.trial) +
         ", but not when that was replayed. It depends on something that racegate does not "
         "control, such as real time, input, or a file that its other runs use too; --jobs 1 runs "
         "one at a time.");
    return llvm::Error::success();
  }
  Finding finding = MakeFailure(*again, subject, runner_.command(), true);
  schedule_failures_.insert(subject);
  if (reports::SetStatus(policy_, finding)) {
    failing_.insert(finding.fingerprint);
    given_up_.insert(subject);
  }
  Keep(std::move(finding));
  return llvm::Error::success();
}

// One cause may have hundreds of pairs of statements, each of which comes as a finding.
ShrinkingBudget& Explorer::BudgetFor(const Finding& finding) {
  const std::vector<uint64_t> links = reports::LinksOf(finding.kind, finding.occurrences.front());
  auto cause = std::ranges::find_if(shrunk_, [&](const ShrunkCause& known) {
    return llvm::any_of(links, [&](uint64_t link) { return known.links.contains(link); });
  });
  if (cause == shrunk_.end()) {
    if (shrunk_.size() == kMostShrunkCauses) return no_budget_;
    cause = shrunk_.insert(cause, {{}, kBudgetOfCause});
  }
  cause->links.insert(links.begin(), links.end());
  return cause->budget;
}

void Explorer::Keep(Finding finding) {
  std::erase_if(finding.occurrences, [&](const reports::Occurrence& occurrence) {
    return !occurrences_.insert(HashOf(finding, occurrence)).second;
  });
  if (finding.occurrences.empty()) return;
  if (reports::SetStatus(policy_, finding)) {
    text_.WriteFinding(finding);
    if (options_.halt_on_finding && !std::exchange(is_over_, true))
      Lose("the run was ended by --halt-on-finding");
  }
  reports::Report report;
  report.findings.push_back(std::move(finding));
  merger_.Add(std::move(report));
}

void Explorer::Lose(const std::string& text) {
  reports::Report report;
  reports::AddLoss(report, text);
  merger_.Add(std::move(report));
}

}  // namespace racegate::command
