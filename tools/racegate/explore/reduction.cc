#include "tools/racegate/explore/reduction.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "tools/racegate/failure.h"

namespace racegate::command {

namespace {

// A token with more is no longer a word that one can paste. A seed then stands for them.
constexpr size_t kMostDeviationsInToken = 32;

// With more, it is worth starting again from another seed.
constexpr size_t kFewDeviations = 3;

class Reducer {
 public:
  Reducer(Runner& runner, const Symptom& symptom, ShrinkingBudget& budget)
      : runner_(runner), symptom_(symptom), budget_(budget) {}

  llvm::Expected<std::optional<Outcome>> Run(const Outcome& found) {
    Trial trial = found.trial;
    trial.head.trace = 1;  // Any but 0 has the steps recorded.
    Trial alone = trial;
    alone.tests = {symptom_.subject};
    const bool has_others = !symptom_.subject.empty() && found.report.checked.tests.size() > 1 &&
                            found.FilterSelectsTests();
    if (!(has_others && Try(alone)) && !Try(trial)) return Result(std::nullopt);
    Outcome simplest = best_;
    spent_until_ = Runner::Clock::now();
    // Leaving deviations out soon gets stuck, since each shifts what the later ones do. So it
    // starts again from seeds that make few.
    for (Trial other = simplest.trial; other.head.seed != 0;) {
      if (Shrink() && best_.trial.deviations.size() <= kMostDeviationsInToken &&
          (simplest.trial.head.seed != 0 ||
           best_.trial.deviations.size() < simplest.trial.deviations.size())) {
        simplest = best_;
      }
      if (simplest.trial.head.seed == 0 && simplest.trial.deviations.size() <= kFewDeviations)
        break;
      do {
        if (!Spend()) return Result(simplest);
        other.head.seed = (other.head.seed + 1) | records::kHoldingSeedBits;
      } while (!Try(other));
    }
    return Result(simplest);
  }

 private:
  llvm::Expected<std::optional<Outcome>> Result(std::optional<Outcome> outcome) {
    if (!error_.empty()) return Failure(error_);
    return outcome;
  }

  // Returns whether one more run may be made.
  bool Spend() {
    const Runner::Clock::time_point now = Runner::Clock::now();
    budget_.time -= now - std::exchange(spent_until_, now);
    if (budget_.runs == 0 || budget_.time.count() < 0 || runner_.interrupted() || !error_.empty())
      return false;
    --budget_.runs;
    return true;
  }

  bool Try(const Trial& trial) {
    llvm::Expected<Outcome> outcome = runner_.Run(trial);
    if (!outcome) error_ = llvm::toString(outcome.takeError());
    if (!outcome || !symptom_.IsIn(*outcome)) return false;
    best_ = std::move(*outcome);
    return true;
  }

  bool TryDeviations(std::vector<records::Deviation> deviations) {
    if (!Try({{best_.trial.head.processors, 0, 0},
              std::move(deviations),
              best_.trial.tests,
              best_.trial.number}))
      return false;
    // Those that the run never came to are of no use.
    if (const reports::ScheduledProcess* process = symptom_.ProcessIn(best_);
        process != nullptr && best_.report.scheduled.size() == 1)
      best_.trial.deviations = process->deviations;
    return true;
  }

  // Turns a seed into its deviations, and leaves out ever smaller runs of those: the latest first,
  // since that keeps the names of the others. Returns false if only the seed shows the symptom.
  bool Shrink() {
    const reports::ScheduledProcess* process = symptom_.ProcessIn(best_);
    if (process == nullptr || process->deviation_count > records::kMostDeviations ||
        !TryDeviations(process->deviations))
      return false;
    const std::vector<records::Deviation>& kept = best_.trial.deviations;
    for (size_t length = kept.size(); length > 0;) {
      const size_t before = kept.size();
      for (size_t end = kept.size(); end > 0;) {
        if (!Spend()) return true;
        const size_t begin = end - std::min(end, length);
        std::vector<records::Deviation> rest = kept;
        rest.erase(rest.begin() + static_cast<ptrdiff_t>(begin),
                   rest.begin() + static_cast<ptrdiff_t>(end));
        TryDeviations(std::move(rest));
        end = std::min(begin, kept.size());
      }
      if (length == 1 && kept.size() == before) break;
      length = std::min((length + 1) / 2, kept.size());
    }
    return true;
  }

  Runner& runner_;
  const Symptom& symptom_;
  ShrinkingBudget& budget_;
  Runner::Clock::time_point spent_until_;
  Outcome best_;
  std::string error_;
};

}  // namespace

bool Symptom::IsIn(const Outcome& outcome) const {
  return fingerprint.empty() ? outcome.failed.contains(subject)
                             : outcome.Find(fingerprint) != nullptr;
}

const reports::ScheduledProcess* Symptom::ProcessIn(const Outcome& outcome) const {
  const auto& processes = outcome.report.scheduled;
  const auto likeliest =
      std::ranges::max_element(processes, {}, [&](const reports::ScheduledProcess& process) {
        return std::tuple(process.fingerprints.contains(fingerprint),
                          process.choices.contains(subject), !process.crash.empty(),
                          process.deviation_count);
      });
  return likeliest != processes.end() ? &*likeliest : nullptr;
}

llvm::Expected<std::optional<Outcome>> Reduce(Runner& runner, const Outcome& found,
                                              const Symptom& symptom, ShrinkingBudget& budget) {
  return Reducer(runner, symptom, budget).Run(found);
}

reports::Schedule ScheduleOf(const Outcome& outcome, const Symptom& symptom,
                             std::optional<bool> repeats) {
  Trial trial = outcome.trial;
  reports::Schedule schedule;
  schedule.number = trial.number;
  schedule.repeats = repeats;
  if (const reports::ScheduledProcess* process = symptom.ProcessIn(outcome)) {
    trial.head.trace = process->trace;
    schedule.processors = process->asked_processors ? trial.head.processors : 0;
    schedule.steps = process->steps;
    schedule.earlier_steps = process->deviation_count - process->steps.size();
  }
  schedule.token = TokenOf(trial);
  return schedule;
}

}  // namespace racegate::command
