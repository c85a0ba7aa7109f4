#include "analyzer/runtime/windows/windows.h"

#include <sys/single_threaded.h>

#include <bit>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/memory/stack_memory.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::WindowId;
using records::Tag;

constinit base::SpinLock kernels_lock;
constinit base::Lazy<base::OrderedMap<TextId, KernelTotals>> kernels;

// A handle is a number that is never used again, since a faulty launcher ends its launch too early.
constinit base::SpinLock launches_lock;
constinit base::Lazy<base::HashMap<const Launch*, std::shared_ptr<LaunchState>>> open_launches;
constinit uintptr_t last_handle = 0;

// The live trees' arrivals. An epoch can only belong to the tree of the latest one before it.
constinit base::SpinLock arrivals_lock;
constinit base::Lazy<base::OrderedMap<engine::Epoch, SharedTree*>> live_arrivals;
constinit std::atomic<uint32_t> live_trees{0};

uint32_t NextSerial() {
  static constinit std::atomic<uint32_t> last{0};
  return last.fetch_add(2) + 1;
}

KernelTotals* TotalsOf(TextId name) {
  const std::lock_guard hold(kernels_lock);
  return &(*kernels)[name];
}

// Null if it has ended.
std::shared_ptr<LaunchState> FindLaunch(const Launch* handle) {
  const std::lock_guard hold(launches_lock);
  const auto found = open_launches->find(handle);
  return found != open_launches->end() ? found->second : nullptr;
}

// Gives the thread a fresh epoch, which belongs to `next`.
void SwitchWindow(Thread& thread, Window* next) {
  Flush(thread);
  thread.timeline.Tick();
  const engine::Epoch now = thread.timeline.Now();
  if (thread.window != nullptr) {
    InTreeOf(*WindowOf(thread)->launch, [&](auto& tree) { tree.Run(WindowId::kNone, now); });
  }
  if (next != nullptr) {
    InTreeOf(*next->launch, [&](auto& tree) { tree.Run(next->id, now); });
    next->running_since = now;
    SharedTree& shared = *next->launch->tree;
    if (std::exchange(thread.worker->last_tree, shared.serial) != shared.serial) {
      const std::lock_guard hold(arrivals_lock);
      shared.arrivals.push_back(now);
      live_arrivals->emplace(now, &shared);
    }
  }
  thread.window = next;
  SurroundingsChanged(thread);
}

WindowId OutermostAround(const Window& window) {
  return window.launch->outer != nullptr ? window.launch->outermost_window : window.id;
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

enum class Opener : uint8_t { kLibrary, kKernel, kMark };

// The program may take a lock just before it marks a window. One that it holds from window to
// window is the launcher's or the worker's.
base::Vector<uintptr_t> SchedulerLocks(Thread& thread, Opener opener) {
  base::Vector<uintptr_t> addresses;
  for (HeldLock& held : thread.held) {
    if (std::exchange(held.around_window, true) || opener != Opener::kMark) {
      addresses.push_back(held.use.address);
    }
  }
  return addresses;
}

void BeginWindowAt(const Launch* handle, int64_t index, uintptr_t stack_pointer, Opener opener) {
  if (handle == nullptr) return;
  events::AboutTo({records::Operation::kWindow});
  FindThreadLocals();
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  std::shared_ptr<LaunchState> found = FindLaunch(handle);
  LaunchState* launch = found.get();
  if (launch == nullptr) {
    return Remark(records::Type::kLoss, 0,
                  "a window began after its launch had ended, so it was not compared with the "
                  "others; end a launch only once all its windows have");
  }
  Window& window = *base::New<Window>();
  window.launch = std::move(found);
  window.kernel = launch->name;
  window.number = static_cast<uint64_t>(index) + 1;
  window.outer = WindowOf(*thread);
  window.scheduler_locks = SchedulerLocks(*thread, opener);
  window.stack = EnterWindowStack(*thread, stack_pointer, PointOnStack(*thread, launch),
                                  opener != Opener::kLibrary,
                                  thread->worker->last_tree == launch->tree->serial);
  InTreeOf(*launch, [&](engine::LaunchTree& tree) {
    window.id = tree.BeginWindow(launch->id);
    // Relaxed: they are only counts.
    launch->totals->windows.fetch_add(1, std::memory_order_relaxed);
    ++launch->windows;
    for (uint64_t most = launch->totals->most_windows.load(std::memory_order_relaxed);
         most < launch->windows &&
         !launch->totals->most_windows.compare_exchange_weak(most, launch->windows);) {
    }
  });
  window.place = {launch->tree->serial, static_cast<uint32_t>(OutermostAround(window)),
                  static_cast<uint32_t>(launch->id), static_cast<uint32_t>(window.id)};
  SwitchWindow(*thread, &window);
  window.outer_shared_work =
      std::exchange(thread->shared_work, launch->window_order == WindowOrder::kAsRun ? 1 : 0);
  thread->timeline.AcquireStructure(launch->at_start);
}

}  // namespace

SharedTree::SharedTree() : serial(NextSerial()) { ++live_trees; }

SharedTree::~SharedTree() {
  const std::lock_guard hold(arrivals_lock);
  for (const engine::Epoch arrival : arrivals) live_arrivals->erase(arrival);
  --live_trees;
}

bool IsInLiveTree(engine::Epoch epoch) {
  // Relaxed: the tree that holds the epoch was counted before its record was made.
  if (live_trees.load(std::memory_order_relaxed) < 2) return false;
  const std::lock_guard hold(arrivals_lock);
  const auto after = live_arrivals->upper_bound(epoch);
  if (after == live_arrivals->begin()) return false;
  SharedTree& shared = *std::prev(after)->second;
  const std::lock_guard hold_tree(shared.lock);
  return shared.tree.Holds(epoch);
}

Launch* BeginLaunch(TextId name, uintptr_t stack_pointer, WindowOrder window_order) {
  const Scope thread;
  if (!thread) return nullptr;
  // With one thread, libstdc++ counts references with no atomics, and windows would race on them.
  if (__libc_single_threaded != 0) __libc_single_threaded = 0;
  Flush(*thread);
  SettleStack(*thread);
  const Window* parent = thread->IsInWindow() ? WindowOf(*thread) : nullptr;
  auto launch = base::MakeShared<LaunchState>();
  if (parent != nullptr) {
    launch->outer = parent->launch;
    launch->outer_stack = parent->stack;
    launch->outer_scheduler_locks = parent->scheduler_locks;
    launch->outermost_window = OutermostAround(*parent);
  }
  launch->tree = parent != nullptr ? parent->launch->tree : base::MakeShared<SharedTree>();
  launch->name = name;
  launch->window_order = window_order;
  launch->totals = TotalsOf(name);
  ++launch->totals->launches;
  launch->point = {thread->Id(), stack_pointer};
  launch->id = InTreeOf(*launch, [&](engine::LaunchTree& tree) {
    return tree.BeginLaunch(parent != nullptr ? parent->id : WindowId::kNone,
                            thread->timeline.Now());
  });
  thread->timeline.ReleaseStructure(launch->at_start);
  const std::lock_guard hold(launches_lock);
  auto* handle = std::bit_cast<Launch*>(++last_handle);
  launch->handle = handle;
  open_launches->emplace(handle, std::move(launch));
  return handle;
}

void EndLaunch(Launch* handle) {
  const Scope thread;
  if (!thread) return;
  const std::shared_ptr<LaunchState> launch = FindLaunch(handle);
  if (launch == nullptr) return;
  Flush(*thread);
  {
    const std::lock_guard hold(launches_lock);
    open_launches->erase(handle);
  }
  InTreeOf(*launch, [&](engine::LaunchTree& tree) {
    tree.EndLaunch(launch->id);
    thread->timeline.AcquireStructure(launch->at_end);
  });
  if (thread->window != nullptr) WindowOf(*thread)->ForgetAnswers();
}

void BeginWindow(Launch* launch, int64_t index) {
  BeginWindowAt(launch, index, StackPointer(), Opener::kLibrary);
}

void BeginMarkedWindow(Launch* launch, int64_t index, uintptr_t stack_pointer) {
  BeginWindowAt(launch, index, stack_pointer, Opener::kMark);
}

void BeginKernelWindow(Launch* launch, int64_t index, uintptr_t stack_pointer) {
  BeginWindowAt(launch, index, stack_pointer, Opener::kKernel);
}

void EndWindow(Launch* launch) {
  const Scope thread;
  if (!thread || thread->window == nullptr || WindowOf(*thread)->launch->handle != launch) return;
  const base::Owned<Window> window(WindowOf(*thread));
  SwitchWindow(*thread, window->outer);
  thread->shared_work = window->outer_shared_work;
  InTreeOf(*window->launch, [&](engine::LaunchTree& tree) {
    tree.EndWindow(window->id);
    thread->timeline.ReleaseStructure(window->launch->at_end);
  });
}

Window* SuspendWindows() {
  const Scope thread;
  if (!thread || thread->window == nullptr) return nullptr;
  Window* suspended = WindowOf(*thread);
  SwitchWindow(*thread, nullptr);
  return suspended;
}

void ResumeWindows(Window* suspended) {
  if (suspended == nullptr) return;
  FindThreadLocals();
  if (const Scope thread; thread) SwitchWindow(*thread, suspended);
}

bool IsInAnyWindow() {
  const Scope thread;
  return thread && thread->window != nullptr;
}

uint64_t CurrentMoment() {
  const Scope thread;
  return thread ? static_cast<uint64_t>(thread->timeline.Now()) : 0;
}

void BeginSharedWork() { ChangeSharedWork(1); }
void EndSharedWork() { ChangeSharedWork(-1); }

void WindowCheck::ProcessEnding() {
  const std::lock_guard hold(kernels_lock);
  for (const auto& [name, totals] : *kernels) {
    if (const engine::Site site = totals.undecided; site != engine::Site{}) {
      Remark(records::Type::kLoss, DescribeSite(site).stack,
             "more than 16 windows used scattered bytes around those of this access, and one is "
             "not ordered before it; which bytes that one used was not kept");
    }
    if (totals.launches == 0) continue;
    Record record(records::Type::kKernel);
    record.Text(Tag::kName, TextOf(name));
    record.Number(Tag::kLaunches, totals.launches.load());
    record.Number(Tag::kWindows, totals.windows.load());
    record.Number(Tag::kMostWindows, totals.most_windows.load());
    record.Write();
  }
}

void WindowCheck::RecordsRestarting() {
  for (auto& [name, totals] : *kernels) {
    totals.launches = totals.windows = totals.most_windows = 0;
    totals.undecided = engine::Site{};
  }
}

}  // namespace racegate::runtime
