// The analyses that consume events.h. Each is defined in a folder of its own, and knows nothing of
// the others.

#ifndef RACEGATE_ANALYZER_RUNTIME_EVENTS_SUBSCRIBERS_H_
#define RACEGATE_ANALYZER_RUNTIME_EVENTS_SUBSCRIBERS_H_

#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct SyncObject;

struct AtomicWrite {
  uintptr_t address;
  bool releases;
  bool is_update;
  bool publishes;  // It releases, or follows a release fence of its window.
};

// In races/.
struct RaceCheck {
  static void Accessed(Thread& thread, const engine::Stamp& stamp, const engine::Region& bytes);
  static void AccessedLine(Thread& thread, const engine::Stamp& stamp, uintptr_t line,
                           std::span<const engine::LineAccess> accesses);
  static void AccessedLockedLine(Thread& thread, const engine::Stamp& stamp,
                                 const engine::LockedLine& line, uint64_t mask);
  static void AccessedWhereUsed(Thread& thread, const engine::Stamp& stamp, uintptr_t begin,
                                uintptr_t end);
  static void Replaced(Thread& thread, const engine::Stamp& stamp, uintptr_t begin, uintptr_t end);
};

// In windows/.
struct WindowCheck {
  static void Accessed(Thread& thread, const engine::Stamp& stamp, const engine::Region& bytes);
  static void AccessedLine(Thread& thread, const engine::Stamp& stamp, uintptr_t line,
                           std::span<const engine::LineAccess> accesses);
  static void Releasing(Thread& thread, SyncObject& object);
  static void Acquiring(Thread& thread, const SyncObject& object, bool relaxed);
  static void AtomicWritten(Thread& thread, SyncObject& variable, const AtomicWrite& write);
  static void Fenced(Thread& thread, bool acquire, bool release);
  static void LockReleased(Thread& thread, SyncRef lock);
  static void Allocated(Thread& thread, uintptr_t address, uint64_t size);
  static void Freeing(Thread& thread, uintptr_t address);
  static void Reused(uintptr_t begin, uintptr_t end);
  static void ProcessEnding();
  static void RecordsRestarting();
};

// In findings/. It writes what the two above have found.
struct RaceReports {
  static void Checked(Thread& thread);
  static void CheckedBeforeFree(Thread& thread, uintptr_t begin, uintptr_t end);
  static void ProcessEnding();
  static void RecordsRestarting();
};

// In lock_order/.
struct LockOrderCheck {
  static void LockTaken(Thread& thread, const engine::LockUse& wanted, bool can_block);
  static void LockEnded(engine::LockId lock);
  static void LockDisproved(engine::LockId lock);
  static void ProcessEnding(const base::Vector<OsThread*>& os_threads);
  static void Forked();
};

// In deadlocks/.
struct DeadlockCheck {
  static void WaitingUnseen();
  static void ProcessStarted();
  static void Forked();
};

// In unchecked_calls/.
struct UncheckedCalls {
  static void Notified(Thread& thread, Caller caller, engine::Site site);
  static void ProcessEnding();
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_EVENTS_SUBSCRIBERS_H_
