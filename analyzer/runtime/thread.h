// A thread of the program, or a fiber: whatever has a clock of its own.
//
// It belongs to the OS thread that runs it, or to a thread that has stopped the world.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREAD_H_
#define RACEGATE_ANALYZER_RUNTIME_THREAD_H_

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <memory>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/slot_pool.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/os_thread.h"
#include "analyzer/runtime/owned_places.h"

namespace racegate::runtime {

struct Life;
struct Window;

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

// A lock that ended while it was held, found while its page is locked and reported after.
struct EndedLock {
  enum class By : uint8_t { kDestroy, kFree, kInitialize, kWrite };

  By by;
  engine::LockUse lock;
  uint32_t stack;
  engine::Epoch holder;
  uint32_t holder_stack;
};

// An ignore region that the program has begun `depth` times at one place, and not ended.
struct OpenRegion {
  Ignored what;
  uint32_t stack;
  uint64_t depth;
};

// What a thread is blocked on.
struct Blocked {
  // For kCondition, `lock` is the mutex that it must take again.
  enum class On : uint8_t { kNothing, kLock, kCondition, kJoin };

  On on = On::kNothing;
  Space space{};
  engine::LockUse lock{};      // For a join, only its stack.
  engine::Epoch joined{};      // The other thread's first.
  uint64_t first_seen_ms = 0;  // By the search for deadlocks.
  bool keeps_readers_out = false;
};

// Racing bytes of one pair of stamps, gathered while shadow pages are locked and reported after.
struct Hit {
  engine::Stamp earlier;
  engine::Stamp later;
  records::Relation relation;
  engine::ByteSet bytes;
  // Whether other statements may have made the same access unrecorded. See retention.h.
  bool earlier_stands_in = false;
  bool later_stands_in = false;
};

struct Label {
  LabelKind kind;
  TextId text;
};

// What is known of the real synchronization under this thread's annotations.
struct Claims {
  // The latest annotated acquire that ordered more than the real edges had.
  engine::LockUse latest{};
  uintptr_t latest_atomic = 0;  // The variable by which it seems to have been handed over.

  uintptr_t last_atomic_read = 0;
  uintptr_t prepared = 0;  // The annotated object for which it has waited since before that read.
  uintptr_t just_released = 0;  // An annotated object, until the next atomic write.
  uint64_t last_handover = 0;
};

// Between BeginAtomic and EndAtomic.
struct AtomicInFlight {
  Caller caller{};
  uintptr_t address = 0;
  uint32_t size = 0;
  engine::LockedLine locked;  // Its line is null if nothing is locked.
};

// For a thread that has been in an instrumented allocator. See own_allocator.h.
struct AllocatorOrder {
  engine::Timeline outside;      // The thread's, while it is in there.
  engine::Clock knowledge = {};  // What it knew when it last left.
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

  bool HasFindings() const { return !hits.empty() || !ended_locks.empty(); }

  void LocksChanged() { access_context_version = 0; }
  // Call after a change to the labels or the window.
  void AccessContextChanged() { access_context_version = surroundings_version = 0; }

  engine::Timeline timeline;
  engine::SlotPool::Tenure tenure;
  OsThread* os_thread = nullptr;
  bool has_pending = false;
  uint32_t ignoring[2] = {};  // By abi::Access.
  uint32_t ignoring_sync = 0;
  uint32_t access_context = 0;
  uint32_t access_context_version = 0;  // The process's, when `access_context` was found.
  // Its access context but for the locks: a hash of it, and its number.
  uint64_t surroundings_hash = 0;
  uint32_t surroundings = 0;
  uint32_t surroundings_version = 0;
  Window* window = nullptr;
  uint32_t shared_work = 0;
  uint32_t last_tree = 0;  // The serial of its latest window's tree.
  bool allocating_scratch = false;
  bool in_allocator = false;
  Totals totals;
  AtomicInFlight atomic;
  base::Vector<HeldLock> held;  // In the order taken.
  uint32_t disproved_locks_seen = 0;
  Blocked blocked;
  uint32_t stopped_at = 0;  // Its stack when the run was stopped.
  Claims claims;
  base::Owned<AllocatorOrder> allocator;
  base::HashMap<uint64_t, Hit> hits;
  base::Vector<EndedLock> ended_locks;
  base::Vector<OpenRegion> open_regions;
  base::Vector<engine::LockUse> open_prepares;
  base::Vector<Label> labels;
  base::Vector<engine::Region> thread_locals;  // Empty until its first window.
  uint64_t thread_locals_seen = ~uint64_t{0};  // ModuleRegistrations(), when they were found.
  mutable OwnedPlaces owned_places;
  std::shared_ptr<Life> life;
  std::pair<void* (*)(void*), void*> start{};  // Its routine and argument.
  sigset_t first_signal_mask{};
  StackContext* parked_stack_context = nullptr;  // While a fiber is not running.
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREAD_H_
