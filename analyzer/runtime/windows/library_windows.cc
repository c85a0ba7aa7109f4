// The kinds of window that libraries make: chunks and tasks, continuations, team members and
// shares.

#include "analyzer/runtime/api/library_windows.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/windows/launches.h"
#include "analyzer/runtime/windows/window_check.h"
#include "analyzer/runtime/windows/windows.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

// Outside a Scope. It spares the threads that run no window the cost of one.
bool HasWindow() {
  return this_os_thread.thread != nullptr && this_os_thread.thread->window != nullptr;
}

// Null unless the launch can have another window.
std::shared_ptr<LaunchState> FindRoomyLaunch(const Launch* handle) {
  std::shared_ptr<LaunchState> launch = FindLaunch(handle);
  return launch != nullptr && launch->tree != nullptr && !launch->tree->IsFull() ? launch : nullptr;
}

// A scheduler runs windows from any branch of a launch tree on the same bytes of stack. So frames
// that have returned keep no history. The thread has flushed.
void ForgetStackBelow(Thread& thread, uintptr_t frame) {
  uintptr_t& lowest = thread.worker->lowest_stack_use;
  if (!thread.os_thread->OnStack(frame) || lowest >= frame) return;
  if (thread.os_thread->OnStack(lowest)) window_shadow.Erase(lowest, frame);
  lowest = frame;
}

// Reports name the code, and not a window that only stands for it.
void NameAfterOuter(Window& window) {
  const WindowContext outer = window.outer != nullptr ? *window.outer : WindowContext{};
  window.kernel = outer.kernel;
  window.named_by_library = outer.named_by_library;
  window.number = outer.number;
}

void LeaveShare(Thread& thread, uintptr_t frame) {
  Window* share = WindowOf(thread);
  while (share != nullptr && share->is_continuation) share = share->outer;
  if (share == nullptr || share->Kind() != LaunchKind::kShares) return;
  frame = std::max(frame, share->frame);
  LeaveWindow(thread, *share);
  ForgetStackBelow(thread, frame);
}

// A launch of the summary is a construct of the whole team.
void CountShare(const Share& share, LaunchState& shares) {
  shares.allowance->NoteKernel(share.name);
  if (!share.is_counted) return;
  LaunchState* team = &shares;
  while (team->kind != LaunchKind::kTeam && team->outer != nullptr) team = team->outer.get();
  KernelTotals& totals = share.name == shares.name ? *shares.totals : *TotalsOf(share.name);
  if (share.counts_launch) ++totals.launches;
  totals.CountWindow(++team->windows);
}

}  // namespace

bool BeginLibraryWindow(Launch* handle, uintptr_t frame) {
  if (handle == nullptr) return false;
  events::AboutTo({records::Operation::kWindow});
  FindThreadLocals();
  const Scope thread;
  std::shared_ptr<LaunchState> launch = thread ? FindRoomyLaunch(handle) : nullptr;
  if (launch == nullptr) return false;
  Flush(*thread);
  ForgetStackBelow(*thread, frame);
  const uint64_t number = ++launch->windows;
  launch->totals->CountWindow(number);
  launch->allowance->NoteKernel(launch->name);
  Window& window = MakeWindow(*thread, std::move(launch));
  window.number = number;
  window.frame = frame;
  NoteSchedulerLocks(*thread, window);
  // A task shares its frames with its own tasks, and runs on top of those of its creator.
  if (window.Kind() != LaunchKind::kTasks || !thread->os_thread->OnStack(frame))
    MeasureStack(*thread, window, StackPointer());
  EnterWindow(*thread, window);
  return true;
}

void EndLibraryWindow(Launch* launch, uintptr_t frame) {
  if (launch == nullptr || !HasWindow()) return;
  const Scope thread;
  Window* window = thread ? FindWindow(*thread, launch) : nullptr;
  if (window == nullptr) return;
  if (thread->os_thread->OnStack(window->frame)) frame = std::max(frame, window->frame);
  LeaveWindow(*thread, *window);
  ForgetStackBelow(*thread, frame);
}

void DeclareWindowScratch(uintptr_t address, uint64_t size) {
  if (const Scope thread; thread && thread->window != nullptr)
    WindowOf(*thread)->scratch = {address, size};
}

void BeginContinuation(Launch* handle) {
  if (handle == nullptr) return;
  FindThreadLocals();
  const Scope thread;
  std::shared_ptr<LaunchState> launch = thread ? FindRoomyLaunch(handle) : nullptr;
  if (launch == nullptr || thread->shared_work != 0) return;
  Flush(*thread);
  Window& window = MakeWindow(*thread, std::move(launch));
  window.is_continuation = true;
  NameAfterOuter(window);
  if (window.outer != nullptr) window.scheduler_locks = window.outer->scheduler_locks;
  EnterWindow(*thread, window);
}

void EndContinuation(Launch* launch) {
  if (launch == nullptr || !HasWindow()) return;
  const Scope thread;
  if (Window* window = thread ? FindWindow(*thread, launch, /*continuation=*/true) : nullptr)
    LeaveWindow(*thread, *window);
}

const Window* InnermostWindow() { return HasWindow() ? WindowOf(*this_os_thread.thread) : nullptr; }

void EndContinuationsAbove(const Window* window) {
  for (const Window* top = InnermostWindow();
       top != nullptr && top != window && top->is_continuation; top = InnermostWindow()) {
    const Scope thread;
    if (!thread) return;
    LeaveWindow(*thread, *WindowOf(*thread));
  }
}

void NoteSpawner(Launch* handle) {
  if (handle == nullptr) return;
  const Scope thread;
  const std::shared_ptr<LaunchState> launch = thread ? FindRoomyLaunch(handle) : nullptr;
  if (launch == nullptr) return;
  NoteStackUse(*thread, StackPointer());
  SharedTree& shared = *launch->tree;
  if (thread->IsInWindow() && WindowOf(*thread)->launch->tree.get() == &shared) return;
  const std::lock_guard hold(shared.lock);
  shared.known_outside.Join(thread->timeline.Knowledge().All());
}

bool BeginMemberWindow(Launch* team, uintptr_t frame, bool knows_worker) {
  if (team == nullptr) return false;
  FindThreadLocals();
  const Scope thread;
  std::shared_ptr<LaunchState> launch = thread ? FindRoomyLaunch(team) : nullptr;
  if (launch == nullptr) return false;
  // A window that the program has marked in the region may last beyond a barrier.
  if (const Window* top = WindowOf(*thread);
      thread->IsInWindow() && !top->launch->tree->IsStopped() &&
      (top->launch != launch->outer || top->id != launch->parent)) {
    return false;
  }
  Flush(*thread);
  Window& window = MakeWindow(*thread, std::move(launch));
  // What it does is also a part of the window around the team.
  window.is_recorded = window.launch->outer != nullptr;
  NameAfterOuter(window);
  NoteSchedulerLocks(*thread, window);
  MeasureStack(*thread, window, frame);
  EnterWindow(*thread, window);
  if (knows_worker) window.IdentifyWorker();
  return true;
}

bool EndMemberWindow(Launch* team) {
  if (team == nullptr || !HasWindow()) return true;
  const Scope thread;
  if (!thread) return true;
  Flush(*thread);
  Window* member = FindWindow(*thread, team);
  if (member == nullptr) return true;
  bool knows_worker = member->launch->tree->IsFull();
  for (const Window* window = WindowOf(*thread); window != member->outer; window = window->outer)
    knows_worker |= window->knows_worker || window->drew;
  LeaveWindow(*thread, *member);
  return knows_worker;
}

void SetCombining(bool is_combining) {
  if (!HasWindow()) return;
  if (const Scope thread; thread) {
    Flush(*thread);
    WindowOf(*thread)->is_combining = is_combining;
  }
}

bool BeginShare(const Share& share, uintptr_t frame) {
  if (!HasWindow()) return false;
  // No other thread can take a share that has a key.
  if (share.key == 0 || share.index == 0) events::AboutTo({records::Operation::kWindow});
  const Scope thread;
  if (!thread) return false;
  Flush(*thread);
  if (share.index != 0) LeaveShare(*thread, frame);
  LeaveEndedContinuations(*thread);
  LeaveStoppedWindows(*thread);
  if (!thread->IsInWindow() || WindowOf(*thread)->launch->tree->IsFull()) return false;
  Window& outer = *WindowOf(*thread);
  outer.is_combining = false;
  if (outer.drew) outer.IdentifyWorker();
  if (outer.shares == nullptr) {
    outer.shares = MakeLaunch(*thread, {LaunchKind::kShares, share.name, share.private_end,
                                        /*origin=*/0, share.owner});
    if (outer.shares == nullptr) return false;
  }
  LaunchState& shares = *outer.shares;
  CountShare(share, shares);
  if (share.index == 0) shares.construct_drew = false;
  ForgetStackBelow(*thread, frame);
  Window& window = MakeWindow(*thread, outer.shares);
  window.kernel = share.name;
  window.number = share.index + 1;
  window.frame = frame;
  window.follows_draw = shares.construct_drew;
  window.scheduler_locks = outer.scheduler_locks;
  MeasureStack(*thread, window, StackPointer());
  if (const auto last = shares.by_key.find(share.key); last != shares.by_key.end())
    window.id = last->second;
  EnterWindow(*thread, window);
  if (share.key != 0) shares.by_key[share.key] = window.id;
  return true;
}

void EndShare(uintptr_t frame) {
  if (!HasWindow()) return;
  if (const Scope thread; thread) LeaveShare(*thread, frame);
}

void OrderShares() {
  if (!HasWindow()) return;
  if (const Scope thread; thread) WindowOf(*thread)->OrderShares();
}

void IdentifyWorker(uint16_t number) {
  if (!HasWindow() || (WindowOf(*this_os_thread.thread)->knows_worker && number == 0)) return;
  if (const Scope thread; thread) WindowOf(*thread)->IdentifyWorker(number);
}

RACEGATE_EXPORT void __racegate_identify_worker() { IdentifyWorker(); }

}  // namespace racegate::runtime
