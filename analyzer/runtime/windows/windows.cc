#include "analyzer/runtime/windows/windows.h"

#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::WindowId;

// Gives the thread a fresh epoch, which belongs to `next`.
void SwitchWindow(Thread& thread, Window* next) {
  Flush(thread);
  thread.timeline.Tick();
  const engine::Epoch now = thread.timeline.Now();
  if (const Window* last = WindowOf(thread);
      last != nullptr && (next == nullptr || next->launch->tree != last->launch->tree)) {
    InTreeOf(*last->launch, [&](auto& tree) { tree.Run(WindowId::kNone, now); });
  }
  if (next != nullptr) {
    InTreeOf(*next->launch, [&](auto& tree) { tree.Run(next->id, now); });
    next->running_since = now;
    SharedTree& shared = *next->launch->tree;
    if (std::exchange(thread.worker->last_tree, shared.serial) != shared.serial)
      shared.NoteArrival(now);
  }
  thread.window = next;
  events::WindowSwitched(thread);
  SurroundingsChanged(thread);
}

// Shares and continuations are parts of the code that their outer window runs.
bool ContinuesOuter(const Window& window) {
  return window.outer != nullptr &&
         (window.is_continuation || window.Kind() == LaunchKind::kShares);
}

// Either way between such a part and its outer window. `to` has just begun to run.
void CarryOver(const Window& from, Window& to) {
  if (from.knows_worker) to.IdentifyWorker();
  if (from.release_fence != engine::Epoch{}) to.release_fence = to.running_since;
}

void Remove(Thread& thread, Window& removed) {
  const base::Owned<Window> window(&removed);
  if (thread.window == window.get()) {
    SwitchWindow(thread, window->outer);
    thread.shared_work = window->outer_shared_work;
    if (ContinuesOuter(*window)) CarryOver(*window, *window->outer);
  } else {
    Window* above = WindowOf(thread);
    while (above->outer != window.get()) above = above->outer;
    above->outer = window->outer;
    above->outer_shared_work = window->outer_shared_work;
  }
  window->OrderShares();
  LaunchState& launch = *window->launch;
  if (window->meetings >= kMeetingsForOne) launch.Spend(window->meetings / kMeetingsForOne);
  launch.construct_drew |= launch.kind == LaunchKind::kShares && window->drew;
  InTreeOf(launch, [&](engine::LaunchTree& tree) {
    tree.EndWindow(window->id);
    if (launch.ForksAndJoins()) thread.timeline.ReleaseStructure(launch.at_end);
  });
}

void ChangeSharedWork(int change) {
  const Scope thread;
  if (!thread || (change < 0 && thread->shared_work == 0)) return;
  if (thread->window != nullptr) Flush(*thread);
  thread->shared_work += change;
}

// The innermost launch, of this one and those around it, that began on the thread's stack.
const LaunchPoint* PointOnStack(const Thread& thread, const LaunchState* launch) {
  for (; launch != nullptr; launch = launch->outer.get()) {
    if (launch->point.thread == thread.Id()) return &launch->point;
  }
  return nullptr;
}

}  // namespace

void Window::IdentifyWorker(uint16_t number) {
  if (std::exchange(knows_worker, true) && number == 0) return;
  InTreeOf(*launch, [&](engine::LaunchTree& tree) { tree.IdentifyWorker(id, number); });
}

Window& MakeWindow(Thread& thread, std::shared_ptr<LaunchState> launch) {
  Window& window = *base::New<Window>();
  window.kernel = launch->name;
  window.named_by_library = launch->allowance != nullptr;
  window.launch = std::move(launch);
  window.outer = WindowOf(thread);
  return window;
}

void MeasureStack(Thread& thread, Window& window, uintptr_t stack_pointer) {
  const LaunchState& launch = *window.launch;
  window.stack = EnterWindowStack(thread, stack_pointer, PointOnStack(thread, &launch),
                                  /*marked=*/launch.allowance == nullptr,
                                  thread.worker->last_tree == launch.tree->serial);
}

// The program may take a lock just before it marks a window. One that it holds from window to
// window is the launcher's or the worker's.
void NoteSchedulerLocks(Thread& thread, Window& window) {
  for (HeldLock& held : thread.held) {
    if (std::exchange(held.around_window, true) || window.Kind() != LaunchKind::kMarked)
      window.scheduler_locks.push_back(held.use.address);
  }
}

void EnterWindow(Thread& thread, Window& window) {
  LaunchState& launch = *window.launch;
  InTreeOf(launch, [&](engine::LaunchTree& tree) {
    if (window.id != WindowId::kNone) return tree.ReopenWindow(window.id);
    window.id = tree.BeginWindow(launch.id);
  });
  launch.Spend(kWindowCost);
  // Tasks and team members may be ordered in ways that the search for lock cycles does not follow.
  if (launch.kind != LaunchKind::kTasks && launch.kind != LaunchKind::kTeam) {
    window.place = {launch.tree->serial, static_cast<uint32_t>(window.Outermost()),
                    static_cast<uint32_t>(launch.id), static_cast<uint32_t>(window.id)};
  }
  SwitchWindow(thread, &window);
  window.outer_shared_work = std::exchange(thread.shared_work, 0);
  if (ContinuesOuter(window)) CarryOver(*window.outer, window);
  if (launch.ForksAndJoins()) thread.timeline.AcquireStructure(launch.at_start);
}

void LeaveWindow(Thread& thread, Window& window) {
  for (Window* next = WindowOf(thread); next != &window && !window.is_continuation;) {
    Window& above = *std::exchange(next, next->outer);
    if (above.is_continuation) Remove(thread, above);
  }
  Remove(thread, window);
}

Window* FindWindow(const Thread& thread, const Launch* handle, bool continuation) {
  Window* window = WindowOf(thread);
  while (window != nullptr &&
         (window->launch->handle != handle || window->is_continuation != continuation)) {
    window = window->outer;
  }
  return window;
}

void LeaveEndedContinuations(Thread& thread) {
  for (Window* next = WindowOf(thread); next != nullptr && next->is_continuation;) {
    Window& window = *std::exchange(next, next->outer);
    if (window.launch->ended) Remove(thread, window);
  }
}

void LeaveStoppedWindows(Thread& thread) {
  while (thread.IsInWindow() && WindowOf(thread)->launch->tree->IsStopped())
    Remove(thread, *WindowOf(thread));
}

void BeginMarkedWindow(Launch* handle, int64_t index, uintptr_t stack_pointer) {
  if (handle == nullptr) return;
  events::AboutTo({records::Operation::kWindow});
  FindThreadLocals();
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  std::shared_ptr<LaunchState> launch = FindLaunch(handle);
  if (launch == nullptr) {
    return Remark(records::Type::kLoss, 0,
                  "a window began after its launch had ended, so it was not compared with the "
                  "others; end a launch only once all its windows have");
  }
  launch->totals->CountWindow(++launch->windows);
  Window& window = MakeWindow(*thread, std::move(launch));
  window.number = static_cast<uint64_t>(index) + 1;
  NoteSchedulerLocks(*thread, window);
  MeasureStack(*thread, window, stack_pointer);
  EnterWindow(*thread, window);
}

void EndWindow(Launch* launch) {
  const Scope thread;
  if (!thread || launch == nullptr) return;
  if (Window* window = FindWindow(*thread, launch)) LeaveWindow(*thread, *window);
}

Window* SuspendWindows() {
  const Scope thread;
  if (!thread || thread->window == nullptr) return nullptr;
  LeaveStoppedWindows(*thread);
  Window* suspended = WindowOf(*thread);
  if (suspended != nullptr) SwitchWindow(*thread, nullptr);
  return suspended;
}

void ResumeWindows(Window* suspended) {
  if (suspended == nullptr) return;
  FindThreadLocals();
  if (const Scope thread; thread) SwitchWindow(*thread, suspended);
}

uint64_t CurrentMoment() {
  const Scope thread;
  return thread ? static_cast<uint64_t>(thread->timeline.Now()) : 0;
}

void BeginSharedWork() { ChangeSharedWork(1); }
void EndSharedWork() { ChangeSharedWork(-1); }

}  // namespace racegate::runtime
