// Locks: their clocks, who holds them, and their misuse.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_LOCKS_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_LOCKS_H_

#include <cstdint>

#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// For a thread inside a Scope that has flushed, with no page locked.

struct Acquisition {
  SyncRef lock;
  uint32_t stack;
  Caller caller{};  // With one, taking a POSIX lock is an access to it.
  Mode mode = Mode::kExclusive;
  Wait wait = Wait::kBlocking;
  bool claimed = false;
  bool presumed = false;
  bool may_outlive_holder = false;
};
void TakeLock(Thread& thread, const Acquisition& acquisition);
// With a site, the unlock also counts as an access to the lock's first byte.
void DropLock(Thread& thread, Caller caller, SyncRef lock, engine::Site site = {});

// An object that was presumed a lock is a signal. Its line may be locked.
void DisproveLock(Thread& thread, SyncObject& object);

void CheckLocksAtThreadEnd(Thread& thread);

// These enter the runtime themselves.

// As Locked, for a mutex whose holder may end without unlocking it.
void LockedRobust(Caller caller, SyncRef lock, Wait wait);

// No thread holds the lock, even unseen, so unlocking it is misuse.
void KnownUnlocked(SyncRef lock);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_LOCKS_H_
