// Launches and windows as threads run them. For use inside a Scope.
//
// Accesses inside windows are checked twice: by this run's order, like all others, and in a second
// shadow by the logical order of their launch tree.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_H_

#include <cstdint>
#include <memory>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/launch_tree.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/thread.h"
#include "analyzer/runtime/window_stack.h"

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
};

// Whether a window ran at that epoch in a tree that may still get more windows.
bool IsInLiveTree(engine::Epoch epoch);

struct KernelTotals;

// All but the last three fields are constant, and the tree's lock guards those.
struct Launch {
  std::shared_ptr<SharedTree> tree;
  std::shared_ptr<Launch> outer;
  engine::LaunchId id;
  engine::WindowId outermost_window;  // Around it, if it is nested.
  TextId name;
  Judging judging;
  KernelTotals* totals;
  LaunchPoint point;
  WindowStack outer_stack;                        // Of the window that began it.
  base::Vector<uintptr_t> outer_scheduler_locks;  // Likewise.
  engine::VectorClock at_start;

  std::shared_ptr<Launch> self;  // Until it ends.
  engine::VectorClock at_end;
  uint64_t windows = 0;
};

struct Window {
  // The latest answers of the tree, until this window learns something.
  struct Answer {
    engine::Epoch earlier{};
    engine::LaunchTree::Comparison comparison;
  };

  std::shared_ptr<Launch> launch;
  engine::WindowId id;
  int64_t index;
  Window* outer;
  uint32_t outer_shared_work;
  WindowStack stack;
  // Held around it only because of where it runs, so they exclude no other window.
  base::Vector<uintptr_t> scheduler_locks;
  engine::Epoch running_since{};  // On its present thread, with no other window between.
  engine::Epoch release_fence{};  // The epoch that its latest one ended.
  uintptr_t unlocking = 0;        // An annotated lock, until the write that really unlocks it.
  base::HashSet<engine::Channel> seen_by_relaxed_loads;
  Answer answers[32];
};

struct WindowName {
  TextId kernel{};
  uint64_t number = 0;  // The index plus 1.
};
inline WindowName NameOf(const Window& window) {
  return {window.launch->name, static_cast<uint64_t>(window.index) + 1};
}

inline bool IsInWindow(const Thread& thread) {
  return thread.window != nullptr && thread.shared_work == 0;
}

engine::WindowPlace PlaceInWindows(const Thread& thread);

// For a thread that is in a window, once it has flushed, and before it ticks. An object's channel
// starts as Channel{}.
void ReleaseInWindow(Thread& thread, engine::Channel& channel);
void AcquireInWindow(Thread& thread, engine::Channel channel, bool relaxed);
void WriteAtomicInWindow(Thread& thread, engine::Channel& channel, bool release, bool is_update);
void FenceInWindow(Thread& thread, bool acquire, bool release);

void WriteKernelTotals();
void ResetKernelTotals();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_H_
