// Windows as threads run them. For use inside a Scope.
//
// Accesses inside windows are checked twice: by this run's order, like all others, and in a second
// shadow by the logical order of their launch tree.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOWS_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOWS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/windows/access_groups.h"
#include "analyzer/runtime/windows/launches.h"
#include "analyzer/runtime/windows/window_stack.h"

namespace racegate::runtime {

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

  LaunchKind Kind() const { return launch->kind; }
  engine::WindowId Outermost() const {
    return launch->outer != nullptr ? launch->outermost_window : id;
  }
  // The launch, of its own and those around that, which has this id.
  const LaunchState& LaunchAround(engine::LaunchId around) const {
    const LaunchState* found = launch.get();
    while (found->id != around) found = found->outer.get();
    return *found;
  }

  // What is ordered stays so.
  void ForgetAnswers() {
    for (Answer& answer : answers) {
      if (answer.comparison.order == engine::LaunchTree::Order::kParallel) answer = {};
    }
  }

  // Must come before the window releases, acquires or launches, which follows its shares.
  void OrderShares() {
    if (shares != nullptr) CloseLaunch(*std::exchange(shares, nullptr));
  }
  void IdentifyWorker(uint16_t number = 0);
  void CountMeetings(uint32_t count) {
    constexpr uint32_t kBatch = 64 * kMeetingsForOne;
    if ((meetings += count) >= kBatch) launch->Spend(std::exchange(meetings, 0) / kMeetingsForOne);
  }

  std::shared_ptr<LaunchState> launch;
  engine::WindowId id = engine::WindowId::kNone;
  Window* outer = nullptr;
  uint32_t outer_shared_work = 0;
  uint32_t meetings = 0;  // Not yet charged.
  std::shared_ptr<LaunchState> shares;
  bool is_continuation = false;
  bool is_recorded = true;  // Whether its accesses go to the second shadow.
  bool knows_worker = false;
  // It took a lock or updated an atomic, and so may have drawn something for its thread to keep.
  bool drew = false;
  bool follows_draw = false;  // An earlier share of its construct drew.
  bool is_combining = false;
  bool is_blind = false;  // See __racegate_blind.
  WindowStack stack;
  uintptr_t frame = 0;  // As a library gave it.
  engine::Region scratch{};
  // Held around it only because of where it runs, so they exclude no other window.
  base::Vector<uintptr_t> scheduler_locks;
  engine::Epoch running_since{};  // On its present thread, with no other window between.
  uintptr_t unlocking = 0;        // An annotated lock, until the write that really unlocks it.
  base::HashSet<engine::Channel> seen_by_relaxed_loads;
  std::optional<Count> count;                     // The update that it is about to make.
  base::HashMap<uint32_t, PassedCounter> passed;  // By site: counted on, and not acquired.
  AccessGroups::Memberships memberships;
  Answer answers[32];
};

// Null if it runs none.
inline Window* WindowOf(const Thread& thread) { return static_cast<Window*>(thread.window); }

// A window of the launch, which the thread is about to enter. It has flushed.
Window& MakeWindow(Thread& thread, std::shared_ptr<LaunchState> launch);
// Its stack, where `stack_pointer` is as for BeginMarkedWindow.
void MeasureStack(Thread& thread, Window& window, uintptr_t stack_pointer);
// Takes the locks that the thread holds for those of a scheduler.
void NoteSchedulerLocks(Thread& thread, Window& window);
// If it has an id, that window goes on.
void EnterWindow(Thread& thread, Window& window);
// It may lie under others. The continuations that it began end with it.
void LeaveWindow(Thread& thread, Window& window);
// The thread's innermost window of that launch, or null.
Window* FindWindow(const Thread& thread, const Launch* handle, bool continuation = false);

void LeaveEndedContinuations(Thread& thread);
// Windows that are no longer compared would only slow the thread.
void LeaveStoppedWindows(Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOWS_H_
