#include "analyzer/runtime/sync/sync_lifetime.h"

#include <optional>
#include <string_view>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/shadow/object_endings.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/edges.h"

namespace racegate::runtime {

namespace {

// Ends the object as the program's call does, and leaves its page to `then`.
template <typename Then>
void EndByCall(Caller caller, SyncRef ref, EndedLock::By by, const Then& then) {
  const SyncScope thread;
  if (!thread) return;
  const uint32_t stack = StackAt(*thread->os_thread, caller);
  const engine::Site site = SiteOfSyncCall(*thread, caller, ref, records::AccessKind::kWrite);
  {
    const LockedObject locked(ref);
    const SyncObject* old = locked.Find();
    const bool held = old != nullptr && NoteIfHeld(*thread, *old, ref, by, stack);
    const Role role = old != nullptr ? old->role : Role::kUnknown;
    const TextId name = old != nullptr ? old->name : TextId{};
    EndObject(*thread, locked);
    // The race with its holder would be the same fault again.
    if (site != engine::Site{} && !held) {
      CheckUnderLock(*thread, locked.GetLine(), site, locked.Mask());
    }
    then(*thread, locked, role, name, stack);
  }
  Flush(*thread);
}

}  // namespace

engine::Site SiteOfSyncCall(Thread& thread, Caller caller, SyncRef object,
                            records::AccessKind kind) {
  const auto access =
      kind == records::AccessKind::kWrite ? abi::Access::kWrite : abi::Access::kRead;
  if (object.space != Space::kLibrary || !IsInstrumented(caller) || IsIgnoring(thread, access))
    return engine::Site{};
  return SiteAt(*thread.os_thread, caller, kind, 1);
}

void AbandonHeldLocks(const base::Vector<OsThread*>& os_threads) {
  for (const OsThread* os_thread : os_threads) {
    for (const HeldLock& held : os_thread->thread->held) {
      const LockedObject locked({held.space, held.use.address});
      if (SyncObject* object = locked.Find()) object->abandoned = true;
    }
  }
}

void Create(SyncRef object, Role role, std::string_view name) {
  const SyncScope thread;
  if (!thread) return;
  const TextId text = InternText(name);
  const LockedObject locked(object);
  SyncObject& made = locked.Get();
  made.destroyed = false;
  // The legacy calls cannot destroy an object. A thread that declares one on its own stack is
  // making it, whatever was there before.
  if (made.holders == 0 && role == Role::kMutex && thread->os_thread->OnStack(object.address))
    EndLockIdentity(*thread, made);
  if (role != Role::kUnknown) made.role = role;
  if (text != TextId{}) made.name = text;
}

void Rename(SyncRef object, std::string_view name) {
  if (const SyncScope thread; thread) {
    const TextId text = InternText(name);
    LockedObject(object).Get().name = text;
  }
}

void DeclareStatic(SyncRef lock) {
  if (const Scope thread; thread) LockedObject(lock).Get().is_static = true;
}

bool IsStatic(SyncRef lock) {
  const Scope thread;
  if (!thread) return false;
  const LockedObject locked(lock);
  return locked.Find() != nullptr && locked.Find()->is_static;
}

void Forget(SyncRef object) {
  if (const SyncScope thread; thread) EndObject(*thread, LockedObject(object));
}

void Initialize(Caller caller, SyncRef object) {
  EndByCall(caller, object, EndedLock::By::kInitialize, [](const auto&...) {});
}

void Destroy(Caller caller, SyncRef object) {
  EndByCall(caller, object, EndedLock::By::kDestroy,
            [object](const Thread& thread, const LockedObject& locked, Role role, TextId name,
                     uint32_t stack) {
              const bool was_declared = object.space == Space::kLibrary || role != Role::kUnknown;
              if (!was_declared || object.space == Space::kModel) return;
              SyncObject& tombstone = locked.Get();
              tombstone.destroyed = true;
              tombstone.name = name;
              tombstone.holder = thread.Id();
              tombstone.holder_stack = stack;
            });
}

void UseObject(Caller caller, const volatile void* object) {
  if (IsInstrumented(caller)) AtomicRead(caller, Address(object));
}

void CheckNotDestroyed(Caller caller, SyncRef object) {
  const SyncScope thread;
  if (!thread) return;
  engine::LockUse use{};
  std::optional<Event> destruction;
  if (const LockedObject locked(object); locked.Find() != nullptr && locked.Find()->destroyed) {
    SyncObject& found = *locked.Find();
    use = UseOf(found, object, 0);
    destruction = {"destroyed", found.holder, found.holder_stack};
    found.destroyed = false;
  }
  if (destruction) {
    ReportMisuse(records::Misuse::kUseAfterDestroy, use,
                 {{"used", thread->Id(), StackAt(*thread->os_thread, caller)}, *destruction});
  }
}

}  // namespace racegate::runtime
