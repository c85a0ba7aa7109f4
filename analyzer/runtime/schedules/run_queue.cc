#include "analyzer/runtime/schedules/run_queue.h"

#include <linux/futex.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/process/outside.h"
#include "analyzer/runtime/schedules/choices.h"
#include "analyzer/runtime/schedules/virtual_time.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

constinit thread_local Participant* this_participant = nullptr;
constinit base::SpinLock scheduler_lock;

namespace {

using records::Operation;
using State = Participant::State;

// A thread that has run for so many steps gives way, as it would at the end of a time slice.
constexpr uint64_t kStepsInSlice = 20'000;
// About what a step takes on a fast machine, so that no deadline comes sooner than it would there.
constexpr Moment kTimeOfStep = 10;
// When all that can run have each given way so often in vain, the next sleep ends.
constexpr uint64_t kYieldsBeforeWaking = 16;
// A thread that can run gets the turn, whatever the strategy, once all have given way so often
// beside it. They may be waiting for it, though they count their tries or read the clock.
constexpr uint64_t kYieldsBeforeStarving = 64;
constexpr uint64_t kYieldsInSlice = 32;
// A hold lets the others spin for long, since a bounded spin may end in a faulty wait. Once a test
// has spun for so many steps in all, its holds end when each has given way this often.
constexpr uint64_t kMostPatientSpins = 1 << 16;
constexpr uint64_t kYieldsInShortHold = 2;

struct RunQueue {
  base::Vector<Participant*> all;
  base::Vector<Participant*> ready;  // In the order of creation too.
  base::Vector<Participant*> timed;  // Those that are blocked with a deadline, the earliest first.
  base::Vector<Participant*> options;
  std::array<pid_t, 8> ended{};  // The latest.
  Participant* running = nullptr;
  uint32_t next_number = 0;
  uint32_t on_their_own = 0;
  uint64_t decisions = 0;
  uint64_t slice_began = 0;
  uint64_t yields = 0;
  uint64_t spins_in_test = 0;

  // Since this many changes.
  uint64_t changes_seen = 0;
  uint64_t idle_steps = 0;
  uint64_t idle_yields = 0;
  bool has_retried = false;
};

constinit base::Lazy<RunQueue> queue;
constinit std::atomic<uint64_t> change_count{0};
// The futex of one that this thread has given the turn to.
constinit thread_local const void* turn_given = nullptr;

void GiveTurn(Participant* next) {
  if (next == queue->running) return;
  if (queue->running != nullptr) {
    queue->running->has_turn = 0;
    queue->running->ready_since = queue->yields;
  }
  queue->running = next;
  queue->slice_began = queue->decisions;
  if (next == nullptr) return;
  next->has_turn = 1;
  turn_given = &next->has_turn;
}

void EndDueWaits() {
  while (!queue->timed.empty() && queue->timed.front()->blocking.deadline <= VirtualNow())
    Unblock(*queue->timed.front(), Woken::kByDeadline);
}

// Time must then really pass, since that is what it takes for them to act.
bool OutsideMayAct() {
  return queue->on_their_own != 0 || HasTimerOrKin() || HasUnscheduledThreads();
}

// A store takes far less time to be seen than any wait.
void JumpToNextDeadline() {
  if (queue->timed.empty() || OutsideMayAct()) return;
  AdvanceTimeTo(queue->timed.front()->blocking.deadline);
  Scheduler::SynchronizedUnseen();
  EndDueWaits();
}

void PassTime(const Participant& current, bool yields) {
  if (std::exchange(queue->changes_seen, Changes()) != queue->changes_seen) {
    queue->idle_steps = queue->idle_yields = 0;
    queue->has_retried = false;
  }
  // Unseen code is known to spin only once it has done so for a while.
  queue->idle_steps += current.step.operation == Operation::kSpin ? kStepsInSlice : 1;
  AdvanceTime(current.step.operation == Operation::kSpin ? 1000 * kMicrosecond : kTimeOfStep);
  if (yields) {
    // The longer that nothing changes, the likelier that all are waiting for a deadline.
    const uint64_t rounds = ++queue->idle_yields / queue->ready.size();
    AdvanceTime(static_cast<Moment>((kMicrosecond + rounds) / queue->ready.size()));
    if (rounds >= kYieldsBeforeWaking && queue->idle_yields % kYieldsBeforeWaking == 0 &&
        !queue->timed.empty() && queue->timed.front()->step.operation == Operation::kSleep) {
      JumpToNextDeadline();
    }
  }
  EndDueWaits();
  if (queue->ready.empty()) JumpToNextDeadline();
  const bool all_wait = queue->idle_yields >= kYieldsBeforeWaking * queue->ready.size();
  if (all_wait && !std::exchange(queue->has_retried, true)) RetryWaits();
}

// The first in line after `current`. Those that are held come last, unless all only wait for them.
// The latest of those goes on first, since it may only have been held with a lock that others need.
Participant& NextInLine(const Participant& current) {
  const uint64_t patience =
      queue->spins_in_test < kMostPatientSpins ? kYieldsBeforeWaking : kYieldsInShortHold;
  const bool passes_held = queue->idle_yields < patience * queue->ready.size();
  return **std::ranges::min_element(queue->ready, {}, [&](const Participant* other) {
    return std::pair(passes_held ? -other->held_at : 0, other->number <= current.number);
  });
}

// A sleep may end at any time, unless the clock would then have passed a wait's deadline.
std::span<Participant* const> Options(const Participant& current, bool yields) {
  if (yields) {
    const auto starved = std::ranges::find_if(queue->ready, [&](const Participant* other) {
      return other != &current &&
             queue->yields - other->ready_since > kYieldsBeforeStarving * queue->ready.size();
    });
    if (starved != queue->ready.end()) return {starved, 1};
  }

  if (queue->timed.empty()) return queue->ready;
  queue->options = queue->ready;
  for (Participant* waiting : queue->timed) {
    if (waiting->step.operation != Operation::kSleep) break;
    if (waiting->may_wake_early) queue->options.push_back(waiting);
  }
  return queue->options;
}

}  // namespace

const base::Vector<Participant*>& Participants() { return queue->all; }
Participant* Running() { return queue->running; }
uint64_t Decisions() { return queue->decisions; }
bool OthersCouldRun() { return queue->ready.size() > 1 || HasDeadlines(); }
uint32_t ThreadsOnTheirOwn() { return queue->on_their_own; }
bool HasUnscheduledThreads() {
  return HasUnknownThreads(queue->all.size() + OwnOsThreads(), queue->ended);
}
bool HasDeadlines() { return !queue->timed.empty(); }

Participant& AddParticipant(engine::Epoch thread) {
  Participant& added = *base::New<Participant>();
  added.number = queue->next_number++;
  added.thread = thread;
  added.ready_since = queue->yields;
  queue->all.push_back(&added);
  queue->ready.push_back(&added);
  Admit(added);
  NoteChange();
  return added;
}

void RemoveParticipant(Participant& participant) {
  std::shift_right(queue->ended.begin(), queue->ended.end(), 1);
  queue->ended.front() = participant.kernel_id;
  participant.blocking = {};
  SetState(participant, State::kBlocked);
  std::erase(queue->all, &participant);
  NoteChange();
}

void KeepOnly(Participant* survivor) {
  for (Participant* other : base::Vector<Participant*>(queue->all)) {
    if (other != survivor) RemoveParticipant(*other);
  }
  if (survivor != nullptr) SetState(*survivor, State::kReady);
  GiveTurn(survivor);
}

void SetState(Participant& participant, State state) {
  const auto is_on_its_own = [](State of) {
    return of == State::kUnseen || of == State::kLoose ? 1 : 0;
  };
  queue->on_their_own += is_on_its_own(state) - is_on_its_own(participant.state);
  if (participant.state == State::kReady) std::erase(queue->ready, &participant);
  if (participant.state == State::kBlocked) std::erase(queue->timed, &participant);
  participant.state = state;
  if (state == State::kReady) {
    participant.ready_since = queue->yields;

    queue->ready.insert(
        std::ranges::upper_bound(queue->ready, participant.number, {}, &Participant::number),
        &participant);
  } else if (state == State::kBlocked && participant.blocking.deadline != kNever) {
    const auto deadline_of = [](const Participant* other) { return other->blocking.deadline; };
    queue->timed.insert(
        std::ranges::upper_bound(queue->timed, deadline_of(&participant), {}, deadline_of),
        &participant);
  }
}

void Unblock(Participant& participant, Woken outcome) {
  participant.outcome = outcome;
  SetState(participant, State::kReady);
}

// Relaxed: it only steers the choice of threads.
void NoteChange() { change_count.fetch_add(1, std::memory_order_relaxed); }
uint64_t Changes() { return change_count.load(std::memory_order_relaxed); }
uint64_t StepsWithoutChange() { return queue->changes_seen == Changes() ? queue->idle_steps : 0; }

void PassTurn(Participant& current, bool yields) {
  if (++queue->decisions - queue->slice_began >= kStepsInSlice && current.state == State::kReady) {
    queue->slice_began = queue->decisions;
    queue->yields += kYieldsInSlice;
    yields = true;
  }
  queue->yields += yields ? 1 : 0;
  queue->spins_in_test += current.spinning.IsSpinning() ? 1 : 0;
  PassTime(current, yields);
  if (queue->ready.empty()) return GiveTurn(nullptr);
  Participant& next = ChooseThread(current, yields, Options(current, yields), NextInLine);
  next.held_at = 0;
  if (next.state == State::kBlocked) {
    ++next.early_wakes;
    AdvanceTimeTo(next.blocking.deadline);
    Unblock(next, Woken::kByDeadline);
  }
  GiveTurn(&next);
}

void RenewPatience() { queue->spins_in_test = 0; }

void ResumeIfIdle() {
  if (queue->running != nullptr) return;
  EndDueWaits();
  if (queue->ready.empty()) JumpToNextDeadline();
  if (queue->ready.empty()) return;
  ++queue->decisions;
  GiveTurn(queue->ready.front());
}

void RetryWaits() {
  for (Participant* waiting : queue->all) {
    const Operation operation = waiting->step.operation;
    if (waiting->state == State::kBlocked &&
        (operation == Operation::kLock || operation == Operation::kSemaphoreWait ||
         operation == Operation::kJoin))
      Unblock(*waiting, Woken::kByWake);
  }
}

void WakeRunning() {
  // It may have seen its turn and ended by now, which makes this a wake of nobody.
  if (const void* futex = std::exchange(turn_given, nullptr))
    base::SystemCall(SYS_futex, futex, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace racegate::runtime
