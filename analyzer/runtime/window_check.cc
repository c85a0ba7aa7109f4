#include "analyzer/runtime/window_check.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/situation.h"
#include "analyzer/runtime/windows.h"

namespace racegate::runtime {

constinit engine::PageTable window_shadow;

namespace {

using engine::LockUse;
using engine::Stamp;
using Parallel = engine::LaunchTree::Parallel;

class LogicalOrder {
 public:
  explicit LogicalOrder(Thread& thread) : thread_(thread), window_(*thread.window) {}

  // What is not parallel is left to this run's order, and of no more use here.
  bool Precedes(const Stamp& earlier) { return !Compare(earlier); }

  // A window that has ended, and released nothing, is parallel to all the rest of its launch.
  bool Represents(const Stamp& earlier, const Stamp& later) {
    // Windows that all release, and never acquire, would otherwise each leave a record.
    constexpr uint32_t kMostWithReleases = 64;
    std::optional<Parallel>& parallel = Compare(earlier);
    if (!parallel->earlier_side_ended) return false;
    if (parallel->earlier_side_released && ++with_releases_ < kMostWithReleases) return false;
    const Situation theirs = DescribeSituation(earlier.situation);
    if (theirs.locks.empty()) return true;
    const Situation mine = DescribeSituation(later.situation);
    return std::ranges::all_of(theirs.locks, [&](const LockUse& a) {
      return std::ranges::any_of(mine.locks, [&](const LockUse& b) {
        return a.address == b.address && (a.shared || !b.shared);
      });
    });
  }

  void Race(const Stamp& earlier, const Stamp& later, uintptr_t begin, uint64_t size) {
    if (!thread_.timeline.Knowledge().All().Knows(earlier.epoch) ||
        IsOwnMemory(*Compare(earlier), begin) || ShareLock(earlier, later)) {
      return;
    }
    AddHit(thread_, earlier, later, records::Relation::kOrderedBySchedule, begin, size);
  }

  static void Overwritten(engine::Page&, uint32_t, uint32_t) {}

 private:
  std::optional<Parallel>& Compare(const Stamp& earlier) {
    const auto hash = base::Mix(0, static_cast<uint64_t>(earlier.epoch));
    Window::Comparison& cached = window_.comparisons[hash % std::size(window_.comparisons)];
    if (cached.earlier != earlier.epoch) {
      const std::lock_guard hold(window_.launch->tree->lock);
      cached = {earlier.epoch, window_.launch->tree->tree.Compare(earlier.epoch, window_.id)};
    }
    return cached.parallel;
  }

  bool ShareLock(const Stamp& earlier, const Stamp& later) const {
    if (thread_.held.empty()) return false;
    const Situation mine = DescribeSituation(later.situation);
    return std::ranges::any_of(DescribeSituation(earlier.situation).locks, [&](const LockUse& a) {
      return std::ranges::any_of(mine.locks, [&](const LockUse& b) {
        return a.address == b.address && (!a.shared || !b.shared);
      });
    });
  }

  // Whether two windows meet here only because one thread ran both: in its thread-local storage, or
  // on its stack, below the frames of whoever launched them.
  bool IsOwnMemory(const Parallel& parallel, uintptr_t address) const {
    if (IsThreadLocal(thread_, address)) return true;
    // The thread that ran the window on this side of the launch in which the two part.
    const Launch* launch = window_.launch.get();
    Runner runner = RunnerOf(thread_);
    for (; launch->id != parallel.launch; launch = launch->outer.get()) runner = launch->launcher;
    if (address < runner.stack_begin || address >= runner.stack_end) return false;
    for (; launch != nullptr; launch = launch->outer.get()) {
      if (launch->launcher.slot == runner.slot) return address < launch->stack_pointer;
    }
    return parallel.earlier_side_slot == runner.slot;
  }

  Thread& thread_;
  Window& window_;
  uint32_t with_releases_ = 0;
};

}  // namespace

void CheckInWindow(Thread& thread, const Stamp& stamp, const engine::Region& region) {
  LogicalOrder judge(thread);
  engine::CheckRegion(window_shadow, region, stamp, judge);
}

void CheckInWindow(Thread& thread, const Stamp& stamp, std::span<const engine::LineAccess> accesses) {
  LogicalOrder judge(thread);
  engine::CheckLines(window_shadow, accesses, stamp, judge);
}

void ForgetInWindows(uintptr_t begin, uintptr_t end) {
  window_shadow.Sweep(begin, end, [](engine::Page& page, uintptr_t, uint32_t low, uint32_t high) {
    page.Erase(low, high);
  });
}

}  // namespace racegate::runtime
