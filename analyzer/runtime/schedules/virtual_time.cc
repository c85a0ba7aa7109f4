
#include "analyzer/runtime/schedules/virtual_time.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "analyzer/base/system_call.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/schedules/participant.h"
#include "analyzer/runtime/schedules/run_queue.h"

namespace racegate::runtime {

namespace {

// By clock: what it showed at moment 0.
constinit Moment origins[CLOCK_BOOTTIME + 1] = {};
constinit std::atomic<Moment> virtual_now{0};

bool IsVirtual(clockid_t clock) {
  return clock >= 0 && clock <= CLOCK_BOOTTIME && clock != CLOCK_PROCESS_CPUTIME_ID &&
         clock != CLOCK_THREAD_CPUTIME_ID;
}

}  // namespace

Moment ReadRealClock(clockid_t clock) {
  timespec now{};
  base::SystemCall(SYS_clock_gettime, clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

void StartVirtualTime() {
  // Rounded up, so that no clock goes back and each reading rounds alike in every run.
  constexpr Moment kGrain = 1000 * kMicrosecond;
  for (clockid_t clock = 0; clock <= CLOCK_BOOTTIME; ++clock)
    origins[clock] = (ReadRealClock(clock) / kGrain + 1) * kGrain;
  origins[CLOCK_REALTIME_COARSE] = origins[CLOCK_REALTIME];
  origins[CLOCK_MONOTONIC_COARSE] = origins[CLOCK_MONOTONIC];
}

// Relaxed throughout: the turn orders all but the threads that run by themselves.
Moment VirtualNow() { return virtual_now.load(std::memory_order_relaxed); }
void AdvanceTime(Moment length) { virtual_now.fetch_add(length, std::memory_order_relaxed); }
void AdvanceTimeTo(Moment moment) { AdvanceTime(std::max<Moment>(moment - VirtualNow(), 0)); }

std::optional<timespec> Scheduler::ReadClock(clockid_t clock) {
  if (!IsVirtual(clock)) return std::nullopt;
  // A thread that does nothing but read the clock is waiting for it, or for another thread.
  constexpr uint32_t kReadsBetweenYields = 1024;
  const uint32_t reads = this_participant != nullptr ? ++this_participant->clock_reads : 1;
  AdvanceTime(std::min<Moment>(100 + 8 * Moment{reads}, 10 * kMicrosecond));
  NoteChange();
  if (reads % kReadsBetweenYields == 0) AboutTo({records::Operation::kYield});
  const Moment now = origins[clock] + VirtualNow();
  return timespec{now / kSecond, now % kSecond};
}

Moment Scheduler::MomentOf(clockid_t clock, const timespec& time, bool is_absolute) {
  // A program that waits for ten years means for good.
  constexpr time_t kForGood = time_t{10} * 365 * 24 * 3600;
  const Moment origin =
      is_absolute ? origins[IsVirtual(clock) ? clock : CLOCK_REALTIME] : -VirtualNow();
  if (time.tv_sec > origin / kSecond + kForGood) return kNever;
  return std::max<time_t>(time.tv_sec, 0) * kSecond + time.tv_nsec - origin;
}

}  // namespace racegate::runtime
