// The logical order of windows: one outermost launch, and all that is nested in it.
//
// Two accesses are logically parallel if they lie in, or under, different windows of one launch,
// and no chain of releases and acquires inside windows leads from one to the other. An access
// belongs to the window that its thread was running at its epoch, so records need no more than
// their stamp and a window costs no clock entry.
//
// Chains are looked for only when two accesses meet. A long search leaves a waypoint, from which
// the next one about that access starts. The caller provides the locking.

#ifndef RACEGATE_ANALYZER_ENGINE_WINDOWS_LAUNCH_TREE_H_
#define RACEGATE_ANALYZER_ENGINE_WINDOWS_LAUNCH_TREE_H_

#include <compare>
#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"

namespace racegate::engine {

enum class LaunchId : uint32_t {};
enum class WindowId : uint32_t { kNone = ~uint32_t{0} };
// What is released and acquired.
enum class Channel : uint64_t {};
// Which way a release moves a counter, if that is what it does.
enum class Direction : uint8_t { kNone, kUp, kDown };

class LaunchTree {
 public:
  // The first launch has no parent, and each later one does. Its thread ticks afterwards.
  LaunchId BeginLaunch(WindowId parent, Epoch now);
  void EndLaunch(LaunchId launch);

  WindowId BeginWindow(LaunchId launch);
  void EndWindow(WindowId window);
  // A window that has ended goes on.
  void ReopenWindow(WindowId window) { At(window).ended = false; }
  // From this epoch on, its thread runs the window, or none.
  void Run(WindowId window, Epoch from);

  // Publishes what the window did up to `last`, an epoch in which it ran and which is ending.
  void Release(WindowId window, Channel channel, Epoch last, Direction counts = Direction::kNone);
  // Returns whether the window may have learned something.
  bool Acquire(WindowId window, Channel channel);
  // Whether all the channel's releases have counted in this one direction.
  bool OnlyCounts(Channel channel, Direction direction) const;
  bool HasReleases(Channel channel) const { return channels_.contains(channel); }
  // For a window that has not ended.
  bool Uses(WindowId window, Channel channel) const {
    return links_.contains(Key(window, channel));
  }

  // The window leaves a critical section, in which it may have given something away, and if it
  // `informs`, taken something. That orders nothing. `last` is as for a release.
  void Unlock(WindowId window, Epoch last, bool informs);
  // The window may know which thread runs it, and if `number` is not zero, which worker that is.
  void IdentifyWorker(WindowId window, uint16_t number);

  // These two are for an access that is parallel to `current`. They err towards true.
  // Whether it comes before one critical section, and `current` after or inside a later one.
  bool MayBeHandedOver(Epoch earlier, WindowId current, bool holds_lock) const;
  // Whether one worker ran a window on each side, and both knew it.
  bool MayShareWorker(Epoch earlier, WindowId current) const;

  enum class Order : uint8_t { kForeign, kOrdered, kParallel };
  // The other fields are for kParallel.
  struct Comparison {
    Order order = Order::kForeign;
    bool earlier_side_ended = false;
    bool earlier_side_released = false;  // Since the access, so others may come to follow it.
    bool earlier_side_knows_worker = false;
    Slot earlier_side_slot{};  // Where its window on the earlier side ran.
    LaunchId launch{};         // The one in which the two part.
  };
  // How an access at `earlier` stands to what `current` does now.
  // Without `follow_chains` it is quick, and may call parallel what a chain orders.
  Comparison Compare(Epoch earlier, WindowId current, bool follow_chains = true) const;
  // Whether one of the windows ran at that epoch.
  bool Holds(Epoch epoch) const { return FindSegment(epoch) != nullptr; }
  // Which one, or kNone.
  WindowId WindowAt(Epoch epoch) const {
    const Segment* segment = FindSegment(epoch);
    return segment != nullptr ? segment->window : WindowId::kNone;
  }

 private:
  // Counts the events of the whole tree. Zero is never.
  using Sequence = uint64_t;

  // A point in one window, even if it moves between threads.
  struct Position {
    Sequence segment = 0;
    Time time = 0;
    auto operator<=>(const Position&) const = default;
  };

  struct LaunchNode {
    WindowId parent;
    uint32_t depth;
    Position position;  // In the parent.
    Sequence begun;
    Sequence ended = 0;
    Sequence horizon = 0;   // What its windows start with.
    bool acquired = false;  // Any window under it.
    bool unlocked = false;  // Likewise.
    base::Vector<WindowId> eventful;
  };

  struct WindowNode {
    LaunchId launch;
    Slot slot{};
    uint32_t events = 0;  // An index into `events_`, plus 1.
    bool ended = false;
    bool released_below : 1 = false;
    bool knows_worker : 1 = false;
    uint16_t worker_number = 0;
  };

  // What a window did besides accesses. Most windows have none.
  struct Events {
    uint32_t last_use = 0;
    uint32_t last_launch = 0;  // An index into `nested_`, plus 1.
    Position furthest_release;
    // A chain that leads here has nothing after this moment but the window's own acquires.
    Sequence horizon = 0;
    // For an outermost window: the oldest such window from which a chain may lead to or under it.
    WindowId oldest_source = WindowId::kNone;
  };

  // A window's latest critical section.
  struct Section {
    Sequence left = 0;
    Position published;
    Sequence informed = 0;  // By one of its own, or by the end of a nested launch that had one.
  };

  struct Nested {
    LaunchId launch;
    uint32_t previous;
  };

  struct Segment {
    Time from;
    Time until;
    Sequence begun;
    WindowId window;
  };

  // A window's first few turns with others on a channel are a use each. Its last use then stretches
  // over all the rest, so that a search need not visit each.
  static constexpr uint8_t kMostUses = 8;

  struct Turn {
    Sequence when;
    Position published;
  };

  // A release or an acquire, or a stretch of them. It is named by its index in `uses_`, plus 1.
  struct Use {
    Sequence first;
    Sequence last;
    Position published;  // By the last. Zero for an acquire.
    Channel channel;
    WindowId window;
    uint32_t previous;  // In its window.
  };

  // The latest moment at which any window but a given one did something.
  class Latest {
   public:
    void Note(WindowId window, Sequence when);
    Sequence Except(WindowId window) const { return window == window_ ? by_others_ : when_; }

   private:
    WindowId window_ = WindowId::kNone;
    Sequence when_ = 0;
    Sequence by_others_ = 0;
  };

  struct ChannelNode {
    Latest release;
    Latest acquire;
    WindowId oldest_source = WindowId::kNone;
    Direction counts = Direction::kNone;
    uint32_t first_release = 0;
    base::Vector<uint32_t> acquires;   // In order.
    base::Vector<uint32_t> stretched;  // Those of them that stand for several.
    Sequence longest_stretch = 0;
  };

  // A running window's latest uses of a channel.
  struct Link {
    uint32_t release = 0;
    uint32_t acquire = 0;
    uint8_t releases = 0;
    uint8_t acquires = 0;
  };

  // A window that has known of some access since that moment.
  struct Waypoint {
    WindowId window;
    Sequence since;
  };

  class ChainSearch;

  static uint64_t Key(WindowId window, Channel channel) {
    return base::Mix(base::Mix(0, static_cast<uint32_t>(window)), static_cast<uint64_t>(channel));
  }
  LaunchNode& At(LaunchId launch) { return launches_[static_cast<uint32_t>(launch)]; }
  const LaunchNode& At(LaunchId launch) const { return launches_[static_cast<uint32_t>(launch)]; }
  WindowNode& At(WindowId window) { return windows_[static_cast<uint32_t>(window)]; }
  const WindowNode& At(WindowId window) const { return windows_[static_cast<uint32_t>(window)]; }
  const LaunchNode& LaunchOf(WindowId window) const { return At(At(window).launch); }
  WindowId Outermost(WindowId window) const;
  Events EventsOf(WindowId window) const;
  Events& MakeEvents(WindowId window);
  Section SectionOf(WindowId window) const;
  uint32_t AddUse(WindowId window, Channel channel);
  void Stretch(uint32_t use);
  // The use's first turn from `since` on that publishes `from`, or zero.
  Sequence FirstTurn(uint32_t use, Sequence since, const Position& from) const;
  const Segment* FindSegment(Epoch epoch) const;
  Position PositionOf(Epoch epoch) const;
  bool ChainLeads(Epoch earlier, const Segment& segment, WindowId goal, Sequence horizon) const;

  Sequence now_ = 0;
  base::Vector<LaunchNode> launches_;
  base::Vector<WindowNode> windows_;
  base::Vector<Events> events_;
  base::Vector<Nested> nested_;
  base::Vector<Use> uses_;
  base::HashMap<uint32_t, base::Vector<Turn>> earlier_turns_;  // Of stretched uses, in order.
  base::Vector<base::Vector<Segment>> segments_;               // By slot.
  base::HashMap<uint64_t, Link> links_;
  base::HashMap<Channel, ChannelNode> channels_;
  base::HashMap<WindowId, Section> sections_;
  Latest unlock_;                                                   // That informed.
  mutable base::HashMap<Epoch, base::Vector<Waypoint>> waypoints_;  // By access, oldest first.
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_WINDOWS_LAUNCH_TREE_H_
