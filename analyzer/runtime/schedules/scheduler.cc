// Passes the turn at each step of a thread, and keeps the threads that do not have it waiting.

#include <linux/futex.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/process/outside.h"
#include "analyzer/runtime/schedules/choices.h"
#include "analyzer/runtime/schedules/participant.h"
#include "analyzer/runtime/schedules/run_queue.h"
#include "analyzer/runtime/schedules/virtual_time.h"
#include "analyzer/runtime/schedules/watchdog.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/step.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using records::Operation;
using State = Participant::State;

// A longer sleep is a test's own time limit, and no way of waiting for another thread.
constexpr Moment kLongestEarlySleep = 10 * kSecond;
// A thread that sleeps again and again at one place is polling, and has only so many tries.
constexpr uint32_t kMostEarlyWakes = 8;
// After so many steps with no change, each is compared with the thread's last ones.
constexpr uint64_t kStepsBeforeSuspicion = 1 << 17;

// The latest thread to end. What libc still does on it must not depend on the next one's speed.
constinit std::atomic<pid_t> leaving{0};
constinit bool signal_in_flight = false;
constinit std::atomic<const Module*> uninterrupted_library{nullptr};

bool KeepsTurn(const Step& step) {
  const Module* library = uninterrupted_library;
  const auto caller = static_cast<uintptr_t>(step.caller);
  return library != nullptr && caller >= library->begin && caller < library->end &&
         step.operation >= Operation::kLock && step.operation <= Operation::kNotify;
}

void Bind(Participant& self) {
  self.handle = pthread_self();
  self.os_thread = &this_os_thread;
  self.kernel_id = static_cast<pid_t>(base::SystemCall(SYS_gettid));
  this_participant = &self;
}

// Returns false if the thread keeps running, as it may if it spins.
bool AwaitRest(pid_t thread) {
  constexpr Moment kPatience = kSecond;
  const Muted muted;
  const Moment start = ReadRealClock(ClockOfThread(thread));
  for (base::Backoff backoff; !IsAsleep(thread); backoff.Pause()) {
    base::SystemCall(SYS_sched_yield);
    if (ReadRealClock(ClockOfThread(thread)) - start > kPatience) return false;
  }
  return true;
}

void AwaitTurn(Participant& self) {
  WakeRunning();
  while (self.has_turn == 0)
    base::SystemCall(SYS_futex, &self.has_turn, FUTEX_WAIT_PRIVATE, 0, nullptr);
  if (leaving != 0) AwaitRest(leaving.exchange(0));
}

// Makes the thread ready, wherever it has been. Under the lock.
Participant& Arrive(const Thread& thread) {
  if (this_participant == nullptr) {
    Bind(AddParticipant(thread.Id()));
  }
  Participant& self = *this_participant;
  if (self.state == State::kBlocked) {
    Unblock(self, Woken::kBySignal);
  } else if (self.state != State::kReady) {
    SetState(self, State::kReady);
    Scheduler::SynchronizedUnseen();
    NoteChange();
  }
  ResumeIfIdle();
  return self;
}

// The threads that may have been woken by the kernel. Each must first come to its next step or
// sleep on, or the next choice would depend on its speed. Under the lock.
base::Vector<pid_t> Unsettled(const Participant& self) {
  base::Vector<pid_t> threads;
  if (!signal_in_flight && ThreadsOnTheirOwn() == 0) return threads;
  for (const Participant* other : Participants()) {
    if (other != &self && other->kernel_id != 0 && other->state != State::kLoose &&
        (signal_in_flight || other->state == State::kUnseen))
      threads.push_back(other->kernel_id);
  }
  signal_in_flight = false;
  return threads;
}

void Settle(const base::Vector<pid_t>& threads) {
  for (const pid_t thread : threads) {
    if (AwaitRest(thread)) continue;
    const Scope inside;
    const std::lock_guard hold(scheduler_lock);
    for (Participant* other : Participants()) {
      if (other->kernel_id == thread && other->state == State::kUnseen)
        SetState(*other, State::kLoose);
    }
  }
}

// Runs decide(thread, self) under the lock, once this thread has the turn and all others are at
// rest. Returns when it has the turn again.
template <typename Decide>
void InTurn(const Decide& decide) {
  base::Vector<pid_t> unsettled;
  for (bool has_decided = false, has_settled = false; !has_decided;) {
    bool is_idle = false;
    {
      const Scope thread;
      if (!thread) return;
      const std::lock_guard hold(scheduler_lock);
      Participant& self = Arrive(*thread);
      self.is_in_scheduler.store(true, std::memory_order_relaxed);
      unsettled = self.has_turn != 0 && !has_settled ? Unsettled(self) : base::Vector<pid_t>();
      has_settled = !unsettled.empty();
      has_decided = self.has_turn != 0 && !has_settled;
      if (has_decided) decide(*thread, self);
      is_idle = Running() == nullptr;
    }
    Settle(unsettled);
    if (is_idle) StartWatchdog();
    AwaitTurn(*this_participant);
  }
  this_participant->is_in_scheduler.store(false, std::memory_order_release);
}

void NoteWhereabouts(Thread& thread, Participant& self, const Step& step) {
  self.step = step;
  self.thread = thread.Id();
  self.holds_lock = !thread.held.empty();
  self.returns_to_driver = step.operation == Operation::kLock && thread.has_pending &&
                           CoverageOf(step.caller) == records::Coverage::kNone;
  self.stack = step.caller != Caller{} && step.operation != Operation::kSpin
                   ? StackAt(*thread.os_thread, step.caller)
                   : CallersOf(*thread.os_thread);
  if (step.operation == Operation::kSpin)
    self.stack = PushFrame(self.stack, static_cast<uintptr_t>(step.caller) + 1);
}

// Whether all threads that are not blocked are known to spin for good.
bool AllSpin(Thread& thread, Participant& self) {
  if (StepsWithoutChange() < kStepsBeforeSuspicion || HasDeadlines() || ThreadsOnTheirOwn() != 0)
    return false;
  const bool wrote = !self.spinning.NoteState(thread, self.step);
  const bool all_spin = !wrote && std::ranges::all_of(Participants(), [](const Participant* other) {
    return other->state == State::kBlocked || other->spinning.IsAtFixedPoint();
  });
  // The comparing is slow, so it starts again only after as long.
  if (wrote || all_spin ||
      (self.step.operation != Operation::kSpin &&
       StepsWithoutChange() > kStepsBeforeSuspicion + 8192 * Participants().size()))
    NoteChange();
  return all_spin;
}

}  // namespace

void KeepTurnInside(uintptr_t address_in_library) {
  if (const Scope thread; thread) uninterrupted_library = FindModule(address_in_library);
}

void Scheduler::AboutTo(const Step& step) {
  bool all_spin = false;
  InTurn([&](Thread& thread, Participant& self) {
    NoteWhereabouts(thread, self, step);
    // For a report of where it spins.
    thread.stopped_at = self.stack;
    NoteStep(self);
    if (KeepsTurn(step)) return;
    if (step.operation != Operation::kYield) self.clock_reads = 0;
    const bool yields = self.spinning.NoteStep(step, Changes());
    all_spin = AllSpin(thread, self);
    PassTurn(self, yields);
  });
  if (all_spin) events::NoThreadCanRun();
}

Woken Scheduler::Block(const Blocking& blocking) {
  std::optional<uint64_t> since;
  const bool is_sleep = blocking.step.operation == Operation::kSleep;
  InTurn([&](Thread& thread, Participant& self) {
    // Other threads may have run since the thread looked, and their wake would be lost.
    if (std::exchange(self.has_run_handler, false) && !is_sleep) return;
    NoteWhereabouts(thread, self, blocking.step);
    if (is_sleep) {
      NoteStep(self);
      if (std::exchange(self.sleep_stack, self.stack) != self.stack) self.early_wakes = 0;
    }
    self.blocking = blocking;
    since = self.blocked_since = Decisions();
    self.may_wake_early = is_sleep && self.early_wakes < kMostEarlyWakes &&
                          blocking.deadline - VirtualNow() < kLongestEarlySleep;
    // A deadline that has passed still lets the others run.
    self.blocking.deadline = std::max(blocking.deadline, VirtualNow() + kMicrosecond);
    SetState(self, State::kBlocked);
    PassTurn(self, /*yields=*/false);
  });
  if (!since) return Woken::kByWake;
  // A signal handler may have had a wait of its own meanwhile.
  return this_participant->blocked_since == since ? this_participant->outcome : Woken::kBySignal;
}

uint32_t Scheduler::Wake(uintptr_t object, uint32_t most, uint32_t bits) {
  uint32_t woken = 0;
  if (const Scope thread; thread) {
    const std::lock_guard hold(scheduler_lock);
    base::Vector<Participant*> waiters;
    for (Participant* other : Participants()) {
      if (other->state == State::kBlocked && other->step.object == object && object != 0 &&
          (other->blocking.bits & bits) != 0)
        waiters.push_back(other);
    }
    std::ranges::sort(waiters, {}, &Participant::blocked_since);
    if (waiters.size() > most && Running() == this_participant && this_participant != nullptr) {
      if (const uint32_t first =
              ChooseOutcome(*this_participant, records::Departure::kOtherWaiter, waiters.size())) {
        Explain(WhereaboutsOf(*waiters[first]));
        std::swap(waiters.front(), waiters[first]);
      }
    }
    woken = std::min<size_t>(most, waiters.size());
    for (Participant* waiter : std::span(waiters).first(woken)) Unblock(*waiter, Woken::kByWake);
    if (woken != 0) NoteChange();
    ResumeIfIdle();
  }
  WakeRunning();
  return woken;
}

void Scheduler::Cancelled(pthread_t handle) {
  if (const Scope thread; thread) {
    const std::lock_guard hold(scheduler_lock);
    for (Participant* other : Participants()) {
      if (other->state == State::kBlocked && other->handle == handle)
        Unblock(*other, Woken::kBySignal);
    }
    ResumeIfIdle();
  }
  WakeRunning();
}

void Scheduler::SignalSent() {
  const Scope thread;
  const std::lock_guard hold(scheduler_lock);
  signal_in_flight = true;
}

// The handler runs in the thread's turn, which the wait that it has interrupted then ends in.
void Scheduler::HandlerStarting() {
  InTurn([](Thread&, Participant& self) {
    self.has_run_handler = true;
    NoteChange();
  });
}

Participant* Scheduler::ThreadCreating(Thread& thread) {
  const std::lock_guard hold(scheduler_lock);
  Arrive(*this_os_thread.thread);
  Participant& created = AddParticipant(thread.Id());
  created.is_in_scheduler = true;
  return &created;
}

void Scheduler::ThreadCreated(Participant& created, bool has_started) {
  if (has_started) return StartWatchdog();
  const Scope thread;
  const std::lock_guard hold(scheduler_lock);
  RemoveParticipant(created);
  if (Running() == &created) PassTurn(created, /*yields=*/false);
  base::Delete(&created);
}

void Scheduler::ThreadStarting(Participant& self) {
  Bind(self);
  AwaitTurn(self);
  self.is_in_scheduler = false;
}

void Scheduler::ThreadEnding() {
  Participant* self = std::exchange(this_participant, nullptr);
  if (self == nullptr) return;
  {
    const std::lock_guard hold(scheduler_lock);
    RemoveParticipant(*self);
    for (Participant* other : Participants()) {
      const bool joins =
          other->step.operation == Operation::kJoin && other->step.object == self->handle;
      if (other->state == State::kBlocked && joins) Unblock(*other, Woken::kByWake);
    }
    leaving = self->kernel_id.load();
    Running() == self ? PassTurn(*self, /*yields=*/false) : ResumeIfIdle();
    base::Delete(self);
  }
  WakeRunning();
}

void Scheduler::ProcessStarted() {
  has_scheduler = StartChoosing();
  if (has_scheduler) StartVirtualTime();
}

void Scheduler::Forked() {
  if (this_participant != nullptr) Bind(*this_participant);
  KeepOnly(this_participant);
  leaving = 0;
  ForgetWatchdog();
}

}  // namespace racegate::runtime
