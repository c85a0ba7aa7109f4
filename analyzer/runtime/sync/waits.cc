
#include "analyzer/runtime/sync/waits.h"

#include <atomic>

#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/edges.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using On = Blocked::On;

constinit std::atomic<uint32_t> endless_waits{0};

// Returns whether the wait could be part of a cycle with no join.
bool BeginLockWait(On on, Caller caller, SyncRef lock, Mode mode, bool keeps_readers_out = false) {
  const Scope thread;
  if (!thread || thread->ignoring_sync != 0) return false;
  // A recursive mutex that was taken twice stays held during the wait.
  if (on == On::kCondition && thread->FindHeld(lock) != nullptr) return false;
  Flush(*thread);
  const uint32_t stack = StackAt(*thread->os_thread, caller);
  thread->blocked = {.on = on,
                     .space = lock.space,
                     .lock = UseOf(LockedObject(lock).Get(), lock, stack, mode),
                     .keeps_readers_out = keeps_readers_out};
  return !thread->held.empty();
}

}  // namespace

void WaitBegan(Caller caller, SyncRef lock, Mode mode) {
  AboutToHandOver(caller, lock);
  if (BeginLockWait(On::kLock, caller, lock, mode)) events::WaitingUnseen();
}

void InterceptedWaitBegan(Caller caller, SyncRef lock, Mode mode) {
  BeginLockWait(On::kLock, caller, lock, mode);
}

void PreferredWriterWaitBegan(Caller caller, SyncRef lock) {
  if (BeginLockWait(On::kLock, caller, lock, Mode::kExclusive, /*keeps_readers_out=*/true))
    events::WaitingUnseen();
}

void ConditionWaitBegan(Caller caller, SyncRef mutex) {
  BeginLockWait(On::kCondition, caller, mutex, Mode::kExclusive);
}

void UseCondition(Caller caller, const volatile void* condition, bool signals) {
  if (const Scope thread; thread)
    events::ConditionUsed(*thread, StackAt(*thread->os_thread, caller), Address(condition),
                          signals);
}

void JoinBegan(Caller caller, engine::Epoch thread) {
  const Scope joiner;
  if (!joiner) return;
  Flush(*joiner);
  joiner->blocked = {.on = On::kJoin, .joined = thread};
  joiner->blocked.lock.stack = StackAt(*joiner->os_thread, caller);
}

void WaitEnded() {
  if (const Scope thread; thread) thread->blocked.on = On::kNothing;
}

void WaitCancelled(SyncRef) { WaitEnded(); }

void EndlessWaitBegan(const Step& step) {
  if (const Scope thread; thread) {
    Blocked& blocked = thread->blocked;
    if (blocked.on == On::kNothing) {
      Flush(*thread);
      blocked = {.on = On::kWake};
      blocked.lock.stack = StackAt(*thread->os_thread, step.caller);
    }
    blocked.endless = step;
    blocked.first_seen_ms = 0;
  }
  ++endless_waits;
  WatchIfAllWait(0);
}

void EndlessWaitEnded() {
  --endless_waits;
  const Scope thread;
  if (!thread) return;
  thread->blocked.endless = {};
  if (thread->blocked.on == On::kWake) thread->blocked.on = On::kNothing;
}

void WatchIfAllWait(uint32_t ending_threads) {
  const uint32_t waits = endless_waits;
  if (waits != 0 && waits + ending_threads >= program_os_threads && !has_scheduler &&
      this_os_thread.GetState() == OsThread::State::kOutside) {
    events::WaitingUnseen();
  }
}

}  // namespace racegate::runtime
