#include "analyzer/engine/launch_tree.h"

#include <algorithm>
#include <cstddef>

namespace racegate::engine {

// Follows releases, acquires and nested launches forward from an access, keeping the earliest
// moment at which each window and channel knows of it.
class LaunchTree::ChainSearch {
 public:
  ChainSearch(const LaunchTree& tree, WindowId goal) : tree_(tree) {
    Sequence deadline = ~Sequence{0};
    for (WindowId window = goal; window != WindowId::kNone; window = tree.LaunchOf(window).parent) {
      goals_.push_back({window, deadline});
      deadline = tree.LaunchOf(window).begun;
    }
  }

  bool Reaches(WindowId start, const Position& position) {
    Leave(start, 0, position);
    for (size_t next_window = 0, next_channel = 0; !found_;) {
      if (next_window < window_queue_.size()) {
        const WindowId window = window_queue_[next_window++];
        Leave(window, windows_[window], {});
      } else if (next_channel < channel_queue_.size()) {
        const Channel channel = channel_queue_[next_channel++];
        const auto acquirers = tree_.acquirers_.find(channel);
        if (acquirers == tree_.acquirers_.end()) continue;
        for (const WindowId window : acquirers->second) Deliver(channel, window);
      } else {
        break;
      }
    }
    return found_;
  }

 private:
  // The goal, or a window around it, which must know before it launches the next.
  struct Goal {
    WindowId window;
    Sequence deadline;
  };

  template <typename Node>
  static bool Improve(base::HashMap<Node, Sequence>& known, Node node, Sequence when) {
    const auto [entry, is_new] = known.try_emplace(node, when);
    if (!is_new && entry->second <= when) return false;
    entry->second = when;
    return true;
  }

  void Arrive(WindowId window, Sequence when) {
    for (const Goal& goal : goals_) found_ |= goal.window == window && when <= goal.deadline;
    if (Improve(windows_, window, when)) window_queue_.push_back(window);
  }

  void Deliver(Channel channel, WindowId window) {
    const auto link = tree_.links_.find(Key(window, channel));
    const Sequence released = channels_[channel];
    if (link != tree_.links_.end() && link->second.last_acquire > released) {
      Arrive(window, std::max(link->second.first_acquire, released));
    }
  }

  void Leave(WindowId window, Sequence since, const Position& from) {
    const Events& events = tree_.events_[tree_.At(window).events];
    for (const Channel channel : events.released) {
      const Link& link = tree_.links_.find(Key(window, channel))->second;
      if (link.last_release < since || link.last_release_position < from ||
          !Improve(channels_, channel, std::max(link.first_release, since))) {
        continue;
      }
      channel_queue_.push_back(channel);
      // Most chains have one link, and this spares a walk over everyone who acquired.
      for (const Goal& goal : goals_) Deliver(channel, goal.window);
      if (found_) return;
    }
    for (const LaunchId id : events.launched) {
      const LaunchNode& launch = tree_.launches_[static_cast<uint32_t>(id)];
      if (launch.begun < since || launch.position < from) continue;
      for (const WindowId child : launch.eventful) Arrive(child, launch.begun);
    }
    const LaunchNode& own = tree_.LaunchOf(window);
    if (own.parent != WindowId::kNone && own.ended != 0) Arrive(own.parent, own.ended);
  }

  const LaunchTree& tree_;
  base::Vector<Goal> goals_;
  base::HashMap<WindowId, Sequence> windows_;
  base::HashMap<Channel, Sequence> channels_;
  base::Vector<WindowId> window_queue_;
  base::Vector<Channel> channel_queue_;
  bool found_ = false;
};

LaunchId LaunchTree::BeginLaunch(WindowId parent, Time parent_time) {
  const LaunchId id{static_cast<uint32_t>(launches_.size())};
  LaunchNode launch{parent, 0, {}, ++now_, 0, {}};
  if (parent != WindowId::kNone) {
    launch.depth = LaunchOf(parent).depth + 1;
    launch.position = {At(parent).segment, parent_time};
    EventsOf(parent).launched.push_back(id);
  }
  launches_.push_back(std::move(launch));
  return id;
}

void LaunchTree::EndLaunch(LaunchId launch) {
  launches_[static_cast<uint32_t>(launch)].ended = ++now_;
}

WindowId LaunchTree::BeginWindow(LaunchId launch) {
  windows_.push_back({0, launch, Slot{}, 0, false, false});
  return WindowId{static_cast<uint32_t>(windows_.size() - 1)};
}

void LaunchTree::Run(WindowId window, Epoch from) {
  segments_[SlotOf(from)].push_back({TimeOf(from), ++now_, window});
  if (window == WindowId::kNone) return;
  At(window).segment = now_;
  At(window).slot = SlotOf(from);
}

LaunchTree::Events& LaunchTree::EventsOf(WindowId window) {
  WindowNode& node = At(window);
  if (node.events == 0) {
    node.events = events_.size();
    events_.emplace_back();
    launches_[static_cast<uint32_t>(node.launch)].eventful.push_back(window);
  }
  return events_[node.events];
}

void LaunchTree::Release(WindowId window, Channel channel, Time time) {
  Link& link = links_[Key(window, channel)];
  link.last_release = ++now_;
  link.last_release_position = {At(window).segment, time};
  if (link.first_release != 0) return;
  link.first_release = now_;
  EventsOf(window).released.push_back(channel);
  for (; window != WindowId::kNone && !At(window).released; window = LaunchOf(window).parent) {
    At(window).released = true;
  }
}

void LaunchTree::Acquire(WindowId window, Channel channel) {
  Link& link = links_[Key(window, channel)];
  link.last_acquire = ++now_;
  if (link.first_acquire != 0) return;
  link.first_acquire = now_;
  acquirers_[channel].push_back(window);
}

const LaunchTree::Segment* LaunchTree::FindSegment(Epoch epoch) const {
  const auto segments = segments_.find(SlotOf(epoch));
  if (segments == segments_.end()) return nullptr;
  const auto after = std::ranges::upper_bound(segments->second, TimeOf(epoch), {}, &Segment::from);
  if (after == segments->second.begin() || after[-1].window == WindowId::kNone) return nullptr;
  return &after[-1];
}

std::optional<LaunchTree::Parallel> LaunchTree::Compare(Epoch earlier, WindowId current) const {
  const Segment* segment = FindSegment(earlier);
  if (segment == nullptr) return std::nullopt;
  WindowId theirs = segment->window;
  WindowId mine = current;
  while (At(theirs).launch != At(mine).launch) {
    WindowId& deeper = LaunchOf(theirs).depth >= LaunchOf(mine).depth ? theirs : mine;
    deeper = LaunchOf(deeper).parent;
  }
  if (theirs == mine) return std::nullopt;
  const WindowNode& side = At(theirs);
  if (side.released &&
      ChainSearch(*this, current).Reaches(segment->window, {segment->begun, TimeOf(earlier)})) {
    return std::nullopt;
  }
  return Parallel{side.launch, side.slot, side.ended, side.released};
}

}  // namespace racegate::engine
