// The logical order of windows: one outermost launch, and all that is nested in it.
//
// Two accesses are logically parallel if they lie in, or under, different windows of one launch,
// and no chain of releases and acquires inside windows leads from one to the other. An access
// belongs to the window that its thread was running at its epoch, so records need no more than
// their stamp and a window costs no clock entry.
//
// Chains are looked for only when two accesses meet. Each window keeps just its first and last use
// of a channel; with more uses, a chain may be seen that the order of those between would rule out.
// The caller provides the locking.

#ifndef RACEGATE_ANALYZER_ENGINE_LAUNCH_TREE_H_
#define RACEGATE_ANALYZER_ENGINE_LAUNCH_TREE_H_

#include <compare>
#include <cstdint>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/engine/epoch.h"

namespace racegate::engine {

enum class LaunchId : uint32_t {};
enum class WindowId : uint32_t { kNone = ~uint32_t{0} };
// What is released and acquired.
enum class Channel : uint64_t {};

class LaunchTree {
 public:
  // The first launch has no parent, and each later one does. Its thread ticks afterwards.
  LaunchId BeginLaunch(WindowId parent, Time parent_time);
  void EndLaunch(LaunchId launch);

  WindowId BeginWindow(LaunchId launch);
  void EndWindow(WindowId window) { At(window).ended = true; }
  // From this epoch on, its thread runs the window, or none.
  void Run(WindowId window, Epoch from);

  // The thread ticks afterwards.
  void Release(WindowId window, Channel channel, Time time);
  void Acquire(WindowId window, Channel channel);
  bool Uses(WindowId window, Channel channel) const {
    return links_.contains(Key(window, channel));
  }

  struct Parallel {
    LaunchId launch;         // The one in which the two part.
    Slot earlier_side_slot;  // Where its window on the earlier side ran.
    bool earlier_side_ended;
    bool earlier_side_released;
  };
  // Empty unless an access at `earlier` is logically parallel to what `current` does now.
  std::optional<Parallel> Compare(Epoch earlier, WindowId current) const;

 private:
  // Counts the events of the whole tree. Zero is never.
  using Sequence = uint64_t;

  // A point in one window, even if it moves between threads.
  struct Position {
    Sequence segment;
    Time time;
    auto operator<=>(const Position&) const = default;
  };

  struct LaunchNode {
    WindowId parent;
    uint32_t depth;
    Position position;  // In the parent.
    Sequence begun;
    Sequence ended = 0;
    base::Vector<WindowId> eventful;
  };

  struct WindowNode {
    Sequence segment;
    LaunchId launch;
    Slot slot;
    uint32_t events;  // An index into `events_`; 0 for none.
    bool ended;
    bool released;  // It, or a window under it.
  };

  struct Events {
    base::Vector<Channel> released;
    base::Vector<LaunchId> launched;
  };

  struct Segment {
    Time from;
    Sequence begun;
    WindowId window;
  };

  struct Link {
    Sequence first_release = 0;
    Sequence last_release = 0;
    Position last_release_position{};
    Sequence first_acquire = 0;
    Sequence last_acquire = 0;
  };

  class ChainSearch;

  static uint64_t Key(WindowId window, Channel channel) {
    return base::Mix(base::Mix(0, static_cast<uint32_t>(window)), static_cast<uint64_t>(channel));
  }
  WindowNode& At(WindowId window) { return windows_[static_cast<uint32_t>(window)]; }
  const WindowNode& At(WindowId window) const { return windows_[static_cast<uint32_t>(window)]; }
  const LaunchNode& LaunchOf(WindowId window) const {
    return launches_[static_cast<uint32_t>(At(window).launch)];
  }
  Events& EventsOf(WindowId window);
  const Segment* FindSegment(Epoch epoch) const;

  Sequence now_ = 0;
  base::Vector<LaunchNode> launches_;
  base::Vector<WindowNode> windows_;
  base::Vector<Events> events_{1};
  base::HashMap<Slot, base::Vector<Segment>> segments_;
  base::HashMap<uint64_t, Link> links_;
  base::HashMap<Channel, base::Vector<WindowId>> acquirers_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LAUNCH_TREE_H_
