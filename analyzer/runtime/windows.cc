#include "analyzer/runtime/windows.h"

#include <sys/single_threaded.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/record_file.h"

namespace racegate::runtime {

namespace {

using engine::WindowId;
using records::Tag;

struct KernelTotals {
  uint64_t launches = 0;
  uint64_t windows = 0;
  uint64_t most_windows = 0;
};

constinit base::SpinLock kernels_lock;
constinit base::Lazy<base::OrderedMap<TextId, KernelTotals>> kernels;

// Gives the thread a fresh epoch, which belongs to `next`.
void SwitchWindow(Thread& thread, Window* next) {
  Flush(thread);
  thread.timeline.Tick();
  const auto run = [&](const Window& in_tree_of, WindowId id) {
    SharedTree& shared = *in_tree_of.launch->tree;
    const std::lock_guard hold(shared.lock);
    shared.tree.Run(id, thread.timeline.Now());
  };
  if (thread.window != nullptr) run(*thread.window, WindowId::kNone);
  if (next != nullptr) run(*next, next->id);
  thread.window = next;
  thread.SituationChanged();
}

void ChangeSharedWork(int change) {
  const Scope thread;
  if (!thread || (change < 0 && thread->shared_work == 0)) return;
  if (thread->window != nullptr) Flush(*thread);
  thread->shared_work += change;
}

}  // namespace

Launch* BeginLaunch(TextId name, uintptr_t stack_pointer) {
  const Scope thread;
  if (!thread) return nullptr;
  // With one thread, libstdc++ counts references with no atomics, and windows would race on them.
  if (__libc_single_threaded != 0) __libc_single_threaded = 0;
  Flush(*thread);
  const Window* parent = IsInWindow(*thread) ? thread->window : nullptr;
  auto launch = base::MakeShared<Launch>();
  launch->outer = parent != nullptr ? parent->launch : nullptr;
  launch->tree = parent != nullptr ? parent->launch->tree : base::MakeShared<SharedTree>();
  launch->name = name;
  launch->launcher = RunnerOf(*thread);
  launch->stack_pointer = stack_pointer;
  launch->self = launch;
  const std::lock_guard hold(launch->tree->lock);
  launch->id = launch->tree->tree.BeginLaunch(parent != nullptr ? parent->id : WindowId::kNone,
                                              engine::TimeOf(thread->timeline.Now()));
  thread->timeline.ReleaseStructure(launch->at_start);
  return launch.get();
}

void EndLaunch(Launch* launch) {
  const Scope thread;
  if (!thread || launch == nullptr) return;
  Flush(*thread);
  const std::shared_ptr<Launch> keep = std::move(launch->self);
  const std::lock_guard hold(launch->tree->lock);
  launch->tree->tree.EndLaunch(launch->id);
  thread->timeline.AcquireStructure(launch->at_end);
  if (thread->window != nullptr)
    std::ranges::fill(thread->window->comparisons, Window::Comparison{});
  const std::lock_guard hold_kernels(kernels_lock);
  KernelTotals& totals = (*kernels)[launch->name];
  ++totals.launches;
  totals.windows += launch->windows;
  totals.most_windows = std::max(totals.most_windows, launch->windows);
}

void BeginWindow(Launch* launch, int64_t index) {
  if (launch == nullptr) return;
  FindThreadLocals();
  const Scope thread;
  if (!thread) return;
  Window& window = *base::New<Window>();
  window.index = index;
  window.outer = thread->window;
  {
    const std::lock_guard hold(launch->tree->lock);
    window.launch = launch->self;
    window.id = launch->tree->tree.BeginWindow(launch->id);
    ++launch->windows;
  }
  SwitchWindow(*thread, &window);
  thread->timeline.AcquireStructure(launch->at_start);
}

void EndWindow(Launch* launch) {
  const Scope thread;
  if (!thread || thread->window == nullptr || thread->window->launch.get() != launch) return;
  const base::Owned<Window> window(thread->window);
  SwitchWindow(*thread, window->outer);
  const std::lock_guard hold(launch->tree->lock);
  launch->tree->tree.EndWindow(window->id);
  thread->timeline.ReleaseStructure(launch->at_end);
}

Window* SuspendWindows() {
  const Scope thread;
  if (!thread || thread->window == nullptr) return nullptr;
  Window* suspended = thread->window;
  SwitchWindow(*thread, nullptr);
  return suspended;
}

void ResumeWindows(Window* suspended) {
  if (suspended == nullptr) return;
  FindThreadLocals();
  if (const Scope thread; thread) SwitchWindow(*thread, suspended);
}

void BeginSharedWork() { ChangeSharedWork(1); }
void EndSharedWork() { ChangeSharedWork(-1); }

void ReleaseInWindow(Thread& thread, engine::Channel& channel, bool continues_sequence) {
  static constinit std::atomic<uint64_t> last_channel{0};
  const Window& window = *thread.window;
  SharedTree& shared = *window.launch->tree;
  const std::lock_guard hold(shared.lock);
  // A store drops what others released, unless this window passes it on, as a spin lock does.
  if (channel == engine::Channel{} ||
      (!continues_sequence && !shared.tree.Uses(window.id, channel))) {
    channel = engine::Channel{++last_channel};
  }
  shared.tree.Release(window.id, channel, engine::TimeOf(thread.timeline.Now()));
}

void AcquireInWindow(Thread& thread, engine::Channel channel, bool relaxed) {
  if (channel == engine::Channel{}) return;
  Window& window = *thread.window;
  if (relaxed) {
    window.seen_by_relaxed_loads.insert(channel);
    return;
  }
  std::ranges::fill(window.comparisons, Window::Comparison{});
  const std::lock_guard hold(window.launch->tree->lock);
  window.launch->tree->tree.Acquire(window.id, channel);
}

void AcquireFenceInWindow(Thread& thread) {
  for (const engine::Channel channel : std::exchange(thread.window->seen_by_relaxed_loads, {})) {
    AcquireInWindow(thread, channel, /*relaxed=*/false);
  }
}

void WriteKernelTotals() {
  const std::lock_guard hold(kernels_lock);
  for (const auto& [name, totals] : *kernels) {
    Record record(records::Type::kKernel);
    record.Text(Tag::kName, TextOf(name));
    record.Number(Tag::kLaunches, totals.launches);
    record.Number(Tag::kWindows, totals.windows);
    record.Number(Tag::kMostWindows, totals.most_windows);
    record.Write();
  }
}

void ResetKernelTotals() { kernels->clear(); }

}  // namespace racegate::runtime
