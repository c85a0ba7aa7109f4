// A thread of the runtime's that acts when the one with the turn makes no step.
//
// One that waits in the kernel loses the turn. One that spins in unseen code is made to yield, from
// a signal handler. Neither depends on when the watchdog looks, since that thread has done nothing
// meanwhile. When no thread can run, it lets real time pass, or has the deadlock reported.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_WATCHDOG_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_WATCHDOG_H_

namespace racegate::runtime {

// Outside a Scope. It does nothing if the watchdog runs.
void StartWatchdog();
// In the child of a fork.
void ForgetWatchdog();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_WATCHDOG_H_
