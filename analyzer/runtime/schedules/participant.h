// An OS thread, as the scheduler sees it.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_PARTICIPANT_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_PARTICIPANT_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/runtime/schedules/spinning.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

struct Participant {
  enum class State : uint8_t {
    kReady,  // It has the turn, or waits only for that.
    kBlocked,
    // It has lost the turn while it waited in the kernel, and runs by itself from when that wait
    // ends until its next step.
    kUnseen,
    kLoose,  // The same, but it is known to be running.
  };

  // The futex on which it waits: 1 while it has the turn.
  std::atomic<uint32_t> has_turn{0};
  std::atomic<pid_t> kernel_id{0};  // 0 until it starts.
  pthread_t handle{};
  const OsThread* os_thread = nullptr;
  // It may have been given the turn, but has not gone back to the program with it. Were it to lose
  // the turn for seeming asleep, it would wait for good. Set under the scheduler's lock.
  std::atomic<bool> is_in_scheduler{false};

  // The rest is under the scheduler's lock.
  uint32_t number = 0;     // In the order of creation.
  engine::Epoch thread{};  // For reports.
  State state = State::kReady;
  // The decision at which it was held, or 0. The usual schedule then passes it over while another
  // thread can run.
  uint64_t held_at = 0;
  bool has_run_handler = false;    // Since it last blocked.
  Step step;                       // What it is about to do, or is blocked in.
  bool holds_lock = false;         // At that step.
  bool returns_to_driver = false;  // That step is unchecked code's lock, after checked accesses.
  uint32_t stack = 0;              // Of that step.
  uint64_t position = 0;           // Of its latest decision.
  uint64_t priority = 0;
  uint64_t ready_since = 0;  // In yields of all threads.

  // While it is blocked.
  Blocking blocking;
  Woken outcome{};
  uint64_t blocked_since = 0;
  bool may_wake_early = false;

  // Its sleeps in a row that have had the same stack and have ended early.
  uint32_t sleep_stack = 0;
  uint32_t early_wakes = 0;
  uint32_t clock_reads = 0;  // Since its last step that was no yield.
  Spinning spinning;
};

// Null until the thread first meets the scheduler.
extern constinit thread_local Participant* this_participant;

extern constinit base::SpinLock scheduler_lock;  // Taken inside a Scope, before any other.

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_PARTICIPANT_H_
