// Yields, sleeps and clocks. They order nothing, and only a scheduler takes an interest in them.

#include <pthread.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <optional>

#include "analyzer/base/system_call.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

namespace {

constexpr Moment kNanosecondsInSecond = 1'000'000'000;

timespec TimeUntil(Moment deadline) {
  const Moment rest = std::max<Moment>(deadline - events::DeadlineIn(&kLongAgo), 0);
  return {rest / kNanosecondsInSecond, rest % kNanosecondsInSecond};
}

// Returns EINTR or 0.
int SleepInTurn(Caller caller, Moment deadline, timespec* left) {
  const Step step{records::Operation::kSleep, caller};
  pthread_testcancel();
  const Woken woken = events::Block({step, deadline});
  pthread_testcancel();
  if (woken != Woken::kBySignal) return 0;
  if (left != nullptr) *left = TimeUntil(deadline);
  return EINTR;
}

bool SleepsInTurn(const timespec* time) {
  return events::IsScheduled() && time != nullptr && time->tv_sec >= 0 && IsValidTime(time);
}

}  // namespace

int SleepFor(Caller caller, const timespec& length, timespec* left) {
  if (SleepInTurn(caller, events::DeadlineIn(&length), left) == 0) return 0;
  errno = EINTR;
  return -1;
}

RealDeadline::RealDeadline(clockid_t clock, const timespec* until) : given_(until) {
  if (!events::IsScheduled() || !IsValidTime(until)) return;
  const Moment deadline = events::DeadlineAt(clock, until);
  if (deadline == kNever) return;
  timespec now{};
  RACEGATE_REAL(clock_gettime)(clock, &now);
  const timespec rest = TimeUntil(deadline);
  const long nanoseconds = now.tv_nsec + rest.tv_nsec;
  moved_ = {now.tv_sec + rest.tv_sec + nanoseconds / kNanosecondsInSecond,
            nanoseconds % kNanosecondsInSecond};
}

RACEGATE_INTERCEPTOR(int, sched_yield) {
  if (!events::IsScheduled()) return static_cast<int>(base::SystemCall(SYS_sched_yield));
  events::AboutTo({records::Operation::kYield, RACEGATE_CALLER()});
  return 0;
}

RACEGATE_INTERCEPTOR(void, thrd_yield) { [[clang::always_inline]] Intercept_sched_yield(); }

RACEGATE_INTERCEPTOR(int, nanosleep, const timespec* length, timespec* left) {
  return SleepsInTurn(length) ? SleepFor(RACEGATE_CALLER(), *length, left)
                              : RACEGATE_REAL(nanosleep)(length, left);
}

RACEGATE_INTERCEPTOR(int, thrd_sleep, const timespec* length, timespec* left) {
  return SleepsInTurn(length) ? SleepFor(RACEGATE_CALLER(), *length, left)
                              : RACEGATE_REAL(thrd_sleep)(length, left);
}

RACEGATE_INTERCEPTOR(int, clock_nanosleep, clockid_t clock, int flags, const timespec* time,
                     timespec* left) {
  if (!SleepsInTurn(time) || !events::ReadClock(clock))
    return RACEGATE_REAL(clock_nanosleep)(clock, flags, time, left);
  return (flags & TIMER_ABSTIME) != 0
             ? SleepInTurn(RACEGATE_CALLER(), events::DeadlineAt(clock, time), nullptr)
             : SleepInTurn(RACEGATE_CALLER(), events::DeadlineIn(time), left);
}

RACEGATE_INTERCEPTOR(int, usleep, useconds_t length) {
  if (!events::IsScheduled()) return RACEGATE_REAL(usleep)(length);
  return SleepFor(RACEGATE_CALLER(), {length / 1'000'000, length % 1'000'000 * 1000L}, nullptr);
}

RACEGATE_INTERCEPTOR(unsigned, sleep, unsigned seconds) {
  if (!events::IsScheduled()) return RACEGATE_REAL(sleep)(seconds);
  timespec left{};
  SleepFor(RACEGATE_CALLER(), {seconds, 0}, &left);
  return left.tv_sec;
}

RACEGATE_INTERCEPTOR(int, clock_gettime, clockid_t clock, timespec* time) {
  const std::optional<timespec> now = events::ReadClock(clock);
  if (!now) return RACEGATE_REAL(clock_gettime)(clock, time);
  *time = *now;
  return 0;
}

RACEGATE_INTERCEPTOR(int, timespec_get, timespec* time, int base) {
  return base == TIME_UTC && Intercept_clock_gettime(CLOCK_REALTIME, time) == 0
             ? base
             : RACEGATE_REAL(timespec_get)(time, base);
}

RACEGATE_INTERCEPTOR(int, gettimeofday, timeval* time, void* zone) {
  const int result = RACEGATE_REAL(gettimeofday)(time, zone);
  if (const std::optional<timespec> now = events::ReadClock(CLOCK_REALTIME); now && time != nullptr)
    *time = {now->tv_sec, now->tv_nsec / 1000};
  return result;
}

RACEGATE_INTERCEPTOR(time_t, time, time_t* copy) {
  const std::optional<timespec> now = events::ReadClock(CLOCK_REALTIME);
  if (!now) return RACEGATE_REAL(time)(copy);
  if (copy != nullptr) *copy = now->tv_sec;
  return now->tv_sec;
}

}  // namespace racegate::runtime
