// The time that the program sees. It moves a little at each step, and jumps to the next deadline
// when no thread can run. So it is the same on any machine, and a sleep costs nothing.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_VIRTUAL_TIME_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_VIRTUAL_TIME_H_

#include <cstdint>
#include <ctime>

#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

inline constexpr Moment kMicrosecond = 1000;
inline constexpr Moment kSecond = 1'000'000'000;

void StartVirtualTime();
Moment VirtualNow();
void AdvanceTime(Moment length);
void AdvanceTimeTo(Moment moment);

// The kernel's name for the clock of a thread's processor time.
inline clockid_t ClockOfThread(pid_t thread) {
  return static_cast<clockid_t>(~static_cast<uint32_t>(thread) << 3 | 6);
}

// What a real clock says, or 0.
Moment ReadRealClock(clockid_t clock);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_VIRTUAL_TIME_H_
