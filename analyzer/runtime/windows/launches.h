// Launches, and the trees that they make. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_LAUNCHES_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_LAUNCHES_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/windows/access_groups.h"
#include "analyzer/runtime/windows/allowance.h"
#include "analyzer/runtime/windows/window_stack.h"

namespace racegate::runtime {

struct SharedTree {
  SharedTree();
  ~SharedTree();
  SharedTree(const SharedTree&) = delete;
  SharedTree& operator=(const SharedTree&) = delete;

  // The thread ran another tree's windows before this epoch.
  void NoteArrival(engine::Epoch now);

  // Relaxed: a thread that sees these late only does needless work.
  bool IsFull() const { return full.load(std::memory_order_relaxed); }
  bool IsStopped() const { return IsFull() && !has_marks.load(std::memory_order_relaxed); }

  const uint32_t serial;  // Never zero.
  // Once it is full, libraries get no more windows in it, and theirs are no longer compared.
  std::atomic<bool> full{false};
  std::atomic<bool> has_marks{false};  // Some launch in it has no allowance.
  std::atomic<uint64_t> cost{0};
  base::SpinLock lock;
  engine::LaunchTree tree;
  // What code outside the tree knew when it released to a task, or spawned one.
  engine::VectorClock known_outside;
  base::Vector<engine::Epoch> arrivals;
  AccessGroups groups;
};

// Whether a window ran at that epoch in a tree that may still get more windows.
bool IsInLiveTree(engine::Epoch epoch);

// Counted as they begin, so that a launch which the process's end cuts short is there too.
struct KernelTotals {
  void CountWindow(uint64_t in_launch);

  std::atomic<uint64_t> launches;
  std::atomic<uint64_t> windows;
  std::atomic<uint64_t> most_windows;
  std::atomic<engine::Site> undecided;  // An access that may or may not race with a group.
};
KernelTotals* TotalsOf(TextId name);

// What stays the same when a launch is renewed.
struct LaunchPlace {
  const Launch* handle = nullptr;
  LaunchKind kind = LaunchKind::kMarked;
  TextId name{};
  Owner owner = Owner::kNone;
  KernelTotals* totals = nullptr;
  Allowance* allowance = nullptr;  // Only a library's has one.
  LaunchPoint point{};
  uint32_t depth = 0;

  // If it is nested: the window that began it, and when.
  std::shared_ptr<struct LaunchState> outer;
  engine::WindowId parent = engine::WindowId::kNone;
  engine::WindowId outermost_window = engine::WindowId::kNone;
  engine::Epoch begun{};
  WindowStack outer_stack;
  engine::Region outer_scratch{};
  base::Vector<uintptr_t> outer_scheduler_locks;
};

struct LaunchState : LaunchPlace {
  // Whether it gives edges of the fork-join order. A library's model gives its own.
  bool ForksAndJoins() const { return allowance == nullptr; }
  // Charges a library's allowance.
  void Spend(uint64_t cost) const;

  std::shared_ptr<SharedTree> tree;  // Null if it was refused its renewal.
  engine::LaunchId id{};
  engine::VectorClock at_start;
  std::atomic<bool> ended{false};
  std::atomic<uint64_t> windows{0};
  engine::VectorClock at_end;  // The tree's lock guards it.

  // For shares, which one thread runs.
  base::HashMap<uint64_t, engine::WindowId> by_key;
  bool construct_drew = false;  // See Window::drew.
};

// Nested in the thread's window, with no handle. Null if it is refused.
std::shared_ptr<LaunchState> MakeLaunch(Thread& thread, const LibraryLaunch& request);
void CloseLaunch(LaunchState& launch);
// Null if it has ended.
std::shared_ptr<LaunchState> FindLaunch(const Launch* handle);

// Runs `change(tree)` under its lock.
template <typename Change>
auto InTreeOf(const LaunchState& launch, const Change& change) {
  const std::lock_guard hold(launch.tree->lock);
  return change(launch.tree->tree);
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_LAUNCHES_H_
