// Sends the accesses that are pending to the checks. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_FLUSH_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_FLUSH_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Checks what is pending, and reports the hits. No line may be locked. That is enough before an
// acquire: what the filter holds was checked when the thread knew less.
void CheckPending(Thread& thread, Drain how = Drain::kEmpty);
// The same, for at least these bytes.
void CheckPendingIn(Thread& thread, uintptr_t begin, uintptr_t end);

// Must come before anything else that changes the thread's clock or access context.
inline void Flush(Thread& thread) {
  if (!thread.has_pending) return;
  CheckPending(thread);
  if (StackContext* stack_context = FindStackContext(*thread.os_thread))
    ForgetAnnounced(*stack_context);
  thread.has_pending = false;
}

// Stops the world for it.
void CheckEveryonesPending();
// For each OS thread of a stopped world.
void CheckAllPending(const base::Vector<OsThread*>& os_threads, Drain how = Drain::kKeepStreams);

// Rises with each of those, and so changes only while the world is stopped.
extern constinit uint32_t settling_round;

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_FLUSH_H_
