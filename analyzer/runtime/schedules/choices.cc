
#include "analyzer/runtime/schedules/choices.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/schedules/run_queue.h"
#include "analyzer/runtime/schedules/strategy.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

constinit bool has_scheduler = false;

namespace {

using records::Departure;
using records::Tag;

// One operation's decisions share the higher bits of their positions.
constexpr uint64_t kDecisionsInStep = 4;
constexpr size_t kMostExplained = 32;
// With more, there are too many schedules to have tried them all.
constexpr size_t kMostListedChoices = 24;

struct Explanation {
  Departure departure;
  Whereabouts own;
  Whereabouts other{};
  uint64_t value = 0;
  uint64_t newest = 0;
};

// The choices of one test, or of what runs outside all.
struct TestChoices {
  uint64_t count = 0;
  base::Vector<uint64_t> listed;
  bool has_windows = false;
};

struct Choices {
  records::ScheduleHead head;
  base::HashMap<uint64_t, uint32_t> dictated;  // By KeyOf.
  std::optional<Strategy> strategy;
  uint64_t trace = 0;
  uint64_t deviation_count = 0;
  base::Vector<uint64_t> deviations;    // As in a record.
  base::Vector<Explanation> explained;  // The latest.

  TextId test{};
  TestChoices in_test;
  TestChoices outside_tests;
};

constinit base::Lazy<Choices> choices;
constinit std::atomic<bool> asked_processors{false};

uint64_t KeyOf(uint32_t thread, uint64_t position) {
  return base::Mix(base::Mix(0, thread), position);
}

// 0 if there is no schedule. It allocates nothing, since an allocator may ask.
uint32_t ProcessorsOfSchedule() {
  constexpr uint32_t kUnknown = UINT32_MAX;
  static constinit std::atomic<uint32_t> processors{kUnknown};
  if (processors == kUnknown) {
    const char* token = std::getenv(records::kScheduleVariable);
    processors = records::ParseToken(token != nullptr ? token : "", [](auto) {})
                     .value_or(records::ScheduleHead{})
                     .processors;
  }
  return processors;
}

void StartStrategy(uint64_t seed) { choices->strategy.emplace(seed, choices->head.seed); }

TestChoices& CurrentChoices() {
  return choices->test != TextId{} ? choices->in_test : choices->outside_tests;
}

void Count(size_t options, size_t taken) {
  TestChoices& current = CurrentChoices();
  if (++current.count <= kMostListedChoices)
    current.listed.insert(current.listed.end(), {options, taken});
}

std::optional<uint32_t> Dictated(const Participant& participant) {
  if (choices->dictated.empty()) return std::nullopt;
  const auto found = choices->dictated.find(KeyOf(participant.number, participant.position));
  return found != choices->dictated.end() ? std::optional(found->second) : std::nullopt;
}

void Deviate(const Participant& participant, Departure departure, uint32_t choice) {
  choices->trace = base::Mix(choices->trace, choice);
  if (++choices->deviation_count <= records::kMostDeviations)
    choices->deviations.insert(choices->deviations.end(),
                               {participant.number, participant.position, choice});
  if (choices->explained.size() == kMostExplained)
    choices->explained.erase(choices->explained.begin());
  choices->explained.push_back({departure, WhereaboutsOf(participant)});
}

Fields DescribeWhereabouts(const Whereabouts& whereabouts) {
  Fields fields;
  fields.Nested(Tag::kThread, DescribeThread(whereabouts.thread));
  fields.Stack(whereabouts.stack);
  fields.Number(Tag::kOperation, whereabouts.operation);
  return fields;
}

void WriteChoices(TextId test, const TestChoices& made) {
  Record record(records::Type::kChoices);
  record.Text(Tag::kTest, TextOf(test));
  record.Number(Tag::kCount, made.count);
  if (made.count <= kMostListedChoices) record.Packed(Tag::kChoices, made.listed);
  // A library may have asked in an earlier test, and go by that answer now.
  record.Number(Tag::kAskedProcessors,
                asked_processors && (made.count != 0 || made.has_windows || test == TextId{}));
  record.Write();
}

}  // namespace

bool StartChoosing() {
  const char* token = std::getenv(records::kScheduleVariable);
  if (token == nullptr) return false;
  const std::optional<records::ScheduleHead> head =
      records::ParseToken(token, [](const records::Deviation& deviation) {
        choices->dictated[KeyOf(deviation.thread, deviation.position)] = deviation.choice;
      });
  if (!head) GiveUp("RACEGATE_SCHEDULE holds no replay token");
  choices->head = *head;
  if (head->seed != 0) StartStrategy(head->seed);
  return true;
}

void Admit(Participant& participant) {
  if (choices->strategy) choices->strategy->Admit(participant);
}

void NoteStep(Participant& participant) {
  participant.position = (participant.position / kDecisionsInStep + 1) * kDecisionsInStep;
  choices->trace = base::Mix(choices->trace, uint64_t{participant.number} << 8 |
                                                 static_cast<uint8_t>(participant.step.operation));
  CurrentChoices().has_windows |= participant.step.operation == records::Operation::kWindow;
}

Participant& ChooseThread(Participant& current, bool yields, std::span<Participant* const> options,
                          Participant& (*next_in_line)(const Participant&)) {
  ++current.position;
  if (options.size() == 1) return *options.front();
  const bool can_go_on = current.state == Participant::State::kReady && !yields;
  Participant& usual = can_go_on ? current : next_in_line(current);
  Participant* next = &usual;
  bool holds = false;
  if (choices->strategy) {
    holds = can_go_on && choices->strategy->Holds(current);
    if (!holds) next = &choices->strategy->ChooseThread(current, yields, options, usual);
  } else if (const std::optional<uint32_t> number = Dictated(current)) {
    holds = can_go_on && *number == current.number;
    const auto found = std::ranges::find(options, *number, &Participant::number);
    if (found != options.end()) next = *found;
  }
  if (holds) {
    current.held_at = Decisions();
    next = &next_in_line(current);
  }
  Count(options.size(), std::ranges::find(options, next) - options.begin());
  if (next == &usual) return usual;
  if (holds) {
    Deviate(current, Departure::kHold, current.number);
  } else {
    Deviate(current,
            next->state == Participant::State::kReady ? Departure::kSwitch : Departure::kEarlyWake,
            next->number);
  }
  Explain(WhereaboutsOf(*next));
  return *next;
}

uint32_t ChooseOutcome(Participant& participant, Departure departure, uint32_t count) {
  ++participant.position;
  if (count <= 1) return 0;
  const uint32_t choice = choices->strategy
                              ? choices->strategy->ChooseOutcome(departure, count)
                              : std::min(Dictated(participant).value_or(0), count - 1);
  Count(count, choice);
  if (choice != 0) Deviate(participant, departure, choice);
  return choice;
}

void Explain(const Whereabouts& other, uint64_t value, uint64_t newest) {
  Explanation& latest = choices->explained.back();
  latest = {latest.departure, latest.own, other, value, newest};
}

// Each test gets its own strategy, whichever ran before it.
void Scheduler::TestChanged() {
  const std::lock_guard hold(scheduler_lock);
  if (choices->test != TextId{}) WriteChoices(choices->test, std::exchange(choices->in_test, {}));
  choices->test = CurrentTest();
  RenewPatience();
  if (!choices->strategy || choices->test == TextId{}) return;
  uint64_t seed = choices->head.seed;
  for (const char letter : TextOf(choices->test)) seed = base::Mix(seed, letter);
  StartStrategy(seed);
  for (Participant* participant : Participants()) Admit(*participant);
}

uint32_t Scheduler::Processors() {
  // An allocator's arenas are none of the program's business.
  if (this_os_thread.GetState() <= OsThread::State::kOutside && !asked_processors)
    asked_processors = true;
  return ProcessorsOfSchedule();
}

uint32_t Scheduler::CurrentProcessor() {
  return this_participant != nullptr ? this_participant->number % Processors() : 0;
}

// The world is stopped, so the lock is free.
void Scheduler::ProcessEnding() {
  if (choices->test != TextId{}) WriteChoices(choices->test, choices->in_test);
  WriteChoices({}, choices->outside_tests);
  Record record(records::Type::kSchedule);
  record.Number(Tag::kTrace, static_cast<uint32_t>(choices->trace) | 1);
  record.Number(Tag::kCount, choices->deviation_count);
  record.Packed(Tag::kDeviations, choices->deviations);
  // Their stacks would have to be symbolized, and nobody reads those of a first try.
  if (choices->head.seed != 0 && choices->head.trace == 0) choices->explained.clear();
  for (const Explanation& explanation : choices->explained) {
    Fields step;
    step.Number(Tag::kDeparture, explanation.departure);
    step.Nested(Tag::kEvent, DescribeWhereabouts(explanation.own));
    if (explanation.other.thread != engine::Epoch{})
      step.Nested(Tag::kEvent, DescribeWhereabouts(explanation.other));
    step.Number(Tag::kValue, explanation.value);
    step.Number(Tag::kNewestValue, explanation.newest);
    record.Nested(Tag::kStep, step);
  }
  record.Number(Tag::kAskedProcessors, asked_processors.load());

  record.Text(Tag::kTest, TextOf(choices->test));
  record.Stack(this_os_thread.thread->crashed_at);
  record.Write();
}

}  // namespace racegate::runtime
