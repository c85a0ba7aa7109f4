// A thread of the program, or a fiber: whatever has a clock of its own.
//
// It belongs to the OS thread that runs it, or to a thread that has stopped the world.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREADS_THREAD_H_
#define RACEGATE_ANALYZER_RUNTIME_THREADS_THREAD_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/slot_pool.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/part.h"
#include "analyzer/runtime/threads/step.h"
#include "analyzer/runtime/threads/workspace.h"

namespace racegate::runtime {

struct Life;

// Each of these is defined by the folder that keeps it.
struct AllocatorOrder;
struct AsymmetricFences;
struct AtomicInFlight;
struct Claims;
struct ControlDependencies;
struct Findings;
struct IgnoreRegions;
struct LockOrderNews;
struct Surroundings;
struct Worker;

inline constexpr size_t kMostHeldLocks = 4096;

struct HeldLock {
  engine::LockUse use;
  Space space;
  bool may_outlive_holder;
  bool in_lock_graph;
  uint32_t depth;
  uint32_t number;             // See NumberLock.
  bool around_window = false;  // A window has begun since it was taken.
  bool in_both_modes = false;
};

// What a thread is blocked on.
struct Blocked {
  // For kCondition, `lock` is the mutex that it must take again.
  enum class On : uint8_t { kNothing, kLock, kCondition, kJoin, kWake };

  On on = On::kNothing;
  Space space{};
  engine::LockUse lock{};      // For a join or a wake, only its stack.
  engine::Epoch joined{};      // The other thread's first.
  uint64_t first_seen_ms = 0;  // By the search for deadlocks.
  bool keeps_readers_out = false;
  Step endless{};  // Has an object if only a wake of that can end the wait.
};

// What all folders may know of the window that a thread runs.
struct WindowContext {
  TextId kernel{};
  bool named_by_library = false;  // Any name of the program's own says more.
  uint64_t number = 0;            // The index plus 1.
  engine::WindowPlace place;
  engine::Epoch release_fence{};      // The epoch that its latest one ended.
  std::optional<uint32_t> opened_in;  // The calls that its thread was in as it began.
  Caller mark{};                      // The call that began it, if that was the program's.
};

struct Totals {
  uint64_t accesses = 0;
  uint64_t syncs = 0;
  uint64_t notifications = 0;

  Totals& operator+=(const Totals& other) {
    accesses += other.accesses;
    syncs += other.syncs;
    notifications += other.notifications;
    return *this;
  }
};

class Thread {
 public:
  explicit Thread(const engine::SlotPool::Tenure& taken) : timeline(taken.epoch), tenure(taken) {}

  // Its first epoch, which no other thread shares.
  engine::Epoch Id() const { return tenure.epoch; }
  Workspace& GetWorkspace() const { return *os_thread->workspace; }

  HeldLock* FindHeld(SyncRef lock) {
    for (size_t i = held.size(); i-- > 0;) {
      if (held[i].use.address == lock.address && held[i].space == lock.space) return &held[i];
    }
    return nullptr;
  }

  bool IsInWindow() const { return window != nullptr && shared_work == 0; }
  void LocksChanged() { access_context_version = 0; }

  engine::Timeline timeline;
  engine::SlotPool::Tenure tenure;
  std::shared_ptr<Life> life;
  OsThread* os_thread = nullptr;
  abi::StackContext* parked_stack_context = nullptr;  // While a fiber is not running.
  Totals totals;

  // What it is doing.
  base::Vector<HeldLock> held;  // In the order taken.
  // It has released nothing to other threads from the first of these epochs to the second.
  engine::Epoch silent_since{};
  engine::Epoch silent_until{};
  Blocked blocked;
  WindowContext* window = nullptr;
  uint64_t window_switches = 0;
  uint32_t shared_work = 0;
  uint32_t ignoring[2] = {};  // By abi::Access.
  uint32_t ignoring_sync = 0;
  uint32_t access_context = 0;
  uint32_t access_context_version = 0;  // The process's, when `access_context` was found.
  uint32_t stopped_at = 0;  // Its stack when the run was stopped, or at its latest scheduled step.
  uint32_t crashed_at = 0;

  // What its next flush has to do.
  bool has_pending = false;
  bool has_findings = false;

  Part<AtomicInFlight> atomic;
  Part<AsymmetricFences> asymmetric_fences;
  Part<ControlDependencies> control_dependencies;
  Part<Claims> claims;
  Part<Surroundings> surroundings;
  Part<Findings> findings;
  Part<IgnoreRegions> ignore_regions;
  Part<AllocatorOrder> allocator;
  Part<Worker> worker;
  Part<LockOrderNews> lock_order_news;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREADS_THREAD_H_
