#include "analyzer/runtime/sync/locks.h"

#include <optional>
#include <string_view>
#include <utility>

#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/object_endings.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/claims.h"
#include "analyzer/runtime/sync/edges.h"
#include "analyzer/runtime/sync/sync_lifetime.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

using engine::LockUse;
using records::Misuse;

// What a report needs of an object, once its page is unlocked.
struct Witness {
  LockUse lock;
  engine::Epoch holder;
  uint32_t holder_stack;
};

Witness WitnessOf(const SyncObject& object, SyncRef ref) {
  return {UseOf(object, ref, 0), object.holder, object.holder_stack};
}

__attribute__((noinline, cold)) void Report(Misuse misuse, Thread& thread, uint32_t stack,
                                            std::string_view what, const Witness& witness,
                                            std::string_view what_before) {
  ReportMisuse(misuse, witness.lock,
               {{what, thread.Id(), stack}, {what_before, witness.holder, witness.holder_stack}});
}

void JoinLock(Thread& thread, const SyncObject& object, Mode mode, bool claimed) {
  const auto join = [&](const engine::Clock& clock) {
    claimed ? thread.timeline.AcquireClaimed(clock) : thread.timeline.Acquire(clock);
  };
  join(object.clock);
  if (mode == Mode::kExclusive && object.extras != nullptr) join(object.extras->shared_releases);
}

void ReleaseLock(Thread& thread, SyncObject& object, bool shared) {
  thread.timeline.Release(shared ? object.GetExtras().shared_releases : object.clock);
}

// A lock is unpublished while the thread that made it has released nothing since. Any use by
// another thread is then ordered after a release that is yet to come, or else races with the
// making.

// Returns the epoch since which the thread has released nothing but unpublished locks.
engine::Epoch SilentSince(const Thread& thread) {
  return thread.silent_until == thread.timeline.Now() ? thread.silent_since : thread.timeline.Now();
}

bool IsInSilence(const Thread& thread, engine::Epoch epoch) {
  return engine::SlotOf(epoch) == engine::SlotOf(thread.timeline.Now()) &&
         epoch >= SilentSince(thread);
}

// For a lock that has never been taken, to which any plain write is its making.
bool WasMadeInSilence(const Thread& thread, const LockedObject& locked) {
  bool found = false;
  locked.GetLine().line->ForEach([&](const engine::Stamp& stamp, const uint64_t& bytes) {
    found |= (bytes & locked.Mask()) != 0 &&
             engine::KindOf(stamp.site) == engine::AccessKind::kWrite &&
             IsInSilence(thread, stamp.epoch);
  });
  return found;
}

// Brings the marks of the locks that the thread holds up to date.
void NoteSilence(Thread& thread) {
  if (thread.silent_until == thread.timeline.Now()) return;
  thread.silent_since = thread.silent_until = thread.timeline.Now();
  for (HeldLock& held : thread.held) held.use.unpublished = false;
}

// Taking a lock races with its making. Whoever follows the first to take it follows that too.
__attribute__((noinline)) void CheckAgainstMaking(Thread& thread, const LockedObject& locked,
                                                  const Acquisition& acquisition) {
  SyncObject& object = locked.Get();
  if (object.first_taken == engine::Epoch{}) {
    object.first_taken = thread.timeline.Now();
    object.made_by_first_taker = !acquisition.presumed && WasMadeInSilence(thread, locked);
  }
  const engine::Site site = SiteOfSyncCall(thread, acquisition.caller, acquisition.lock,
                                           records::AccessKind::kAtomicRead);
  if (site == engine::Site{}) return;
  CheckUnderLock(thread, locked.GetLine(), site, locked.Mask());
}

void LockedAt(Caller caller, SyncRef lock, Mode mode, Wait wait, bool may_outlive_holder) {
  const SyncScope thread;
  if (!thread) return;
  TakeLock(*thread, {.lock = lock,
                     .stack = StackAt(*thread->os_thread, caller),
                     .caller = caller,
                     .mode = mode,
                     .wait = wait,
                     .claimed = lock.space == Space::kAnnotation && IsInstrumented(caller),
                     .may_outlive_holder = may_outlive_holder});
}

}  // namespace

void TakeLock(Thread& thread, const Acquisition& acquisition) {
  const SyncRef ref = acquisition.lock;
  const bool shared = acquisition.mode == Mode::kShared;
  thread.blocked.on = Blocked::On::kNothing;
  std::optional<Witness> other_holder;
  // Callees get copies, so that it stays in registers: a wide load of narrow stores would stall.
  LockUse use;
  uint32_t number = 0;
  bool in_lock_graph = false;
  {
    const LockedObject locked(ref);
    SyncObject& object = locked.Get();
    if (HeldLock* held = thread.FindHeld(ref)) {
      if (held->use.id == object.id && object.holders > 0) {
        ++held->depth;
        held->in_both_modes |= held->use.shared != shared;
        return;
      }
      // Another thread has since unlocked it or ended it.
      thread.held.erase(thread.held.begin() + (held - thread.held.data()));
    }
    object.Id();
    use = UseOf(object, ref, acquisition.stack, acquisition.mode);
    use.presumed = acquisition.presumed;
    if (object.holders > 0 && !(shared && object.held_shared)) [[unlikely]] {
      // A real lock cannot have two holders: its last one is gone, as after a fork.
      if (ref.space != Space::kAnnotation) object.holders = 0;
      if (ref.space == Space::kAnnotation && !acquisition.presumed)
        other_holder = WitnessOf(object, ref);
    }
    if (object.first_taken == engine::Epoch{} ||
        !thread.timeline.Knowledge().All().Knows(object.first_taken)) [[unlikely]] {
      CheckAgainstMaking(thread, locked, acquisition);
    }
    NoteSilence(thread);
    use.unpublished = object.made_by_first_taker && IsInSilence(thread, object.first_taken);
    if (acquisition.claimed) NoteClaimedAcquire(thread, object, LockUse{use});
    JoinLock(thread, object, acquisition.mode, acquisition.claimed);
    ++object.holders;
    if (!acquisition.presumed) object.role = Role::kMutex;
    object.held_shared = shared;
    object.destroyed = object.abandoned = false;
    object.holder = thread.timeline.Now();
    object.holder_stack = use.stack;
    object.in_lock_graph |= !thread.held.empty();
    in_lock_graph = object.in_lock_graph;
    if (object.number == 0 || object.numbered_name != object.name) [[unlikely]] {
      object.number = NumberLock(LockUse{use});
      object.numbered_name = object.name;
    }
    number = object.number;
  }
  if (other_holder) {
    Report(Misuse::kTwoHolders, thread, use.stack, "acquired", *other_holder,
           "acquired, and not yet released");
  }
  events::LockTaken(thread, LockUse{use}, acquisition.wait == Wait::kBlocking);
  HeldLock& held = thread.held.emplace_back();
  held = {use, ref.space, acquisition.may_outlive_holder, in_lock_graph, 1, number};
  thread.LocksChanged();
}

void DropLock(Thread& thread, Caller caller, SyncRef lock, engine::Site site) {
  HeldLock* held = thread.FindHeld(lock);
  if (held != nullptr && held->depth > 1) {
    --held->depth;
    return;
  }
  std::optional<Witness> holder;
  {
    const LockedObject locked(lock);
    if (site != engine::Site{}) CheckUnderLock(thread, locked.GetLine(), site, locked.Mask());
    SyncObject& object = locked.Get();
    // A POSIX lock that was never seen taken may have been taken before the runtime woke.
    const bool excused = lock.space == Space::kModel ||
                         (lock.space == Space::kLibrary && object.id == engine::LockId{});
    if (held == nullptr && !excused) [[unlikely]] {
      holder = WitnessOf(object, lock);
      if (object.holders == 0) holder->holder_stack = 0;
    }
    object.ever_released = true;
    if (object.holders == 1) object.holder = thread.timeline.Now();
    if (object.holders > 0) --object.holders;
    const bool stays_silent =
        held != nullptr && held->use.unpublished && thread.silent_until == thread.timeline.Now();
    ReleaseLock(thread, object, held != nullptr && held->use.shared);
    if (stays_silent) thread.silent_until = thread.timeline.Now();
  }
  if (lock.space == Space::kAnnotation) thread.claims->just_released = lock.address;
  events::LockReleased(thread, lock);
  if (holder) {
    Report(Misuse::kReleaseByNonHolder, thread, StackAt(*thread.os_thread, caller), "released",
           *holder, "acquired");
  }
  if (held == nullptr) return;
  thread.held.erase(thread.held.begin() + (held - thread.held.data()));
  thread.LocksChanged();
}

void DisproveLock(Thread& thread, SyncObject& object) {
  if (object.is_signal) return;
  object.is_signal = true;
  if (object.holders > 0 || object.in_lock_graph) events::LockDisproved(object.id);
  EndLockIdentity(thread, object);
}

void CheckLocksAtThreadEnd(Thread& thread) {
  for (const HeldLock& held : std::exchange(thread.held, {})) {
    {
      const LockedObject locked({held.space, held.use.address});
      SyncObject* object = locked.Find();
      if (object == nullptr || object->id != held.use.id || object->holders == 0) continue;
      object->abandoned = true;
      if (held.use.presumed) DisproveLock(thread, *object);
      // Whoever recovers a robust mutex must see what its holder did.
      if (held.may_outlive_holder) ReleaseLock(thread, *object, /*shared=*/false);
    }
    if (held.use.presumed || held.may_outlive_holder || held.space == Space::kModel) continue;
    ReportMisuse(Misuse::kHeldAtThreadEnd, held.use, {{"acquired", thread.Id(), held.use.stack}});
  }
  for (const LockUse& open : thread.claims->open_prepares) {
    ReportMisuse(Misuse::kPrepareOpenAtThreadEnd, open, {{"prepared", thread.Id(), open.stack}});
  }
}

void Locked(Caller caller, SyncRef lock, Mode mode, Wait wait) {
  LockedAt(caller, lock, mode, wait, false);
}

void LockedRobust(Caller caller, SyncRef lock, Wait wait) {
  LockedAt(caller, lock, Mode::kExclusive, wait, true);
}

void Unlocking(Caller caller, SyncRef lock) {
  AboutToHandOver(caller, lock);
  const Scope thread;
  if (!thread || thread->ignoring_sync != 0) return;
  Flush(*thread);
  ++thread->totals.syncs;
  // Whoever frees a lock must be ordered after its last use, which is an unlock.
  DropLock(*thread, caller, lock,
           SiteOfSyncCall(*thread, caller, lock, records::AccessKind::kAtomicRead));
  if (thread->has_findings) Flush(*thread);
}

void CheckHeldAs(Caller caller, SyncRef lock, Mode mode) {
  const Scope thread;
  const HeldLock* held = thread ? thread->FindHeld(lock) : nullptr;
  if (held == nullptr || held->in_both_modes || held->use.shared == (mode == Mode::kShared)) return;
  const bool shared = held->use.shared;
  ReportMisuse(
      Misuse::kReleaseInWrongMode, held->use,
      {{shared ? "released as a writer" : "released as a reader", thread->Id(),
        StackAt(*thread->os_thread, caller)},
       {shared ? "acquired as a reader" : "acquired as a writer", thread->Id(), held->use.stack}});
}

void KnownUnlocked(SyncRef lock) {
  if (const SyncScope thread; thread) LockedObject(lock).Get().Id();
}

void ChangeMode(SyncRef lock, Mode mode) {
  const SyncScope thread;
  HeldLock* held = thread ? thread->FindHeld(lock) : nullptr;
  if (held == nullptr || held->use.shared == (mode == Mode::kShared)) return;
  const LockedObject locked(lock);
  SyncObject& object = locked.Get();
  if (mode == Mode::kShared) {
    ReleaseLock(*thread, object, /*shared=*/false);
  } else {
    JoinLock(*thread, object, mode, /*claimed=*/false);
  }
  object.held_shared = held->use.shared = mode == Mode::kShared;
  thread->LocksChanged();
}

uint32_t HoldCount(SyncRef lock) {
  const Scope thread;
  const HeldLock* held = thread ? thread->FindHeld(lock) : nullptr;
  return held != nullptr ? held->depth : 0;
}

}  // namespace racegate::runtime
