// Finds threads that wait for one another for good. Everything here enters the runtime itself.
//
// A thread that blocks in an interceptor wakes now and then to look. One that waits in the
// program's own code cannot, so a watcher thread looks for it, and lives only while it is needed.

#ifndef RACEGATE_ANALYZER_RUNTIME_DEADLOCKS_DEADLOCK_H_
#define RACEGATE_ANALYZER_RUNTIME_DEADLOCKS_DEADLOCK_H_

#include <ctime>

namespace racegate::runtime {

// When a blocked thread should next look.
timespec NextLook(clockid_t clock);
// Reports a deadlock and ends the process, if there is one.
void LookForDeadlock();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_DEADLOCKS_DEADLOCK_H_
