// Launches and windows as threads run them. For use inside a Scope.
//
// Accesses inside windows are checked twice: by this run's order, like all others, and in a second
// shadow by the logical order of their launch tree.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/launch_tree.h"
#include "analyzer/engine/race_check.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

struct SharedTree {
  base::SpinLock lock;
  engine::LaunchTree tree;
};

struct Runner {
  engine::Slot slot;
  uintptr_t stack_begin;
  uintptr_t stack_end;
};

inline Runner RunnerOf(const Thread& thread) {
  return {engine::SlotOf(thread.Id()), thread.carrier->stack_begin, thread.carrier->stack_end};
}

// All but the last three fields are constant, and the tree's lock guards those.
struct Launch {
  std::shared_ptr<SharedTree> tree;
  std::shared_ptr<Launch> outer;
  engine::LaunchId id;
  TextId name;
  Runner launcher;
  uintptr_t stack_pointer;
  engine::VectorClock at_start;

  std::shared_ptr<Launch> self;  // Until it ends.
  engine::VectorClock at_end;
  uint64_t windows = 0;
};

struct Window {
  // The latest answers of the tree, until this window acquires.
  struct Comparison {
    engine::Epoch earlier{};
    std::optional<engine::LaunchTree::Parallel> parallel;
  };

  std::shared_ptr<Launch> launch;
  engine::WindowId id;
  int64_t index;
  Window* outer;
  Comparison comparisons[8];
  base::HashSet<engine::Channel> seen_by_relaxed_loads;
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

// For a thread that is in a window, once it has flushed. An object's channel starts as Channel{}.
// A release comes before the thread ticks.
void ReleaseInWindow(Thread& thread, engine::Channel& channel, bool continues_sequence);
void AcquireInWindow(Thread& thread, engine::Channel channel, bool relaxed);
void AcquireFenceInWindow(Thread& thread);

void WriteKernelTotals();
void ResetKernelTotals();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_H_
