#include "analyzer/runtime/windows/window_check.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <span>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/windows/access_groups.h"
#include "analyzer/runtime/windows/window_stack.h"
#include "analyzer/runtime/windows/windows.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

constinit engine::Shadow window_shadow;

namespace {

using engine::Stamp;

class LogicalOrder {
 public:
  LogicalOrder(Thread& thread, const Stamp& stamp)
      : thread_(thread),
        window_(*WindowOf(thread)),
        groups_(window_.launch->tree->groups),
        stamp_(stamp) {}

  void BeginSpans(const engine::Region& bytes) {
    bytes_ = {bytes.begin, bytes.End(), bytes.count == 1};
    BeginList();
  }

  void BeginLine(uintptr_t line, uint64_t mask) {
    const int low = std::countr_zero(mask);
    const int high = std::bit_width(mask);
    bytes_ = {line + low, line + high, std::popcount(mask) == high - low};
    BeginList();
  }

  // Whether some list had many parallel records of the site, and none that represented the access.
  // A rectangle meets a list for each of its rows, so for that a few are too many.
  bool MetPile(bool is_rectangle) {
    EndList();
    return met_pile_ || (is_rectangle && most_parallel_ >= kLeastPileOfRectangles);
  }

  // True lets the access displace the record, so it must race with all that the record would.
  bool Precedes(const Stamp& earlier) {
    const bool is_bystander =
        earlier.site != stamp_.site && !engine::Conflict(earlier.site, stamp_.site);
    if (is_bystander && list_.parallel_bystanders == kMostBystanders && !IsOwn(earlier))
      return false;
    const Comparison comparison = Compare(earlier);
    switch (comparison.order) {
      case Order::kForeign:
        return !IsInLiveTree(earlier.epoch);
      case Order::kOrdered:
        return !AccessGroups::IsPlaceholder(earlier) &&
               (thread_.held.empty() ||
                HoldsAllLocksOf(earlier.access_context, stamp_.access_context)) &&
               !groups_.IsStandIn(earlier);
      case Order::kParallel:
        if (IsReuse(earlier, comparison))
          return !AccessGroups::IsPlaceholder(earlier) && !groups_.IsStandIn(earlier);
        window_.CountMeetings(1);
        list_.parallel_of_site += earlier.site == stamp_.site ? 1 : 0;
        list_.parallel_bystanders += is_bystander ? 1 : 0;
        break;
    }
    return false;
  }

  bool Represents(const Stamp& earlier, const Stamp& later) {
    const bool represents = !AccessGroups::IsPlaceholder(earlier) && StandsFor(earlier, later);
    list_.represented |= represents;
    return represents;
  }

  // For a placeholder, that is quicker to tell from its group than from the tree.
  bool IsForeign(const Stamp& earlier) {
    if (AccessGroups::IsPlaceholder(earlier) && groups_.Holds(earlier)) return false;
    return Compare(earlier).order == Order::kForeign;
  }

  void Race(const Stamp& earlier, const Stamp& /*later*/, uintptr_t begin, uint64_t size) {
    const Comparison comparison = Compare(earlier);
    if (comparison.order == Order::kForeign) return;
    if (AccessGroups::IsPlaceholder(earlier)) return CheckGroup(earlier, begin, begin + size);
    if (comparison.order == Order::kParallel && !ShareLock(earlier, comparison)) {
      if (IsHit(earlier, comparison, begin)) Report(earlier, begin, begin + size);
    } else if (groups_.IsStandIn(earlier)) {
      CheckGroup(earlier, begin, begin + size);
    }
  }

  static void Overwritten(engine::Site, engine::Attachments&, uintptr_t, uint64_t) {}

 private:
  using Comparison = engine::LaunchTree::Comparison;
  using Order = engine::LaunchTree::Order;

  // Past this many records of its site, an access joins a group.
  static constexpr size_t kMostRivals = 16;
  // More than a list has when its records cover each other, and few windows are running.
  static constexpr size_t kLeastPile = kMostRivals + 4;
  static constexpr size_t kLeastPileOfRectangles = 8;
  // A record of another site that cannot race is compared only in the hope of displacing it.
  static constexpr size_t kMostBystanders = 2;

  // Of the list of records that is being checked.
  struct ListCounts {
    size_t parallel_of_site = 0;
    size_t parallel_bystanders = 0;
    bool represented = false;
  };

  void BeginList() {
    rival_count_ = 0;
    EndList();
  }

  // Whether a write takes over a worker's scratch from a window that has finished with it. What
  // each window read there would otherwise stay, and meet every write that follows.
  bool IsReuse(const Stamp& earlier, const Comparison& parallel) {
    if (!engine::Writes(stamp_.site) || !parallel.earlier_side_ended ||
        engine::SlotOf(earlier.epoch) != engine::SlotOf(stamp_.epoch)) {
      return false;
    }
    if (window_.knows_worker && parallel.earlier_side_knows_worker &&
        window_.launch->id == parallel.launch &&
        thread_.worker->scratch_sites.contains(engine::WithRetention(stamp_.site, {}))) {
      return true;
    }
    return (IsOwnMemory(earlier, parallel, bytes_.begin) &&
            IsOwnMemory(earlier, parallel, bytes_.end - 1)) ||
           IsInWorkersBlock(bytes_.begin, bytes_.end);
  }

  bool IsInWorkersBlock(uintptr_t begin, uintptr_t end) {
    if ((begin < workers_.begin || end > workers_.End()) &&
        std::exchange(looked_up_, begin) != begin)
      workers_ = KnownWorkersBlock(thread_, begin).value_or(engine::Region{});
    return begin >= workers_.begin && end <= workers_.End();
  }

  void EndList() {
    met_pile_ |= list_.parallel_of_site >= kLeastPile && !list_.represented;
    most_parallel_ = std::max(most_parallel_, list_.parallel_of_site);
    list_ = {};
  }

  // A window that has ended, and released nothing, is parallel to all the rest of its launch.
  bool StandsFor(const Stamp& earlier, const Stamp& later) {
    const Comparison comparison = Compare(earlier);
    if (comparison.order == Order::kForeign) return false;
    if (comparison.order == Order::kParallel) {
      if (!comparison.earlier_side_ended) return false;
      if (!comparison.earlier_side_released &&
          HoldsAllLocksOf(later.access_context, earlier.access_context)) {
        return true;
      }
    }
    if (!HasManyRecords(earlier)) return false;
    groups_.Join(earlier, ThisAccess(), bytes_, window_.memberships);
    return true;
  }

  bool HasManyRecords(const Stamp& earlier) {
    if (rival_count_ == kMostRivals) return true;
    if (std::ranges::count(std::span(rivals_, rival_count_), earlier) == 0) {
      rivals_[rival_count_++] = earlier;
    }
    return false;
  }

  AccessGroups::Access ThisAccess() const { return {stamp_, window_.id, thread_.held}; }

  // For a parallel access. What is unordered in this run is found in the first shadow.
  bool IsHit(const Stamp& earlier, const Comparison& parallel, uintptr_t address) const {
    return thread_.timeline.Knowledge().All().Knows(earlier.epoch) &&
           !IsOwnMemory(earlier, parallel, address) &&
           (!window_.launch->tree->IsFull() ||
            window_.LaunchAround(parallel.launch).allowance == nullptr);
  }

  void Report(const Stamp& earlier, uintptr_t begin, uintptr_t end) {
    // Reporting would excuse it too, but at more cost.
    if (IsInWorkersBlock(begin, end)) return;
    window_.CountMeetings(2 * kMeetingsForOne);
    AddHit(thread_, earlier, stamp_, records::Relation::kOrderedBySchedule, begin, end - begin);
  }

  void CheckGroup(const Stamp& stand_in, uintptr_t begin, uintptr_t end) {
    groups_.ForEachRival(
        stand_in, ThisAccess(), begin, end,
        [&](const Stamp& stamp) { return Compare(stamp).order == Order::kOrdered; },
        [&](const AccessGroups::Member& member) {
          const Comparison comparison = Compare(member.stamp);
          if (ShareLock(member.stamp, comparison) || !IsHit(member.stamp, comparison, begin))
            return;
          if (member.bytes.IsExact()) {
            member.bytes.ForEachRun(begin, end, [&](uintptr_t low, uintptr_t high) {
              Report(member.stamp, low, high);
            });
          } else if (Allowance* allowance = window_.LaunchAround(comparison.launch).allowance;
                     allowance != nullptr && !AllSchedules()) {
            allowance->NoteRefusal();
          } else {
            window_.launch->totals->undecided = stamp_.site;
          }
        });
  }

  bool IsOwn(const Stamp& earlier) const {
    return earlier.epoch >= window_.running_since && earlier.epoch <= stamp_.epoch;
  }

  Comparison Compare(const Stamp& earlier) {
    if (IsOwn(earlier)) return {Order::kOrdered};
    const auto hash = base::Mix(0, static_cast<uint64_t>(earlier.epoch));
    Window::Answer& answer = window_.answers[hash % std::size(window_.answers)];
    if (answer.earlier == earlier.epoch) return answer.comparison;
    // Accesses that cannot race are not worth a search: at worst, both keep their records.
    const bool conflict = engine::Conflict(earlier.site, stamp_.site);
    SharedTree& shared = *window_.launch->tree;
    const std::lock_guard hold(shared.lock);
    const Comparison comparison = shared.tree.Compare(earlier.epoch, window_.id, conflict);
    if (conflict || !comparison.earlier_side_released) answer = {earlier.epoch, comparison};
    return comparison;
  }

  bool ShareLock(const Stamp& earlier, const Comparison& parallel) const {
    if (thread_.held.empty()) return false;
    // A lock that a window takes does protect what it launches, as far as its siblings can tell.
    std::span<const uintptr_t> ignored = window_.scheduler_locks;
    for (const LaunchState* launch = window_.launch.get(); launch->id != parallel.launch;
         launch = launch->outer.get()) {
      if (launch->point.thread == thread_.Id()) ignored = launch->outer_scheduler_locks;
    }
    return LocksExclude(earlier.access_context, stamp_.access_context, ignored);
  }

  // Whether two windows meet here only because one thread ran both.
  bool IsOwnMemory(const Stamp& earlier, const Comparison& parallel, uintptr_t address) const {
    if (IsThreadLocal(thread_, address)) return true;
    // The windows on this side, up to the launch in which the two part.
    const WindowStack* stack = &window_.stack;
    const engine::Region* scratch = &window_.scratch;
    for (const LaunchState* launch = window_.launch.get();; launch = launch->outer.get()) {
      if (address - scratch->begin < scratch->size ||
          stack->IsPrivate(address, parallel.earlier_side_slot) ||
          stack->IsPrivate(address, engine::SlotOf(earlier.epoch))) {
        return true;
      }
      if (launch->id == parallel.launch) return false;
      stack = &launch->outer_stack;
      scratch = &launch->outer_scratch;
    }
  }

  Thread& thread_;
  Window& window_;
  AccessGroups& groups_;
  const Stamp& stamp_;
  Hull bytes_{};
  size_t rival_count_ = 0;
  Stamp rivals_[kMostRivals];
  engine::Region workers_{};  // A block that is known to be a worker's.
  uintptr_t looked_up_ = 0;
  ListCounts list_;
  bool met_pile_ = false;
  size_t most_parallel_ = 0;
};

// Checks a read that has joined its group, while the shadow records the placeholder around it.
class PlaceholderOrder {
 public:
  PlaceholderOrder(LogicalOrder& order, const Hull& read) : order_(order), read_(read) {}

  static void BeginSpans(const engine::Region&) {}
  static void BeginLine(uintptr_t, uint64_t) {}
  static void Overwritten(engine::Site, engine::Attachments&, uintptr_t, uint64_t) {}

  // It is no access, so it displaces only what can no longer race.
  bool Precedes(const Stamp& earlier) {
    return order_.IsForeign(earlier) && !IsInLiveTree(earlier.epoch);
  }
  bool Represents(const Stamp& earlier, const Stamp& /*placeholder*/) {
    return AccessGroups::IsPlaceholder(earlier) && !order_.IsForeign(earlier);
  }
  void Race(const Stamp& earlier, const Stamp& placeholder, uintptr_t begin, uint64_t size) {
    read_.ForEachRun(begin, begin + size, [&](uintptr_t low, uintptr_t high) {
      order_.Race(earlier, placeholder, low, high - low);
    });
  }

 private:
  LogicalOrder& order_;
  const Hull read_;
};

bool MaySlide(const engine::Region& read) {
  constexpr uint64_t kLeastRows = 4;
  if (read.count == 1) return read.size > 2 * engine::kLineBytes;
  return read.count >= kLeastRows && read.stride <= INT32_MAX && read.size < read.stride &&
         read.End() + read.stride * read.count < engine::kAddressLimit;
}

// The aligned range around [first, first + size), which is at most twice as large.
std::pair<uint64_t, uint64_t> Widened(uint64_t first, uint64_t size) {
  const uint64_t grain = std::clamp<uint64_t>(std::bit_floor(size) / 2, 1, engine::kChunkBytes);
  const uint64_t begin = first & ~(grain - 1);
  return {begin, ((first + size + grain - 1) & ~(grain - 1)) - begin};
}

// Aligned along each axis, so that the next reads of that shape have the same.
engine::Region PlaceholderAround(const engine::Region& read) {
  if (read.count == 1) {
    const auto [begin, size] = Widened(read.begin, read.size);
    return {begin, size};
  }
  const auto [top, rows] = Widened(read.begin / read.stride, read.count);
  const auto [left, size] = Widened(read.begin % read.stride, read.size);
  const uintptr_t begin = top * read.stride + left;
  if (size >= read.stride) return {begin, (rows - 1) * read.stride + size};
  return {begin, size, read.stride, rows};
}

// Notes what the access tells of its window. Returns whether it is to be checked.
bool NoteAccess(Thread& thread, uintptr_t address, bool updates_atomic) {
  Window& window = *WindowOf(thread);
  if (window.launch->tree->IsStopped() || (window.is_continuation && window.launch->ended))
    return false;
  if (window.Kind() != LaunchKind::kMarked) {
    if (!window.knows_worker && IsThreadLocal(thread, address)) window.IdentifyWorker();
    window.drew |= updates_atomic && !window.is_combining;
  }
  if (!window.is_recorded) return false;
  NoteStackUse(thread, address);
  return true;
}

}  // namespace

void WindowCheck::Accessed(Thread& thread, const Stamp& stamp, const engine::Region& bytes) {
  const bool updates_atomic = engine::KindOf(stamp.site) == engine::AccessKind::kAtomicWrite;
  if (!NoteAccess(thread, bytes.begin, updates_atomic)) return;
  LogicalOrder order(thread, stamp);
  if (engine::Writes(stamp.site) || !MaySlide(bytes))
    return window_shadow.Check(bytes, stamp, order);
  AccessGroups& groups = WindowOf(thread)->launch->tree->groups;
  const Hull hull = Hull::Exactly(bytes);
  if (groups.IsSliding(stamp.site, hull)) {
    PlaceholderOrder joined(order, hull);
    return groups.JoinSliding({stamp, WindowOf(thread)->id, thread.held}, hull,
                              [&](const Stamp& placeholder) {
                                window_shadow.Check(PlaceholderAround(bytes), placeholder, joined);
                              });
  }
  window_shadow.Check(bytes, stamp, order);
  if (order.MetPile(bytes.count > 1)) groups.NoteSliding(stamp.site, hull);
}

void WindowCheck::AccessedLine(Thread& thread, const Stamp& stamp, uintptr_t line,
                               std::span<const engine::LineAccess> accesses) {
  uint64_t all = 0;
  for (const engine::LineAccess& access : accesses) all |= access.mask;
  if (!NoteAccess(thread, line + std::countr_zero(all), /*updates_atomic=*/false)) return;
  const engine::LockedLine locked = window_shadow.LockLine(line);
  for (const auto [mask, site] : accesses) {
    const Stamp of_site{stamp.epoch, site, stamp.access_context};
    LogicalOrder order(thread, of_site);
    locked.Check(mask, of_site, order);
  }
  locked.Unlock();
}

void WindowCheck::Reused(uintptr_t begin, uintptr_t end) { window_shadow.Erase(begin, end); }

}  // namespace racegate::runtime
