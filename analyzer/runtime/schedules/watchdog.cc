#include "analyzer/runtime/schedules/watchdog.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <utility>

#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/process/outside.h"
#include "analyzer/runtime/process/signals.h"
#include "analyzer/runtime/process/thread_life.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/schedules/participant.h"
#include "analyzer/runtime/schedules/run_queue.h"
#include "analyzer/runtime/schedules/spinning.h"
#include "analyzer/runtime/schedules/virtual_time.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

namespace {

constexpr Moment kShortestTick = 250 * kMicrosecond;
constexpr Moment kLongestTick = 16 * kShortestTick;
constexpr int kSampleValue = 0x7370696e;

enum class Phase : uint8_t { kAbsent, kStarting, kRunning };
constinit std::atomic<Phase> watchdog_phase{Phase::kAbsent};

// Of the thread that has the turn, since this many decisions. Under the scheduler's lock.
constinit SpinSamples samples;
constinit uint64_t sampled_decisions = 0;

class Watchdog {
 public:
  enum class Verdict : uint8_t { kGoOn, kNoThreadCanRun, kNoThreadIsLeft };

  Moment Tick() const { return tick_; }

  // Under the scheduler's lock.
  Verdict Look() {
    const Moment before = std::exchange(looked_at_, ReadRealClock(CLOCK_MONOTONIC));
    tick_ = std::min(2 * tick_, kLongestTick);
    if (SleepsWithTurn(looked_at_ - before)) AdvanceTime(looked_at_ - before);
    if (std::exchange(decisions_, Decisions()) != decisions_) {
      StopSampling();
      first_time_ = latest_time_ = kNever;
      // A thread that has once blocked unseen is likely to do so again.
      if (Running() == nullptr || has_acted_) tick_ = kShortestTick;
      return Participants().empty() ? Verdict::kNoThreadIsLeft : Verdict::kGoOn;
    }
    if (Running() == nullptr) return LookAtIdle(looked_at_ - before);
    LookAtRunning(*Running());
    return Verdict::kGoOn;
  }

 private:
  // A spin that counts its rounds never repeats itself. Its thread is let loose after so long: soon
  // if it looks like a spin, and late if it may be a kernel at work.
  static constexpr Moment kPatienceWithSpins = kSecond / 2;
  static constexpr Moment kPatienceWithWork = 30 * kSecond;

  static bool AllAsleep() {
    return std::ranges::all_of(Participants(), [](const Participant* each) {
      return each->state == Participant::State::kLoose ||
             (each->kernel_id != 0 && IsAsleep(each->kernel_id));
    });
  }

  // A thread may wait in the kernel again and again, each time too briefly to lose the turn, until
  // the clock shows a deadline. Under an emulator, one look may find any thread asleep.
  bool SleepsWithTurn(Moment elapsed) {
    const Participant* running = Running();
    const pid_t thread =
        running != nullptr && !running->is_in_scheduler ? running->kernel_id.load() : 0;
    const Moment time = thread != 0 ? ReadRealClock(ClockOfThread(thread)) : 0;
    const bool is_same = std::exchange(sleeper_, thread) == thread && thread != 0;
    const bool has_idled = time - std::exchange(sleepers_time_, time) < elapsed / 4;
    looks_asleep_ = is_same && has_idled && IsAsleep(thread) ? looks_asleep_ + 1 : 0;
    return looks_asleep_ > 2;
  }

  Verdict LookAtIdle(Moment elapsed) {
    if (Participants().empty()) return Verdict::kNoThreadIsLeft;
    if (!HasDeadlines() && ThreadsOnTheirOwn() == 0) {
      if (!AllAsleep()) return Verdict::kGoOn;
      // The second look follows one more try at each lock and semaphore.
      if (std::exchange(idle_changes_, Changes()) == Changes()) {
        idle_changes_ = ~uint64_t{0};
        return Verdict::kNoThreadCanRun;
      }
    } else {
      AdvanceTime(elapsed);
    }
    if (ThreadsOnTheirOwn() != 0 || HasUnscheduledThreads()) RetryWaits();
    ResumeIfIdle();
    return Verdict::kGoOn;
  }

  void LookAtRunning(Participant& running) {
    if (running.is_in_scheduler) return;
    const clockid_t clock = ClockOfThread(running.kernel_id);
    const Moment time = ReadRealClock(clock);
    first_time_ = std::min(first_time_, time);
    const OsThread::State state = running.os_thread->state;
    const bool is_in_program =
        state == OsThread::State::kOutside || state == OsThread::State::kMuted;
    if (std::exchange(latest_time_, time) == time) {
      // Under an emulator it may be waiting for a lock that another of the threads has.
      if (is_in_program && AllAsleep() && ReadRealClock(clock) == time)
        TakeTurn(running, Participant::State::kUnseen);
      return;
    }
    if (!OthersCouldRun() || time - first_time_ < 4 * kShortestTick) return;
    if (timer_ < 0) StartSampling(running, clock);
    if (is_in_program && time - first_time_ >
                             (samples.SuggestSpinning() ? kPatienceWithSpins : kPatienceWithWork) >>
                             let_loose_) {
      let_loose_ = std::min(let_loose_ + 2, 10);

      TakeTurn(running, Participant::State::kLoose);
    }
  }

  void TakeTurn(Participant& running, Participant::State state) {
    has_acted_ = true;
    running.step = {records::Operation::kSystemCall};
    SetState(running, state);
    Scheduler::SynchronizedUnseen();
    PassTurn(running, /*yields=*/false);
  }

  // A timer of processor time fires only as the thread returns to its own code, and so interrupts
  // none of its system calls.
  void StartSampling(const Participant& running, clockid_t clock) {
    samples = {};
    sampled_decisions = Decisions();
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = records::kStopSignal;
    event.sigev_value.sival_int = kSampleValue;
    event._sigev_un._tid = running.kernel_id;
    if (base::SystemCall(SYS_timer_create, clock, &event, &timer_) != 0) return;
    constexpr timespec kInterval{.tv_sec = 0, .tv_nsec = 2 * kShortestTick};
    const itimerspec times{kInterval, kInterval};
    base::SystemCall(SYS_timer_settime, timer_, 0, &times, nullptr);
  }

  void StopSampling() {
    if (timer_ >= 0) base::SystemCall(SYS_timer_delete, std::exchange(timer_, -1));
  }

  Moment tick_ = kShortestTick;
  Moment looked_at_ = 0;
  uint64_t decisions_ = ~uint64_t{0};
  uint64_t idle_changes_ = ~uint64_t{0};
  // The running thread's processor time, since those decisions.
  Moment first_time_ = kNever;
  Moment latest_time_ = kNever;
  // The thread that had the turn at the last look, and its processor time.
  pid_t sleeper_ = 0;
  Moment sleepers_time_ = 0;
  int looks_asleep_ = 0;
  int timer_ = -1;
  int let_loose_ = 0;
  bool has_acted_ = false;
};

void* RunWatchdog(void*) {
  AdoptOwnThread();
  watchdog_phase = Phase::kRunning;
  Watchdog watchdog;
  for (auto verdict = Watchdog::Verdict::kGoOn; verdict != Watchdog::Verdict::kNoThreadIsLeft;) {
    const timespec pause{.tv_sec = 0, .tv_nsec = watchdog.Tick()};
    base::SystemCall(SYS_nanosleep, &pause, nullptr);
    if (const Scope thread; thread) {
      const std::lock_guard hold(scheduler_lock);
      verdict = watchdog.Look();
    }
    WakeRunning();
    if (verdict == Watchdog::Verdict::kNoThreadCanRun) events::NoThreadCanRun();
  }
  watchdog_phase = Phase::kAbsent;
  return nullptr;
}

}  // namespace

void StartWatchdog() {
  if (Phase absent = Phase::kAbsent;
      !watchdog_phase.compare_exchange_strong(absent, Phase::kStarting))
    return;
  if (!StartOwnThread(RunWatchdog)) GiveUp("the scheduler cannot start a thread of its own");
  // What it allocates as it starts then lies at the same addresses in every run.
  while (watchdog_phase == Phase::kStarting) base::SystemCall(SYS_sched_yield);
}

void ForgetWatchdog() { watchdog_phase = Phase::kAbsent; }

bool Scheduler::TakesSignal(const siginfo_t& info, const ucontext_t& context) {
  if (info.si_code != SI_TIMER || info.si_value.sival_int != kSampleValue) return false;
  if (this_os_thread.GetState() != OsThread::State::kOutside) return true;
  bool spins = false;
  if (const Scope thread; thread) {
    const std::lock_guard hold(scheduler_lock);
    spins = Running() == this_participant && !Running()->is_in_scheduler &&
            Decisions() == sampled_decisions && samples.Add(context);
  }
  if (spins) AboutTo({records::Operation::kSpin, InterruptedAt(context)});
  return true;
}

}  // namespace racegate::runtime
