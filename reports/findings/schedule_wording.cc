#include "reports/findings/schedule_wording.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "reports/findings/overlap_wording.h"
#include "reports/text/escape.h"

namespace racegate::reports {

namespace {

constexpr int64_t kSignalStatusBase = 128;

// Where a thread is, in the order of Operation.
constexpr std::array kPlaceWords = {"before it starts",
                                    "before an atomic load",
                                    "before an atomic store",
                                    "before an atomic update",
                                    "before a fence",
                                    "at a lock",
                                    "before an unlock",
                                    "at a wait on a condition variable",
                                    "before a notification",
                                    "at a wait on a semaphore",
                                    "before a semaphore's post",
                                    "at a barrier",
                                    "at a futex wait",
                                    "before a futex wake",
                                    "before a one-time initialization",
                                    "at a hand-over",
                                    "before a window",
                                    "after it creates a thread",
                                    "at a join",
                                    "in a sleep",
                                    "at a yield",
                                    "in a spin loop",
                                    "at a system call",
                                    "before it ends"};

std::string PlaceWord(const Whereabouts& whereabouts) {
  return kPlaceWords[static_cast<size_t>(whereabouts.operation)];
}

std::string Value(uint64_t value) {
  constexpr uint64_t kLargestDecimal = 1'000'000;
  return value <= kLargestDecimal ? std::to_string(value) : Hex(value);
}

std::string At(const Whereabouts& whereabouts) {
  const Frame* place = whereabouts.stack.Place();
  return place != nullptr && place->origin == Origin::kUser ? " at " + Location(*place) : "";
}

Stack UsersPart(const Stack& stack) {
  std::vector<SharedFrame> frames;
  std::ranges::copy_if(stack.frames(), std::back_inserter(frames),
                       [](const SharedFrame& frame) { return frame->origin == Origin::kUser; });
  return Stack(std::move(frames));
}

// "1 to 4, 7 and 64".
std::string Ranges(const std::set<uint64_t>& numbers) {
  std::vector<std::string> ranges;
  for (auto at = numbers.begin(); at != numbers.end();) {
    const uint64_t first = *at;
    uint64_t last = first;
    for (++at; at != numbers.end() && *at == last + 1; ++at) ++last;
    ranges.push_back(std::to_string(first) + (last == first ? "" : " to " + std::to_string(last)));
  }
  return Listed(ranges, ranges.size());
}

}  // namespace

std::string OwnPart(const ScheduleStep& step) {
  switch (step.departure) {
    case Departure::kSwitch:
    case Departure::kEarlyWake:
      return step.own.operation == Operation::kEnd ? "is at its end"
                                                   : "stops " + PlaceWord(step.own);
    case Departure::kHold:
      return "stops " + PlaceWord(step.own) + " for as long as others can run";
    case Departure::kOtherWaiter:
      return "wakes one waiter";
    case Departure::kStaleLoad:
      return "loads the older value " + Value(step.value);
    case Departure::kOvertakenStore:
      return "stores " + Value(step.value) + ", which does not last";
    case Departure::kFailedExchange:
      break;
  }
  return "sees a weak compare-exchange fail with no cause";
}

std::string OtherPart(const ScheduleStep& step) {
  switch (step.departure) {
    case Departure::kSwitch:
    case Departure::kHold:
      return step.other && step.other->operation == Operation::kStart ? "starts" : "goes on";
    case Departure::kEarlyWake:
      return "ends its sleep";
    case Departure::kOtherWaiter:
      return "is the one woken";
    case Departure::kStaleLoad:
      return "has already stored " + Value(step.newest);
    case Departure::kOvertakenStore:
      return "has stored " + Value(step.newest) + ", which takes effect later";
    case Departure::kFailedExchange:
      break;
  }
  return "";
}

std::string Describe(const ScheduleStep& step) {
  std::string text = ThreadName(step.own.thread) + " " + OwnPart(step);
  if (step.other)
    text += "; " + ThreadName(step.other->thread) + " " + OtherPart(step) + At(*step.other);
  return text;
}

std::string DescribeWait(const ThreadState& state) {
  if (!state.awaited) return "";
  const std::string name =
      state.awaited->name.empty() ? Hex(state.awaited->address) : LockName(*state.awaited);
  if (state.operation == Operation::kConditionWait)
    return "waits on the condition variable " + name;
  if (state.operation == Operation::kSemaphoreWait) return "waits on the semaphore " + name;
  if (state.operation == Operation::kBarrier) return "waits at the barrier " + name;
  return (state.operation == Operation::kOnce ? "waits for the initialization of "
                                              : "waits on the futex ") +
         name;
}

void ExplainSchedule(const Schedule& schedule, Explanation& explanation) {
  if (schedule.number > 1)
    explanation.facts.push_back("it first showed in schedule " + std::to_string(schedule.number));
  if (schedule.processors != 0)
    explanation.facts.push_back("the program saw " + Counted(schedule.processors, "processor"));
  if (!schedule.repeats) return;
  if (!*schedule.repeats) {
    explanation.facts.emplace_back(
        "its schedule did not bring it back: the program depends on something that racegate does "
        "not control, such as real time, input or another process");
    return;
  }
  const uint64_t count = schedule.earlier_steps + schedule.steps.size();
  std::string fact = "each thread ran until it blocked or yielded, and then the next";
  if (count != 0)
    fact += ", but for " + Counted(count, "step") +
            (schedule.earlier_steps != 0 ? ", of which the last are below" : " below");
  explanation.facts.push_back(std::move(fact));
  uint64_t number = schedule.earlier_steps;
  for (const ScheduleStep& step : schedule.steps)
    explanation.steps.push_back(
        {"step " + std::to_string(++number) + ": " + Describe(step), UsersPart(step.own.stack)});
  if (schedule.earlier_steps != 0) return;
  const auto needs = [&](Departure departure) {
    return std::ranges::count(schedule.steps, departure, &ScheduleStep::departure) != 0;
  };
  if (needs(Departure::kEarlyWake)) {
    explanation.facts.emplace_back(
        "a sleep ends while another thread still has work to do, so the program relies on timing");
  }
  if (needs(Departure::kStaleLoad) || needs(Departure::kOvertakenStore)) {
    explanation.advice.emplace_back(
        "C++ allows these values, and an Arm processor may give them. Order the operations with "
        "release and acquire, or make them sequentially consistent if each thread stores and then "
        "loads.");
  }
  if (needs(Departure::kFailedExchange)) {
    explanation.advice.emplace_back(
        "Call compare_exchange_weak in a loop, or use compare_exchange_strong.");
  }
}

void ExplainFailure(const FailedRun& failure, Explanation& explanation) {
  const char* signal = failure.status > kSignalStatusBase
                           ? sigabbrev_np(static_cast<int>(failure.status - kSignalStatusBase))
                           : nullptr;
  explanation.facts.push_back("the command ended with status " + std::to_string(failure.status) +
                              (signal != nullptr ? std::string(" (SIG") + signal + ")" : "") +
                              (failure.output.empty() ? "" : ", after this output:"));
  for (const std::string& line : failure.output) explanation.facts.push_back("| " + line);
}

std::string DescribeSchedules(const std::vector<Run>& runs) {
  Exploration all{.processors = {}, .complete = true};
  std::set<uint64_t> seeds;
  size_t plain_runs = 0;
  for (const Run& run : runs) {
    plain_runs += run.explored ? 0 : 1;
    if (!run.explored) continue;
    all.schedules += run.explored->schedules;
    all.tests.insert(run.explored->tests.begin(), run.explored->tests.end());
    all.complete &= run.explored->complete;
    all.processors.insert(run.explored->processors.begin(), run.explored->processors.end());
    seeds.insert(run.explored->seed);
  }
  if (seeds.empty())
    return "tried one schedule; racegate run --explore N tries N, and finds what this one hid";
  std::string text = "tried " + Counted(all.schedules, "schedule");
  if (!all.tests.empty())
    text += " of " + Counted(all.tests.size(), "test") + " with threads or windows";
  if (!all.processors.empty())
    text += ", with " + Ranges(all.processors) +
            (all.processors == std::set<uint64_t>{1} ? " processor" : " processors");
  text += all.complete ? "; there is no other"
                       : (seeds.size() == 1 ? ", from seed " : ", from seeds ") + Ranges(seeds);
  return plain_runs == 0 ? text
                         : text + "; " + Counted(plain_runs, "other run") + " had one schedule";
}

}  // namespace racegate::reports
