#include "analyzer/runtime/windows/launches.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/memory/stack_memory.h"
#include "analyzer/runtime/modules/glibc.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/windows/windows.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

using records::Tag;

// Many of a tree's operations take time in proportion to its depth.
constexpr uint32_t kDeepestTasks = 256;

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

// Gives the launch its place in a tree.
void Plant(LaunchState& launch) {
  launch.tree = launch.outer != nullptr ? launch.outer->tree : base::MakeShared<SharedTree>();
  if (launch.allowance == nullptr) launch.tree->has_marks = true;
  launch.id = InTreeOf(launch, [&](engine::LaunchTree& tree) {
    return tree.BeginLaunch(launch.parent, launch.begun);
  });
}

void NestIn(Window& parent, LaunchState& launch) {
  if (launch.kind != LaunchKind::kShares) parent.OrderShares();
  launch.outer = parent.launch;
  launch.parent = parent.id;
  launch.outermost_window = parent.Outermost();
  launch.depth = parent.launch->depth + 1;
  launch.outer_stack = parent.stack;
  launch.outer_scratch = parent.scratch;
  launch.outer_scheduler_locks = parent.scheduler_locks;
}

// Whether the library is most likely running the windows of a launch that the program has marked.
bool ServesMarkedLaunch(const Thread& thread) {
  const Launch*& marked = thread.worker->marked_launch;
  if (marked == nullptr) return false;
  const std::shared_ptr<LaunchState> launch = FindLaunch(marked);
  if (launch == nullptr) marked = nullptr;
  return launch != nullptr && (thread.window == nullptr || WindowOf(thread)->launch != launch);
}

// Returns the launch's allowance, or null if it is refused. May take it out of its parent.
Allowance* Admit(Thread& thread, const LibraryLaunch& request, Window*& parent) {
  if (!AllSchedules() && request.kind != LaunchKind::kShares && ServesMarkedLaunch(thread))
    return nullptr;
  if (parent != nullptr && parent->launch->allowance != nullptr) {
    const LaunchState& outer = *parent->launch;
    const bool is_deep = outer.depth >= kDeepestTasks;
    if (!AllSchedules()) {
      if (is_deep) outer.Spend(kMostTreeCost);
      if (!outer.tree->IsFull()) return outer.allowance;
    } else if (request.kind != LaunchKind::kTasks || outer.kind != LaunchKind::kTasks ||
               (!is_deep && outer.tree->cost < 2 * kMostTreeCost)) {
      return outer.allowance;
    }
    // The rest of a recursion makes trees of its own, which end with their roots.
    outer.allowance->NoteRefusal();
    if (outer.tree->IsFull() && !outer.tree->IsStopped()) return nullptr;
    parent = nullptr;
    if (request.kind == LaunchKind::kShares) return nullptr;
    return AllSchedules() || outer.allowance->Admits() ? outer.allowance : nullptr;
  }
  if (parent != nullptr && parent->launch->tree->IsFull()) return nullptr;
  Allowance* allowance = Allowance::Of(thread, request.origin);
  return AllSchedules() || allowance->Admits() ? allowance : nullptr;
}

Launch* BeginWithHandle(const LibraryLaunch& request) {
  const Scope thread;
  if (!thread) return nullptr;
  std::shared_ptr<LaunchState> launch = MakeLaunch(*thread, request);
  if (launch == nullptr) return nullptr;
  if (request.kind != LaunchKind::kTeam) ++launch->totals->launches;
  const std::lock_guard hold(launches_lock);
  auto* handle = std::bit_cast<Launch*>(++last_handle);
  launch->handle = handle;
  if (request.kind == LaunchKind::kMarked) thread->worker->marked_launch = handle;
  open_launches->emplace(handle, std::move(launch));
  return handle;
}

}  // namespace

SharedTree::SharedTree() : serial(NextSerial()) { ++live_trees; }

SharedTree::~SharedTree() {
  const std::lock_guard hold(arrivals_lock);
  for (const engine::Epoch arrival : arrivals) live_arrivals->erase(arrival);
  --live_trees;
}

void SharedTree::NoteArrival(engine::Epoch now) {
  const std::lock_guard hold(arrivals_lock);
  arrivals.push_back(now);
  live_arrivals->emplace(now, this);
}

bool IsInLiveTree(engine::Epoch epoch) {
  // Relaxed: the tree that holds the epoch was counted before its record was made.
  if (live_trees.load(std::memory_order_relaxed) < 2) return false;
  const std::lock_guard hold(arrivals_lock);
  const auto after = live_arrivals->upper_bound(epoch);
  if (after == live_arrivals->begin()) return false;
  SharedTree& shared = *std::prev(after)->second;
  if (shared.IsStopped()) return false;
  const std::lock_guard hold_tree(shared.lock);
  return shared.tree.Holds(epoch);
}

// Relaxed: they are only counts.
void KernelTotals::CountWindow(uint64_t in_launch) {
  windows.fetch_add(1, std::memory_order_relaxed);
  for (uint64_t most = most_windows.load(std::memory_order_relaxed);
       most < in_launch && !most_windows.compare_exchange_weak(most, in_launch);) {
  }
}

KernelTotals* TotalsOf(TextId name) {
  const std::lock_guard hold(kernels_lock);
  return &(*kernels)[name];
}

void LaunchState::Spend(uint64_t cost) const {
  if (allowance == nullptr || tree->IsFull()) return;
  const uint64_t total = tree->cost.fetch_add(cost, std::memory_order_relaxed) + cost;
  if (AllSchedules()) return;
  allowance->Spend(cost);
  if (total < kMostTreeCost) return;
  tree->full = true;
  allowance->NoteRefusal();
}

std::shared_ptr<LaunchState> MakeLaunch(Thread& thread, const LibraryLaunch& request) {
  LeaveEndedContinuations(thread);
  Window* parent = thread.IsInWindow() ? WindowOf(thread) : nullptr;
  Allowance* allowance = nullptr;
  if (request.kind > LaunchKind::kKernel) {
    allowance = Admit(thread, request, parent);
    if (allowance == nullptr) return nullptr;
  } else if (parent != nullptr && parent->launch->tree->IsStopped()) {
    parent = nullptr;
  }
  // With one thread, libstdc++ counts references with no atomics, and windows would race on them.
  EndSingleThreaded();
  Flush(thread);
  SettleStack(thread);
  // Other threads may now leave records on any frame that is live.
  NoteStackUse(thread, StackPointer());
  auto launch = base::MakeShared<LaunchState>();
  launch->kind = request.kind;
  launch->name = request.name;
  launch->owner = request.owner;
  launch->totals = TotalsOf(request.name);
  launch->allowance = allowance;
  launch->point = {thread.Id(), request.stack_pointer};
  launch->begun = thread.timeline.Now();
  if (parent != nullptr) NestIn(*parent, *launch);
  Plant(*launch);
  launch->ForksAndJoins() ? thread.timeline.ReleaseStructure(launch->at_start)
                          : thread.timeline.Tick();
  return launch;
}

void CloseLaunch(LaunchState& launch) {
  launch.ended = true;
  if (launch.tree != nullptr)
    InTreeOf(launch, [&](engine::LaunchTree& tree) { tree.EndLaunch(launch.id); });
}

std::shared_ptr<LaunchState> FindLaunch(const Launch* handle) {
  const std::lock_guard hold(launches_lock);
  const auto found = open_launches->find(handle);
  return found != open_launches->end() ? found->second : nullptr;
}

Launch* BeginLaunch(TextId name, uintptr_t stack_pointer, LaunchKind kind) {
  return BeginWithHandle({kind, name, stack_pointer, /*origin=*/0});
}

Launch* BeginLibraryLaunch(const LibraryLaunch& request) { return BeginWithHandle(request); }

void RenewLaunch(Launch* handle) {
  const Scope thread;
  const std::shared_ptr<LaunchState> last = thread && handle ? FindLaunch(handle) : nullptr;
  if (last == nullptr) return;
  const bool admitted = last->outer != nullptr ? !last->outer->tree->IsFull()
                                               : AllSchedules() || last->allowance->Admits();
  if (!admitted && last->tree == nullptr) return;
  CloseLaunch(*last);
  auto next = base::MakeShared<LaunchState>();
  static_cast<LaunchPlace&>(*next) = *last;
  if (admitted) Plant(*next);
  const std::lock_guard hold(launches_lock);
  if (const auto open = open_launches->find(handle); open != open_launches->end())
    open->second = std::move(next);
}

void EndLaunch(Launch* handle) {
  if (handle == nullptr) return;
  const Scope thread;
  if (!thread) return;
  std::shared_ptr<LaunchState> launch;
  if (const std::lock_guard hold(launches_lock); auto open = open_launches->extract(handle))
    launch = std::move(open.mapped());
  if (launch == nullptr) return;
  Flush(*thread);
  launch->ended = true;
  LeaveEndedContinuations(*thread);
  CloseLaunch(*launch);
  if (launch->ForksAndJoins())
    InTreeOf(*launch, [&](auto&) { thread->timeline.AcquireStructure(launch->at_end); });
  if (thread->window != nullptr) WindowOf(*thread)->ForgetAnswers();
}

void WindowCheck::ProcessEnding() {
  Allowance::ReportRefusals();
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
  Allowance::ForgetRefusals();
  for (auto& [name, totals] : *kernels) {
    totals.launches = totals.windows = totals.most_windows = 0;
    totals.undecided = engine::Site{};
  }
}

}  // namespace racegate::runtime
