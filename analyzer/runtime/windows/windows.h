// Launches and windows as threads run them. For use inside a Scope.
//
// Accesses inside windows are checked twice: by this run's order, like all others, and in a second
// shadow by the logical order of their launch tree.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOWS_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOWS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/windows/access_groups.h"
#include "analyzer/runtime/windows/window_stack.h"

namespace racegate::runtime {

struct SharedTree {
  SharedTree();
  ~SharedTree();
  SharedTree(const SharedTree&) = delete;
  SharedTree& operator=(const SharedTree&) = delete;

  const uint32_t serial;  // Never zero.
  base::SpinLock lock;
  engine::LaunchTree tree;
  base::Vector<engine::Epoch> arrivals;  // Of threads that ran another tree's windows before.
  AccessGroups groups;
};

// Whether a window ran at that epoch in a tree that may still get more windows.
bool IsInLiveTree(engine::Epoch epoch);

// Counted as they begin, so that a launch which the process's end cuts short is there too.
struct KernelTotals {
  std::atomic<uint64_t> launches;
  std::atomic<uint64_t> windows;
  std::atomic<uint64_t> most_windows;
  std::atomic<engine::Site> undecided;  // An access that may or may not race with a group.
};

// All but the last two fields are constant, and the tree's lock guards those.
struct LaunchState {
  const Launch* handle;
  std::shared_ptr<SharedTree> tree;
  std::shared_ptr<LaunchState> outer;
  engine::LaunchId id;
  engine::WindowId outermost_window;  // Around it, if it is nested.
  TextId name;
  WindowOrder window_order;
  KernelTotals* totals;
  LaunchPoint point;
  WindowStack outer_stack;                        // Of the window that began it.
  base::Vector<uintptr_t> outer_scheduler_locks;  // Likewise.
  engine::VectorClock at_start;

  engine::VectorClock at_end;
  uint64_t windows = 0;
};

struct Window : WindowContext {
  // The latest answers of the tree, until this window learns something.
  struct Answer {
    engine::Epoch earlier{};
    engine::LaunchTree::Comparison comparison;
  };

  struct Count {
    uint32_t site;  // As for __racegate_count.
    engine::Direction direction;
  };
  struct PassedCounter {
    engine::Channel channel;
    engine::Direction direction;
  };

  std::shared_ptr<LaunchState> launch;
  engine::WindowId id;
  Window* outer;
  uint32_t outer_shared_work;
  WindowStack stack;
  // Held around it only because of where it runs, so they exclude no other window.
  base::Vector<uintptr_t> scheduler_locks;
  engine::Epoch running_since{};  // On its present thread, with no other window between.
  uintptr_t unlocking = 0;        // An annotated lock, until the write that really unlocks it.
  base::HashSet<engine::Channel> seen_by_relaxed_loads;
  std::optional<Count> count;                     // The update that it is about to make.
  base::HashMap<uint32_t, PassedCounter> passed;  // By site: counted on, and not acquired.
  AccessGroups::Memberships memberships;
  Answer answers[32];

  // What is ordered stays so.
  void ForgetAnswers() {
    for (Answer& answer : answers) {
      if (answer.comparison.order == engine::LaunchTree::Order::kParallel) answer = {};
    }
  }
};

// Runs `change(tree)` under its lock.
template <typename Change>
auto InTreeOf(const LaunchState& launch, const Change& change) {
  const std::lock_guard hold(launch.tree->lock);
  return change(launch.tree->tree);
}

// Null if it runs none.
inline Window* WindowOf(const Thread& thread) { return static_cast<Window*>(thread.window); }

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOWS_H_
