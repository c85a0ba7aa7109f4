// Tells when no thread can run again, though their waits form no cycle: a wake-up was lost, or
// never sent. All of this is for a stopped world.

#ifndef RACEGATE_ANALYZER_RUNTIME_DEADLOCKS_STANDSTILL_H_
#define RACEGATE_ANALYZER_RUNTIME_DEADLOCKS_STANDSTILL_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// Whether each thread waits, with no deadline, for what only another thread of the process can do.
bool AllWait(const base::Vector<OsThread*>& os_threads);

// Whether each has been in its present wait since then, and has not been woken.
bool AllSleepSince(const base::Vector<OsThread*>& os_threads, uint64_t milliseconds);

// Whether a signal handler, or a thread that racegate has not met, might end one of the waits.
bool OutsideMayWake(const base::Vector<OsThread*>& os_threads);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_DEADLOCKS_STANDSTILL_H_
