// ITT's four calls. An object is a barrier or a mutex if it was declared one. Otherwise it is
// presumed a lock until it is used as no lock is: released by a thread that does not hold it,
// acquired by two at once, or held to a thread's end. From then on it is a signal.

#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/claims.h"
#include "analyzer/runtime/sync/edges.h"
#include "analyzer/runtime/sync/locks.h"
#include "analyzer/runtime/sync/sync_lifetime.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

SyncRef Annotated(uintptr_t address) { return {Space::kAnnotation, address}; }

void CloseWait(Thread& thread, uintptr_t address) {
  std::erase_if(thread.claims->open_prepares,
                [address](const engine::LockUse& open) { return open.address == address; });
  if (thread.blocked.lock.address == address) thread.blocked.on = Blocked::On::kNothing;
}

// Runs `act(thread, object)` with the object's page locked, and then `after(thread)` if that
// returned true. A call on a destroyed object is reported too.
template <typename Act, typename After>
void Notify(Caller caller, uintptr_t address, const Act& act, const After& after) {
  AboutToHandOver(caller, Annotated(address));
  for (bool destroyed = true; destroyed;) {
    if (const SyncScope thread; thread) {
      bool more = false;
      {
        const LockedObject locked(Annotated(address));
        destroyed = locked.Get().destroyed;
        more = !destroyed && act(*thread, locked.Get());
      }
      if (more) after(*thread);
    } else {
      return;
    }
    if (destroyed) CheckNotDestroyed(caller, Annotated(address));
  }
}

}  // namespace

void NotifyPrepare(Caller caller, uintptr_t address) {
  engine::LockUse use{};
  bool declared = false;
  bool may_deadlock = false;
  Notify(
      caller, address,
      [&](Thread& thread, SyncObject& object) {
        thread.claims->last_atomic_read = 0;
        thread.claims->prepared = address;
        use = UseOf(object, Annotated(address), 0);
        declared = object.role != Role::kUnknown;
        may_deadlock = object.role == Role::kMutex || (!declared && !object.is_signal);
        return declared || may_deadlock;
      },
      [&](Thread& thread) {
        use.stack = StackAt(*thread.os_thread, caller);
        CloseWait(thread, address);
        if (declared) thread.claims->open_prepares.push_back(use);
        if (may_deadlock)
          thread.blocked = {.on = Blocked::On::kLock, .space = Space::kAnnotation, .lock = use};
        may_deadlock = may_deadlock && !thread.held.empty();
      });
  if (may_deadlock) events::WaitingUnseen();
}

void NotifyCancel(Caller, uintptr_t address) {
  if (const Scope thread; thread) CloseWait(*thread, address);
}

void NotifyAcquired(Caller caller, uintptr_t address) {
  const bool claimed = IsInstrumented(caller);
  bool presumed = false;
  Notify(
      caller, address,
      [&](Thread& thread, SyncObject& object) {
        CloseWait(thread, address);
        presumed = object.role == Role::kUnknown;
        if (presumed && object.holders > 0 && thread.FindHeld(Annotated(address)) == nullptr) {
          DisproveLock(thread, object);
        }
        if (object.role == Role::kMutex || (presumed && !object.is_signal)) return true;
        if (claimed) {
          NoteClaimedAcquire(thread, object,
                             UseOf(object, Annotated(address), StackAt(*thread.os_thread, caller)));
        }
        presumed ? AcquireSignal(thread, object, Edge::kSignal, claimed)
                 : DepartFrom(thread, object, claimed);
        return false;
      },
      [&](Thread& thread) {
        TakeLock(thread, {.lock = Annotated(address),
                          .stack = StackAt(*thread.os_thread, caller),
                          .claimed = claimed,
                          .presumed = presumed});
      });
}

void NotifyReleasing(Caller caller, uintptr_t address) {
  Notify(
      caller, address,
      [&](Thread& thread, SyncObject& object) {
        const bool presumed = object.role == Role::kUnknown;
        if (presumed && thread.FindHeld(Annotated(address)) == nullptr)
          DisproveLock(thread, object);
        if (object.role == Role::kMutex || (presumed && !object.is_signal)) return true;
        presumed ? ReleaseSignal(thread, object, Edge::kSignal) : ArriveAt(thread, object);
        thread.claims->just_released = address;
        return false;
      },
      [&](Thread& thread) { DropLock(thread, caller, Annotated(address)); });
}

}  // namespace racegate::runtime
