// Releases and acquires inside windows.
//
// An update that only counts would order windows by the turns that they happened to take. So it
// releases, but acquires only if its result can tell the window who has been there: if the count
// has reached a bound that it is compared with, as for the last one out, or if the variable is also
// released in another way, as a semaphore or a lock is.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "analyzer/abi/counters.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/windows/windows.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::Channel;
using engine::Direction;

// Of a variable whose last release orders no window, though one made it.
constexpr Channel kOrdersNothing{~uint64_t{0}};

void NoteInformed(Thread& thread, const Window& window) {
  Worker& worker = *thread.worker;
  if (std::exchange(worker.informed_tree, window.launch->tree->serial) != worker.informed_tree)
    worker.informed_since = thread.timeline.Now();
}

void Publish(Thread& thread, Channel& channel, engine::Epoch last, bool keeps_others,
             Direction counts) {
  static constinit std::atomic<uint64_t> last_channel{0};
  Window& window = *WindowOf(thread);
  if (window.launch->tree->IsStopped()) return;
  window.OrderShares();
  window.launch->Spend(kSyncCost);
  InTreeOf(*window.launch, [&](engine::LaunchTree& tree) {
    // A store drops what others released, unless this window passes it on, as a spin lock does.
    if (channel == Channel{} || channel == kOrdersNothing ||
        (!keeps_others && !tree.Uses(window.id, channel))) {
      channel = Channel{++last_channel};
    }
    tree.Release(window.id, channel, last, counts);
  });
}

void Learn(Thread& thread, Channel channel) {
  Window& window = *WindowOf(thread);
  if (!InTreeOf(*window.launch, [&](auto& tree) { return tree.Acquire(window.id, channel); }))
    return;
  window.OrderShares();
  window.ForgetAnswers();
  window.launch->Spend(kSyncCost);
  NoteInformed(thread, window);
}

// Tasks run beside any other code, through which one may follow another. The objects of a library's
// model are released by its scheduler too, which orders nothing.
void NoteOutsideRelease(const Window& window, const SyncObject& object) {
  if (window.Kind() != LaunchKind::kTasks || object.kind == static_cast<uint8_t>(Space::kModel))
    return;
  SharedTree& shared = *window.launch->tree;
  const std::lock_guard hold(shared.lock);
  if (!shared.tree.HasReleases(object.GetChannel())) shared.known_outside.Join(object.clock.All());
}

// Returns whether the update that the window is making leaves the channel unacquired.
bool PassesCounter(Window& window, Channel channel) {
  // After a relaxed load that saw enough, an update may serve as the fence.
  if (!window.count || window.seen_by_relaxed_loads.contains(channel)) return false;
  const Window::Count count = *window.count;
  if (count.site == abi::kUnusedCount) return true;
  if (!InTreeOf(*window.launch,
                [&](auto& tree) { return tree.OnlyCounts(channel, count.direction); })) {
    return false;
  }
  window.passed[count.site] = {channel, count.direction};
  return true;
}

// Runs `act(thread)` in a Scope, if the thread's synchronization belongs to a window. It is quick
// for one that is in none.
template <typename Act>
void IfSyncingInWindow(const Act& act) {
  if (this_os_thread.thread == nullptr || this_os_thread.thread->window == nullptr) return;
  if (const Scope thread; thread && thread->IsInWindow() && thread->ignoring_sync == 0)
    act(*thread);
}

}  // namespace

void SignalWindows(SyncRef condition) {
  IfSyncingInWindow([&](Thread& thread) {
    Flush(thread);
    WindowCheck::Releasing(thread, LockedObject(condition).Get());
    thread.timeline.Tick();
  });
}

void WokenInWindow(SyncRef condition) {
  IfSyncingInWindow([&](Thread& thread) {
    Flush(thread);
    WindowCheck::Acquiring(thread, LockedObject(condition).Get(), /*relaxed=*/false);
  });
}

void WindowCheck::Releasing(Thread& thread, SyncObject& object) {
  Publish(thread, object.GetExtras().channel, thread.timeline.Now(), /*keeps_others=*/true,
          Direction::kNone);
}

void WindowCheck::LockReleased(Thread& thread, SyncRef lock) {
  Window& window = *WindowOf(thread);
  window.unlocking = lock.space == Space::kAnnotation ? lock.address : 0;
  window.launch->Spend(2 * kSyncCost);
  const bool informs = !std::exchange(window.is_blind, false);
  if (!thread.IsInWindow() || window.launch->tree->IsStopped()) return LeaveStoppedWindows(thread);
  window.OrderShares();
  window.drew |= informs && !window.is_combining;
  if (informs) NoteInformed(thread, window);
  InTreeOf(*window.launch, [&](engine::LaunchTree& tree) {
    // The thread has ticked, and what it does next is not published.
    const engine::Epoch now = thread.timeline.Now();
    const engine::Epoch last = engine::MakeEpoch(engine::SlotOf(now), engine::TimeOf(now) - 1);
    tree.Unlock(window.id, std::max(last, window.running_since), informs);
  });
}

void WindowCheck::AtomicWritten(Thread& thread, SyncObject& variable, const AtomicWrite& write) {
  const auto [address, release, is_update, publishes] = write;
  if (!thread.IsInWindow() || !publishes) {
    if (!is_update && variable.extras != nullptr) variable.extras->channel = {};
    if (publishes && thread.window != nullptr && variable.GetChannel() == Channel{})
      variable.GetExtras().channel = kOrdersNothing;
    return;
  }
  Channel& channel = variable.GetExtras().channel;
  Window& window = *WindowOf(thread);
  const std::optional<Window::Count> count = std::exchange(window.count, std::nullopt);
  // The atomics of an annotated lock only exclude, like any other lock.
  constexpr uintptr_t kMostLockBytes = 128;
  const bool unlocks = window.unlocking != 0 && address - window.unlocking < kMostLockBytes;
  window.unlocking = 0;
  const engine::Epoch last = release ? thread.timeline.Now() : window.release_fence;
  if (!unlocks && last != engine::Epoch{}) {
    Publish(thread, channel, last, is_update, count ? count->direction : Direction::kNone);
  } else if (!is_update) {
    channel = kOrdersNothing;
  }
}

void WindowCheck::Acquiring(Thread& thread, const SyncObject& object, bool relaxed) {
  const Channel channel = object.GetChannel();
  Window& window = *WindowOf(thread);
  if (channel == kOrdersNothing || window.is_blind || window.launch->tree->IsStopped()) return;
  NoteOutsideRelease(window, object);
  if (channel == Channel{}) return;
  if (relaxed) {
    window.seen_by_relaxed_loads.insert(channel);
  } else if (!PassesCounter(window, channel)) {
    Learn(thread, channel);
  }
}

void WindowCheck::Fenced(Thread& thread, bool acquire, bool release) {
  Window& window = *WindowOf(thread);
  if (release) {
    window.OrderShares();
    window.release_fence = thread.timeline.Now();
  }
  if (!acquire) return;
  for (const Channel channel : std::exchange(window.seen_by_relaxed_loads, {}))
    Learn(thread, channel);
}

RACEGATE_EXPORT void __racegate_count(uint32_t site, int64_t step) {
  IfSyncingInWindow([&](Thread& thread) {
    const Direction direction = step > 0 ? Direction::kUp : Direction::kDown;
    WindowOf(thread)->count = {site, step == 0 ? Direction::kNone : direction};
  });
}

RACEGATE_EXPORT void __racegate_blind(uint32_t begins) {
  const Thread* thread = this_os_thread.thread;
  if (thread != nullptr && thread->window != nullptr) WindowOf(*thread)->is_blind = begins != 0;
}

// No flush: what the window has done since the update really followed it.
RACEGATE_EXPORT void __racegate_count_compared(uint32_t site, int64_t excess) {
  IfSyncingInWindow([&](Thread& thread) {
    Window& window = *WindowOf(thread);
    const auto counter = window.passed.find(site);
    if (counter == window.passed.end()) return;
    if (counter->second.direction == Direction::kUp ? excess < 0 : excess > 0) return;
    Learn(thread, counter->second.channel);
    window.passed.erase(counter);
  });
}

}  // namespace racegate::runtime
