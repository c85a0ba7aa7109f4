#include "analyzer/engine/windows/launch_tree.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <queue>
#include <span>
#include <utility>

namespace racegate::engine {

// Follows releases, acquires and nested launches forward from an access. It goes in the order of
// time, so each window and channel is visited once, at the earliest moment at which it knows.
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

  // For a search that has no goal, and ends at the first window that unlocks once it knows.
  explicit ChainSearch(const LaunchTree& tree)
      : tree_(tree), horizon_(kNever), ends_at_unlock_(true) {}

  void StartAt(WindowId window, const Position& position) {
    FindDirectLink(window, position);
    if (!found_) Leave(window, 0, position);
  }
  void StartAt(std::span<const Waypoint> waypoints) {
    for (const Waypoint& waypoint : waypoints) Arrive(waypoint.window, waypoint.since);
  }

  // Where the chain meets the goal or a window around it, if there is one.
  std::optional<Waypoint> Run() {
    while (!found_ && !queue_.empty()) {
      const Step step = queue_.top();
      queue_.pop();
      if (ends_at_unlock_ && windows_.size() == kMostBeforeUnlock)
        return Waypoint{WindowId::kNone, step.when};
      if (step.channel == nullptr) {
        if (windows_.insert(step.window).second) Leave(step.window, step.when, {});
      } else if (step.acquire != kOpens) {
        Deliver(step.channel->acquires[step.acquire], 0);
        QueueAcquire(*step.channel, step.acquire + 1);
      } else if (channels_.insert(step.channel).second) {
        Open(*step.channel, step.when);
      }
    }
    return found_;
  }

  size_t WindowsVisited() const { return windows_.size(); }

 private:
  static constexpr Sequence kNever = std::numeric_limits<Sequence>::max();

  static constexpr size_t kMostBeforeUnlock = 256;

  // The goal, or a window around it, which must know before it launches the next.
  struct Goal {
    WindowId window;
    Sequence deadline;
  };

  // A window learns of the access, a channel does, or the channel's next acquire takes it.
  static constexpr size_t kOpens = std::numeric_limits<size_t>::max();
  struct Step {
    Sequence when;
    WindowId window = WindowId::kNone;
    const ChannelNode* channel = nullptr;
    size_t acquire = kOpens;

    bool operator>(const Step& other) const { return when > other.when; }
  };

  Sequence FirstOf(uint32_t use) const { return tree_.uses_[use - 1].first; }

  // The first of these uses that began after `when`.
  size_t After(const base::Vector<uint32_t>& uses, Sequence when) const {
    return std::ranges::upper_bound(uses, when, {}, [this](uint32_t use) { return FirstOf(use); }) -
           uses.begin();
  }

  void Arrive(WindowId window, Sequence when) {
    for (const Goal& goal : goals_) {
      if (goal.window == window && when <= goal.deadline) found_ = {window, when};
    }
    if (!found_ && when <= horizon_ && !windows_.contains(window)) queue_.push({when, window});
  }

  void Deliver(uint32_t acquire, Sequence released) {
    if (const Sequence when = tree_.FirstTurn(acquire, released, {}))
      Arrive(tree_.uses_[acquire - 1].window, when);
  }

  void QueueAcquire(const ChannelNode& channel, size_t index) {
    if (index < channel.acquires.size() && FirstOf(channel.acquires[index]) < horizon_) {
      queue_.push({FirstOf(channel.acquires[index]), WindowId::kNone, &channel, index});
    }
  }

  void Open(const ChannelNode& channel, Sequence released) {
    QueueAcquire(channel, After(channel.acquires, released));
    const size_t end = After(channel.stretched, released);
    for (size_t i =
             After(channel.stretched, released - std::min(released, channel.longest_stretch));
         i < end; ++i) {
      Deliver(channel.stretched[i], released);
    }
  }

  // A creator of tasks releases once for each. This spares a walk over all those releases.
  void FindDirectLink(WindowId window, const Position& from) {
    constexpr int kMostTried = 32;
    for (const Goal& goal : goals_) {
      uint32_t next = tree_.EventsOf(goal.window).last_use;
      for (int tried = 0; next != 0 && tried < kMostTried && !found_; ++tried) {
        const uint32_t acquire = std::exchange(next, tree_.uses_[next - 1].previous);
        const Use& use = tree_.uses_[acquire - 1];
        if (use.published != Position{}) continue;
        const uint32_t release = tree_.channels_.find(use.channel)->second.first_release;
        if (tree_.uses_[release - 1].window != window) continue;
        if (const Sequence when = tree_.FirstTurn(release, 0, from)) Deliver(acquire, when);
      }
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
    if (found_ || when > horizon_) return;
    const ChannelNode* node = &tree_.channels_.find(channel)->second;
    if (node->acquire.Except(WindowId::kNone) > when && !channels_.contains(node)) {
      queue_.push({when, WindowId::kNone, node});
    }
  }

  void Leave(WindowId window, Sequence since, const Position& from) {
    if (ends_at_unlock_) {
      const Section section = tree_.SectionOf(window);
      if (section.left > since && section.published >= from)
        found_ = {window, std::max(since, from.segment)};
    }
    const Events events = tree_.EventsOf(window);
    for (uint32_t next = events.last_use; next != 0 && !found_;) {
      const Use& use = tree_.uses_[next - 1];
      const Sequence when = use.published != Position{} ? tree_.FirstTurn(next, since, from) : 0;
      if (when != 0) Publish(use.channel, when);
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
  const bool ends_at_unlock_ = false;
  base::Vector<Goal> goals_;
  base::HashSet<WindowId> windows_;
  base::HashSet<const ChannelNode*> channels_;
  std::priority_queue<Step, base::Vector<Step>, std::greater<>> queue_;
  std::optional<Waypoint> found_;
};

void LaunchTree::Latest::Note(WindowId window, Sequence when) {
  by_others_ = Except(window);
  window_ = window;
  when_ = when;
}

LaunchId LaunchTree::BeginLaunch(WindowId parent, Epoch now) {
  const LaunchId id{static_cast<uint32_t>(launches_.size())};
  LaunchNode launch{parent, 0, {}, ++now_, 0, 0, false, false, {}};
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
  if (launch.parent == WindowId::kNone) return;
  if (launch.unlocked) {
    sections_[launch.parent].informed = now_;
    At(At(launch.parent).launch).unlocked = true;
  }
  if (!launch.acquired) return;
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

WindowId LaunchTree::Outermost(WindowId window) const {
  while (LaunchOf(window).depth > 0) window = LaunchOf(window).parent;
  return window;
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

LaunchTree::Section LaunchTree::SectionOf(WindowId window) const {
  const auto found = sections_.find(window);
  return found != sections_.end() ? found->second : Section{};
}

uint32_t LaunchTree::AddUse(WindowId window, Channel channel) {
  Events& events = MakeEvents(window);
  uses_.push_back({now_, now_, {}, channel, window, events.last_use});
  return events.last_use = uses_.size();
}

void LaunchTree::Stretch(uint32_t use) {
  earlier_turns_[use].push_back({uses_[use - 1].last, uses_[use - 1].published});
}

LaunchTree::Sequence LaunchTree::FirstTurn(uint32_t id, Sequence since,
                                           const Position& from) const {
  const auto is_early = [&](const Turn& turn) {
    return turn.when < since || turn.published < from;
  };
  const Use& use = uses_[id - 1];
  if (is_early({use.last, use.published})) return 0;
  if (use.first == use.last) return use.last;
  const base::Vector<Turn>& turns = earlier_turns_.find(id)->second;
  const auto found = std::ranges::partition_point(turns, is_early);
  return found != turns.end() ? found->when : use.last;
}

bool LaunchTree::OnlyCounts(Channel channel, Direction direction) const {
  const auto found = channels_.find(channel);
  return direction != Direction::kNone &&
         (found == channels_.end() || found->second.counts == direction);
}

void LaunchTree::Release(WindowId window, Channel channel, Epoch last, Direction counts) {
  const auto [entry, is_new] = channels_.try_emplace(channel);
  ChannelNode& node = entry->second;
  node.counts = is_new || node.counts == counts ? counts : Direction::kNone;
  Link& link = links_[Key(window, channel)];
  node.release.Note(window, ++now_);
  if (link.release != 0 && node.acquire.Except(window) < uses_[link.release - 1].last) {
    // A release that nobody has acquired is replaced by the next.
    Use& replaced = uses_[link.release - 1];
    if (replaced.first == replaced.last) replaced.first = now_;
  } else if (link.releases < kMostUses) {
    link.release = AddUse(window, channel);
    ++link.releases;
  } else {
    Stretch(link.release);
  }
  if (is_new) node.first_release = link.release;
  Use& use = uses_[link.release - 1];
  use.last = now_;
  use.published = std::max(use.published, PositionOf(last));
  Events& events = MakeEvents(window);
  events.furthest_release = std::max(events.furthest_release, use.published);
  const WindowId outermost = Outermost(window);
  node.oldest_source = std::min({node.oldest_source, outermost, EventsOf(outermost).oldest_source});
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
  if (link.acquires < kMostUses) {
    link.acquire = AddUse(window, channel);
    ++link.acquires;
    node.acquires.push_back(link.acquire);
  } else {
    Use& use = uses_[link.acquire - 1];
    if (use.first == use.last) {
      node.stretched.insert(std::ranges::upper_bound(node.stretched, link.acquire), link.acquire);
    }
    Stretch(link.acquire);
    use.last = now_;
    node.longest_stretch = std::max(node.longest_stretch, use.last - use.first);
  }
  Events& events = MakeEvents(window);
  events.horizon = std::max(events.horizon, released);
  At(At(window).launch).acquired = true;
  WindowId& oldest_source = MakeEvents(Outermost(window)).oldest_source;
  oldest_source = std::min(oldest_source, node.oldest_source);
  return true;
}

void LaunchTree::Unlock(WindowId window, Epoch last, bool informs) {
  Section& section = sections_[window];
  section.left = ++now_;
  section.published = PositionOf(last);
  // A search from the window around it must come here.
  if (LaunchOf(window).depth > 0) MakeEvents(window);
  if (!informs) return;
  section.informed = now_;
  unlock_.Note(window, now_);
  At(At(window).launch).unlocked = true;
}

void LaunchTree::IdentifyWorker(WindowId window, uint16_t number) {
  At(window).knows_worker = true;
  if (number != 0) At(window).worker_number = number;
}

bool LaunchTree::MayBeHandedOver(Epoch earlier, WindowId current, bool holds_lock) const {
  const Segment& segment = *FindSegment(earlier);
  if (!holds_lock && unlock_.Except(WindowId::kNone) < segment.begun) return false;
  ChainSearch search(*this);
  search.StartAt(segment.window, {segment.begun, TimeOf(earlier)});
  const std::optional<Waypoint> giver = search.Run();
  if (!giver) return false;
  if (holds_lock) return true;
  for (WindowId window = current; window != WindowId::kNone; window = LaunchOf(window).parent) {
    if (SectionOf(window).informed > giver->since) return true;
  }
  // A third window may have taken it, and passed it on by a release.
  const Sequence horizon = std::max(EventsOf(current).horizon, LaunchOf(current).horizon);
  return std::min(horizon, unlock_.Except(giver->window)) > giver->since;
}

bool LaunchTree::MayShareWorker(Epoch earlier, WindowId current) const {
  base::Vector<const WindowNode*> sides[2];
  WindowId windows[2] = {FindSegment(earlier)->window, current};
  const auto climb = [&](int side) {
    if (At(windows[side]).knows_worker) sides[side].push_back(&At(windows[side]));
    windows[side] = LaunchOf(windows[side]).parent;
  };
  while (At(windows[0]).launch != At(windows[1]).launch)
    climb(LaunchOf(windows[0]).depth >= LaunchOf(windows[1]).depth ? 0 : 1);
  climb(0);
  climb(1);
  return std::ranges::any_of(sides[0], [&](const WindowNode* theirs) {
    return std::ranges::any_of(sides[1], [&](const WindowNode* mine) {
      return theirs->slot == mine->slot ||
             (mine->worker_number != 0 && theirs->worker_number == mine->worker_number);
    });
  });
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

// Tries ever more of the latest waypoints, so the cost depends on how far back the nearest useful
// one lies, and not on the length of the chain.
bool LaunchTree::ChainLeads(Epoch earlier, const Segment& segment, WindowId goal,
                            Sequence horizon) const {
  constexpr size_t kWindowsPerWaypoint = 8;
  std::span<const Waypoint> known;
  if (const auto entry = waypoints_.find(earlier); entry != waypoints_.end()) known = entry->second;
  for (size_t count = 1;; count *= 4) {
    ChainSearch search(*this, goal, horizon);
    const bool from_access = count > known.size();
    if (from_access) {
      search.StartAt(segment.window, {segment.begun, TimeOf(earlier)});
    } else {
      search.StartAt(known.last(count));
    }
    const std::optional<Waypoint> end = search.Run();
    if (end && search.WindowsVisited() >= kWindowsPerWaypoint) waypoints_[earlier].push_back(*end);
    if (end || from_access) return end.has_value();
  }
}

LaunchTree::Comparison LaunchTree::Compare(Epoch earlier, WindowId current,
                                           bool follow_chains) const {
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
  if (follow_chains && released && horizon > segment->begun &&
      EventsOf(Outermost(mine)).oldest_source <= Outermost(theirs) &&
      ChainLeads(earlier, *segment, current, horizon)) {
    return {Order::kOrdered};
  }
  return {Order::kParallel, side.ended, released, side.knows_worker, side.slot, side.launch};
}

}  // namespace racegate::engine
