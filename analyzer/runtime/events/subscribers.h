// The analyses that consume events.h. Each is defined in a folder of its own, and knows nothing of
// the others.

#ifndef RACEGATE_ANALYZER_RUNTIME_EVENTS_SUBSCRIBERS_H_
#define RACEGATE_ANALYZER_RUNTIME_EVENTS_SUBSCRIBERS_H_

#include <pthread.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <ctime>
#include <iterator>
#include <optional>
#include <span>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/step.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct SyncObject;

struct AtomicWrite {
  uintptr_t address;
  bool releases;
  bool is_update;
  bool publishes;  // It releases, or follows a release fence of its window.
};

// In races/. The hot ones take the stamp in registers: a wide load of its narrow stores would
// stall.
struct RaceCheck {
  static void Accessed(Thread& thread, engine::Stamp stamp, const engine::Region& bytes);
  static void AccessedLine(Thread& thread, engine::Stamp stamp, uintptr_t line,
                           std::span<const engine::LineAccess> accesses);
  static void AccessedLockedLine(Thread& thread, engine::Stamp stamp,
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
  static void AtomicBegun(Thread& thread, Caller caller, uintptr_t address, bool writes,
                          bool orders);
  static void ConditionUsed(Thread& thread, uint32_t stack, uintptr_t address, bool signals);
  static void Checked(Thread& thread);
  static void CheckedBeforeFree(Thread& thread, uintptr_t begin, uintptr_t end);
  static void ProcessEnding();
  static void RecordsRestarting();
};

// In coverage/.
struct ParallelCoverage {
  // The same for all that a thread does between two fork-join edges or switches of window. Its low
  // bits are free for the number of a place or a stack.
  static uint64_t StretchOf(const Thread& thread) {
    return static_cast<uint64_t>(thread.Id()) * base::kHashMultiplier +
           (thread.timeline.ForkJoinEdges() + thread.window_switches) * engine::kMaxPlaces;
  }

  static void Accessed(Thread& thread, engine::Site site) {
    auto& places = thread.GetWorkspace().covered.places;
    const uint32_t place = engine::PlaceOf(site);
    if (places[place % std::size(places)] != StretchOf(thread) + place) [[unlikely]]
      FirstAccessed(thread, site);
  }
  static void FirstAccessed(Thread& thread, engine::Site site);
  static void WindowSwitched(Thread& thread);
  static void ProcessEnding();
  static void RecordsRestarting();
};

// In debugger/.
struct Debugger {
  static void ProcessStarted();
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
  static void NoThreadCanRun();
  static void ProcessStarted();
  static void Forked();
};

// In unchecked_calls/.
struct UncheckedCalls {
  static void Notified(Thread& thread, Caller caller, engine::Site site);
  static void ProcessEnding();
};

struct Participant;

// An atomic operation, between its beginning and its end.
struct AtomicOperation {
  Caller caller{};
  uintptr_t address = 0;
  uint32_t size = 0;
  AtomicModel model{};

  // The scheduler's part in it.
  bool must_fail = false;
  bool is_overtaken = false;  // A store that goes before the newest in modification order.
  const engine::Clock* stale = nullptr;  // For a load of an older store: what that released.
};

// Set at start-up only.
extern constinit bool has_scheduler;

// In schedules/.
struct Scheduler {
  static void AboutTo(const Step& step);
  static Woken Block(const Blocking& blocking);
  static uint32_t Wake(uintptr_t object, uint32_t most, uint32_t bits);
  static void Cancelled(pthread_t handle);
  static void SignalSent();
  static void HandlerStarting();
  static bool TakesSignal(const siginfo_t& info, const ucontext_t& context);
  static void AtomicBeginning(Thread& thread, AtomicOperation& atomic, abi::AtomicOp op,
                              abi::Order order);
  static void AtomicEnding(Thread& thread, AtomicOperation& atomic, abi::AtomicOp op,
                           abi::Order order);
  static void FencedInTotalOrder(Thread& thread);
  static void SynchronizedUnseen();
  static void Reused(uintptr_t begin, uintptr_t end);
  static Participant* ThreadCreating(Thread& thread);
  static void ThreadCreated(Participant& created, bool has_started);
  static void ThreadStarting(Participant& self);
  static void ThreadEnding();
  static void TestChanged();
  static std::optional<timespec> ReadClock(clockid_t clock);
  static Moment MomentOf(clockid_t clock, const timespec& time, bool is_absolute);
  static uint32_t Processors();
  static uint32_t CurrentProcessor();
  static void ProcessStarted();
  static void Forked();
  static void ProcessEnding();
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_EVENTS_SUBSCRIBERS_H_
