
#include "analyzer/runtime/deadlocks/standstill.h"

#include <algorithm>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/process/outside.h"
#include "analyzer/runtime/process/signals.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using On = Blocked::On;

bool IsEndless(const Blocked& blocked) { return blocked.endless.object != 0; }

bool WaitsForOthers(const Blocked& blocked, const base::Vector<OsThread*>& os_threads) {
  if (blocked.on == On::kNothing) return false;
  if (IsEndless(blocked)) return !BackingAt(blocked.endless.object);
  if (blocked.on == On::kJoin) {
    return std::ranges::any_of(os_threads, [&](const OsThread* other) {
      return other->own_thread->life->id == blocked.joined;
    });
  }
  if (blocked.on != On::kLock || blocked.space != Space::kLibrary ||
      BackingAt(blocked.lock.address))
    return false;
  const LockedObject locked({blocked.space, blocked.lock.address});
  const SyncObject* lock = locked.Find();
  return lock != nullptr && lock->holders > 0 && !(blocked.lock.shared && lock->held_shared);
}

}  // namespace

bool AllWait(const base::Vector<OsThread*>& os_threads) {
  return program_os_threads != 0 && std::ranges::all_of(os_threads, [&](const OsThread* os_thread) {
           return os_thread->is_own || WaitsForOthers(os_thread->thread->blocked, os_threads);
         });
}

bool AllSleepSince(const base::Vector<OsThread*>& os_threads, uint64_t milliseconds) {
  return std::ranges::all_of(os_threads, [&](const OsThread* os_thread) {
    if (os_thread->is_own) return true;
    const Blocked& blocked = os_thread->thread->blocked;
    if (blocked.first_seen_ms == 0 || blocked.first_seen_ms > milliseconds) return false;
    // One that has been woken may by now be waiting for the world to resume.
    return !IsEndless(blocked) ||
           (IsAsleep(os_thread->kernel_id) && os_thread->state == OsThread::State::kOutside);
  });
}

bool OutsideMayWake(const base::Vector<OsThread*>& os_threads) {
  if (HasUnknownThreads(os_threads.size())) return true;
  // A handler may post a semaphore, wake a futex or set a flag, but not notify or unlock. It may
  // also exit, which a program that has a timer or a child may well be waiting for.
  return HandlesOutsideSignals() &&
         (HasTimerOrKin() || std::ranges::any_of(os_threads, [](const OsThread* os_thread) {
            const Blocked& blocked = os_thread->thread->blocked;
            return !os_thread->is_own && (blocked.on == On::kNothing || blocked.on == On::kWake) &&
                   blocked.endless.operation != records::Operation::kBarrier;
          }));
}

}  // namespace racegate::runtime
