#include "analyzer/engine/launch_tree.h"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace racegate::engine {

// Follows releases, acquires and nested launches forward from an access, keeping the earliest
// moment at which each window and channel knows of it.
class LaunchTree::ChainSearch {
 public:
  ChainSearch(const LaunchTree& tree, WindowId goal, Sequence horizon)
      : tree_(tree), horizon_(horizon) {
    Sequence deadline = kNever;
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
        Spread(channel_queue_[next_channel++]);
      } else {
        break;
      }
    }
    return found_;
  }

 private:
  static constexpr Sequence kNever = std::numeric_limits<Sequence>::max();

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
    if (!found_ && Improve(windows_, window, when)) window_queue_.push_back(window);
  }

  void Deliver(uint32_t acquire, Sequence released) {
    const Use& use = tree_.uses_[acquire - 1];
    if (use.last > released) Arrive(use.window, std::max(use.first, released));
  }

  void Spread(Channel channel) {
    const ChannelNode& node = tree_.channels_.find(channel)->second;
    const Sequence released = channels_[channel];
    const auto first_of = [this](uint32_t use) { return tree_.uses_[use - 1].first; };
    for (auto next = std::ranges::upper_bound(node.acquires, released, {}, first_of);
         next != node.acquires.end() && first_of(*next) < horizon_ && !found_; ++next) {
      Deliver(*next, released);
    }
    for (const uint32_t acquire : node.stretched) {
      if (first_of(acquire) >= horizon_) break;
      Deliver(acquire, released);
    }
  }

  void Publish(Channel channel, Sequence when) {
    // Most chains have one link, and this spares a walk over everyone who acquired.
    for (const Goal& goal : goals_) {
      const auto link = tree_.links_.find(Key(goal.window, channel));
      if (link != tree_.links_.end() && link->second.acquire != 0) {
        Deliver(link->second.acquire, when);
      }
    }
    if (!found_ && Improve(channels_, channel, when)) channel_queue_.push_back(channel);
  }

  void Leave(WindowId window, Sequence since, const Position& from) {
    const Events events = tree_.EventsOf(window);
    for (uint32_t next = events.last_use; next != 0 && !found_;) {
      const Use& use = tree_.uses_[next - 1];
      if (use.published != Position{} && use.published >= from && use.last >= since) {
        Publish(use.channel, std::max(use.first, since));
      }
      next = use.previous;
    }
    for (uint32_t next = events.last_launch; next != 0; next = tree_.nested_[next - 1].previous) {
      const LaunchNode& launch = tree_.At(tree_.nested_[next - 1].launch);
      if (launch.begun < since || launch.position < from) break;
      for (const WindowId child : launch.eventful) Arrive(child, launch.begun);
    }
    const LaunchNode& own = tree_.LaunchOf(window);
    if (own.parent != WindowId::kNone && own.ended != 0) Arrive(own.parent, own.ended);
  }

  const LaunchTree& tree_;
  const Sequence horizon_;
  base::Vector<Goal> goals_;
  base::HashMap<WindowId, Sequence> windows_;
  base::HashMap<Channel, Sequence> channels_;
  base::Vector<WindowId> window_queue_;
  base::Vector<Channel> channel_queue_;
  bool found_ = false;
};

void LaunchTree::Latest::Note(WindowId window, Sequence when) {
  by_others_ = Except(window);
  window_ = window;
  when_ = when;
}

LaunchId LaunchTree::BeginLaunch(WindowId parent, Epoch now) {
  const LaunchId id{static_cast<uint32_t>(launches_.size())};
  LaunchNode launch{parent, 0, {}, ++now_, 0, 0, false, {}};
  if (parent != WindowId::kNone) {
    launch.depth = LaunchOf(parent).depth + 1;
    launch.position = PositionOf(now);
    Events& events = MakeEvents(parent);
    launch.horizon = events.horizon != 0 ? now_ : LaunchOf(parent).horizon;
    nested_.push_back({id, events.last_launch});
    events.last_launch = nested_.size();
  }
  launches_.push_back(std::move(launch));
  return id;
}

void LaunchTree::EndLaunch(LaunchId id) {
  LaunchNode& launch = At(id);
  launch.ended = ++now_;
  if (!launch.acquired || launch.parent == WindowId::kNone) return;
  MakeEvents(launch.parent).horizon = now_;
  At(At(launch.parent).launch).acquired = true;
}

WindowId LaunchTree::BeginWindow(LaunchId launch) {
  windows_.push_back({launch});
  return WindowId{static_cast<uint32_t>(windows_.size() - 1)};
}

void LaunchTree::EndWindow(WindowId window) {
  At(window).ended = true;
  for (uint32_t use = EventsOf(window).last_use; use != 0; use = uses_[use - 1].previous) {
    links_.erase(Key(window, uses_[use - 1].channel));
  }
}

void LaunchTree::Run(WindowId window, Epoch from) {
  const auto slot = static_cast<uint32_t>(SlotOf(from));
  if (slot >= segments_.size()) segments_.resize(slot + 1);
  base::Vector<Segment>& segments = segments_[slot];
  if (!segments.empty()) segments.back().until = std::min(segments.back().until, TimeOf(from));
  if (window == WindowId::kNone) return;
  segments.push_back({TimeOf(from), kMaxTime, ++now_, window});
  At(window).slot = SlotOf(from);
}

LaunchTree::Events LaunchTree::EventsOf(WindowId window) const {
  return At(window).events != 0 ? events_[At(window).events - 1] : Events{};
}

LaunchTree::Events& LaunchTree::MakeEvents(WindowId window) {
  WindowNode& node = At(window);
  if (node.events == 0) {
    events_.emplace_back();
    node.events = events_.size();
    if (LaunchOf(window).depth > 0) At(node.launch).eventful.push_back(window);
  }
  return events_[node.events - 1];
}

uint32_t LaunchTree::AddUse(WindowId window, Channel channel) {
  Events& events = MakeEvents(window);
  uses_.push_back({now_, now_, {}, channel, window, events.last_use});
  return events.last_use = uses_.size();
}

void LaunchTree::Release(WindowId window, Channel channel, Epoch last) {
  ChannelNode& node = channels_[channel];
  Link& link = links_[Key(window, channel)];
  node.release.Note(window, ++now_);
  // A release that nobody has acquired is replaced by the next.
  if (link.release == 0 ||
      (node.acquire.Except(window) > uses_[link.release - 1].last && link.releases < kExactTurns)) {
    link.release = AddUse(window, channel);
    ++link.releases;
  }
  Use& use = uses_[link.release - 1];
  if (node.acquire.Except(window) < use.first) use.first = now_;
  use.last = now_;
  use.published = std::max(use.published, PositionOf(last));
  Events& events = MakeEvents(window);
  events.furthest_release = std::max(events.furthest_release, use.published);
  while ((window = LaunchOf(window).parent) != WindowId::kNone) At(window).released_below = true;
}

bool LaunchTree::Acquire(WindowId window, Channel channel) {
  const auto found = channels_.find(channel);
  if (found == channels_.end()) return false;
  ChannelNode& node = found->second;
  const Sequence released = node.release.Except(window);
  if (released == 0) return false;
  Link& link = links_[Key(window, channel)];
  if (link.acquire != 0 && uses_[link.acquire - 1].last > released) return false;
  node.acquire.Note(window, ++now_);
  if (link.acquires < kExactTurns) {
    link.acquire = AddUse(window, channel);
    ++link.acquires;
    node.acquires.push_back(link.acquire);
  } else {
    Use& use = uses_[link.acquire - 1];
    if (use.first == use.last) {
      node.stretched.insert(std::ranges::upper_bound(node.stretched, link.acquire), link.acquire);
    }
    use.last = now_;
  }
  Events& events = MakeEvents(window);
  events.horizon = std::max(events.horizon, released);
  At(At(window).launch).acquired = true;
  return true;
}

const LaunchTree::Segment* LaunchTree::FindSegment(Epoch epoch) const {
  const auto slot = static_cast<uint32_t>(SlotOf(epoch));
  if (slot >= segments_.size() || segments_[slot].empty()) return nullptr;
  const base::Vector<Segment>& segments = segments_[slot];
  const Time time = TimeOf(epoch);
  if (time < segments.front().from) return nullptr;
  // Most questions are about the first few windows or the last few.
  size_t reach = 1;
  while (reach < segments.size() && segments[reach].from <= time &&
         segments[segments.size() - reach].from > time) {
    reach *= 2;
  }
  reach = std::min(reach, segments.size());
  const auto first = segments.end()[-static_cast<ptrdiff_t>(reach)].from <= time
                         ? segments.end() - static_cast<ptrdiff_t>(reach)
                         : segments.begin();
  const Segment& segment = std::ranges::upper_bound(first, first + static_cast<ptrdiff_t>(reach),
                                                    time, {}, &Segment::from)[-1];
  return time < segment.until ? &segment : nullptr;
}

LaunchTree::Position LaunchTree::PositionOf(Epoch epoch) const {
  return {FindSegment(epoch)->begun, TimeOf(epoch)};
}

LaunchTree::Comparison LaunchTree::Compare(Epoch earlier, WindowId current) const {
  const Segment* segment = FindSegment(earlier);
  if (segment == nullptr) return {Order::kForeign};
  WindowId theirs = segment->window;
  WindowId mine = current;
  while (At(theirs).launch != At(mine).launch) {
    WindowId& deeper = LaunchOf(theirs).depth >= LaunchOf(mine).depth ? theirs : mine;
    deeper = LaunchOf(deeper).parent;
  }
  if (theirs == mine) return {Order::kOrdered};

  const WindowNode& side = At(theirs);
  const Position position{segment->begun, TimeOf(earlier)};
  const bool released =
      side.released_below ||
      EventsOf(theirs).furthest_release >= (theirs == segment->window ? position : Position{1, 0});
  const Sequence horizon = std::max(EventsOf(current).horizon, LaunchOf(current).horizon);
  if (released && horizon > segment->begun &&
      ChainSearch(*this, current, horizon).Reaches(segment->window, position)) {
    return {Order::kOrdered};
  }
  return {Order::kParallel, side.ended, released, side.slot, side.launch};
}

}  // namespace racegate::engine
