// The one stream of events: all that the program does which an analysis needs to know.
//
// The folders that model accesses, synchronization, memory and the process produce these, and know
// no analysis. Each function here lists the subscribers of one event, so a new analysis attaches
// here and nowhere else. An event is sent inside a Scope, unless it says otherwise.

#ifndef RACEGATE_ANALYZER_RUNTIME_EVENTS_EVENTS_H_
#define RACEGATE_ANALYZER_RUNTIME_EVENTS_EVENTS_H_

#include <bit>
#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/subscribers.h"  // IWYU pragma: export
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime::events {

// Accesses. Each comes with the epoch in which it was made, though perhaps long after.

inline void Accessed(Thread& thread, const engine::Stamp& stamp, const engine::Region& bytes) {
  ParallelCoverage::Accessed(thread, stamp.site);
  RaceCheck::Accessed(thread, stamp, bytes);
  if (thread.IsInWindow()) [[unlikely]]
    WindowCheck::Accessed(thread, stamp, bytes);
}

// Several sites in one line of the shadow. The stamp has no site.
inline void AccessedLine(Thread& thread, const engine::Stamp& stamp, uintptr_t line,
                         std::span<const engine::LineAccess> accesses) {
  for (const engine::LineAccess& access : accesses) ParallelCoverage::Accessed(thread, access.site);
  RaceCheck::AccessedLine(thread, stamp, line, accesses);
  if (thread.IsInWindow()) [[unlikely]]
    WindowCheck::AccessedLine(thread, stamp, line, accesses);
}

// One run of bytes, in a line that the thread has locked.
inline void AccessedLockedLine(Thread& thread, const engine::Stamp& stamp,
                               const engine::LockedLine& line, uint64_t mask) {
  ParallelCoverage::Accessed(thread, stamp.site);
  RaceCheck::AccessedLockedLine(thread, stamp, line, mask);
  if (thread.IsInWindow()) [[unlikely]] {
    WindowCheck::Accessed(
        thread, stamp,
        {line.address + std::countr_zero(mask), static_cast<uint64_t>(std::popcount(mask))});
  }
}

// The release of a huge block, of which most may never have been touched.
inline void AccessedWhereUsed(Thread& thread, const engine::Stamp& stamp, uintptr_t begin,
                              uintptr_t end) {
  RaceCheck::AccessedWhereUsed(thread, stamp, begin, end);
}

// The access at this site came as a notification.
inline void Notified(Thread& thread, Caller caller, engine::Site site) {
  UncheckedCalls::Notified(thread, caller, site);
}

// The thread has sent all its accesses so far, and holds no lock of the shadow.
inline void Checked(Thread& thread) {
  if (thread.has_findings) [[unlikely]]
    RaceReports::Checked(thread);
}

// The same for at least these bytes, which are about to be freed.
inline void CheckedBeforeFree(Thread& thread, uintptr_t begin, uintptr_t end) {
  if (thread.has_findings) [[unlikely]]
    RaceReports::CheckedBeforeFree(thread, begin, end);
}

// Synchronization. The thread has flushed, and has not yet ticked. An object's line is locked.

inline void Releasing(Thread& thread, SyncObject& object) {
  if (thread.IsInWindow()) WindowCheck::Releasing(thread, object);
}

inline void Acquiring(Thread& thread, const SyncObject& object) {
  if (thread.IsInWindow()) WindowCheck::Acquiring(thread, object, /*relaxed=*/false);
}

// Before the instruction, with no flush and no lock. `orders` is whether a write releases, or a
// load acquires.
inline void AtomicBegun(Thread& thread, Caller caller, uintptr_t address, bool writes,
                        bool orders) {
  RaceReports::AtomicBegun(thread, caller, address, writes, orders);
}

// A wait on a condition variable begins, or it is about to be signalled. With no flush either.
inline void ConditionUsed(Thread& thread, uint32_t stack, uintptr_t address, bool signals) {
  RaceReports::ConditionUsed(thread, stack, address, signals);
}

inline void AtomicRead(Thread& thread, const SyncObject& variable, engine::LoadKind kind) {
  if (thread.IsInWindow() && kind != engine::LoadKind::kWithoutResult)
    WindowCheck::Acquiring(thread, variable, kind == engine::LoadKind::kRelaxed);
}

inline void AtomicWritten(Thread& thread, SyncObject& variable, const AtomicWrite& write) {
  WindowCheck::AtomicWritten(thread, variable, write);
}

inline void Fenced(Thread& thread, bool acquire, bool release) {
  if (thread.IsInWindow()) WindowCheck::Fenced(thread, acquire, release);
}

// `lock` is not yet among those that the thread holds. No line is locked.
inline void LockTaken(Thread& thread, const engine::LockUse& lock, bool can_block) {
  if (!thread.held.empty()) LockOrderCheck::LockTaken(thread, lock, can_block);
}

inline void LockReleased(Thread& thread, SyncRef lock) {
  if (thread.window != nullptr) [[unlikely]]
    WindowCheck::LockReleased(thread, lock);
}

// These two are about a lock that has been nested with another.
inline void LockEnded(engine::LockId lock) { LockOrderCheck::LockEnded(lock); }
// An object that was presumed a lock is a signal.
inline void LockDisproved(engine::LockId lock) { LockOrderCheck::LockDisproved(lock); }

// Outside a Scope: the thread is about to wait where no interceptor can wake it, and that wait may
// be part of a deadlock.
inline void WaitingUnseen() { DeadlockCheck::WaitingUnseen(); }

// Outside a Scope: every thread is blocked, or spins on what nothing will change.
inline void NoThreadCanRun() { DeadlockCheck::NoThreadCanRun(); }
// The thread has flushed, and now runs another window or none.
inline void WindowSwitched(Thread& thread) { ParallelCoverage::WindowSwitched(thread); }

// The lifetime of memory.

inline void Allocated(Thread& thread, uintptr_t address, uint64_t size) {
  if (thread.worker.Find() != nullptr) WindowCheck::Allocated(thread, address, size);
}

// Before the checks of a heap block's release.
inline void Freeing(Thread& thread, uintptr_t address) {
  if (thread.IsInWindow()) WindowCheck::Freeing(thread, address);
}

// An allocation or a release is a write that stands for all earlier accesses to the bytes.
inline void Replaced(Thread& thread, const engine::Stamp& stamp, uintptr_t begin, uintptr_t end) {
  RaceCheck::Replaced(thread, stamp, begin, end);
}

// The bytes hold another object from now on.
inline void Reused(uintptr_t begin, uintptr_t end) {
  WindowCheck::Reused(begin, end);
  if (has_scheduler) [[unlikely]]
    Scheduler::Reused(begin, end);
}

// The process.

// A test has begun or ended.
inline void TestChanged() {
  if (has_scheduler) Scheduler::TestChanged();
}

// Outside a Scope, before any other event.
inline void ProcessStarted() {
  DeadlockCheck::ProcessStarted();
  Scheduler::ProcessStarted();
  Debugger::ProcessStarted();
}

// In the child, which has one thread.
inline void Forked() {
  DeadlockCheck::Forked();
  LockOrderCheck::Forked();
  if (has_scheduler) Scheduler::Forked();
}

// The world is stopped, and nothing is pending.
inline void ProcessEnding(const base::Vector<OsThread*>& os_threads) {
  UncheckedCalls::ProcessEnding();
  LockOrderCheck::ProcessEnding(os_threads);
  RaceReports::ProcessEnding();
  WindowCheck::ProcessEnding();
  if (has_scheduler) Scheduler::ProcessEnding();
  ParallelCoverage::ProcessEnding();
}

// A new record file begins, and what the old one holds must be written again when it recurs.
inline void RecordsRestarting() {
  RaceReports::RecordsRestarting();
  WindowCheck::RecordsRestarting();
  ParallelCoverage::RecordsRestarting();
}

}  // namespace racegate::runtime::events

#endif  // RACEGATE_ANALYZER_RUNTIME_EVENTS_EVENTS_H_
