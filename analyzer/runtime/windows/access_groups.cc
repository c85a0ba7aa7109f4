#include "analyzer/runtime/windows/access_groups.h"

#include <algorithm>

#include "analyzer/runtime/api/memory.h"

namespace racegate::runtime {

namespace {

// The member's stamp becomes the later one, so the hull is dense only in bytes that that covers.
void Widen(AccessGroups::Member& member, const engine::Stamp& stamp, const Hull& added) {
  Hull& hull = member.bytes;
  const bool covered = added.begin <= hull.begin && hull.end <= added.end;
  const bool inside = hull.begin <= added.begin && added.end <= hull.end;
  const bool touching = added.begin <= hull.end && hull.begin <= added.end;
  const bool extends = member.stamp == stamp && hull.dense && (inside || (added.dense && touching));
  hull = {std::min(hull.begin, added.begin), std::max(hull.end, added.end),
          extends || (covered && added.dense)};
  member.stamp = stamp;
  member.precedes = engine::WindowId::kNone;
}

void Enclose(Hull& hull, const Hull& added) {
  hull.begin = hull.end != 0 ? std::min(hull.begin, added.begin) : added.begin;
  hull.end = std::max(hull.end, added.end);
}

const HeldLock* FindLock(std::span<const HeldLock> locks, uintptr_t address) {
  const auto found =
      std::ranges::find(locks, address, [](const HeldLock& held) { return held.use.address; });
  return found != locks.end() ? &*found : nullptr;
}

}  // namespace

uint64_t AccessGroups::KeyOf(const engine::Stamp& stamp) {
  return base::Mix(base::Mix(0, static_cast<uint64_t>(stamp.epoch)),
                   static_cast<uint64_t>(stamp.site) << 32 | stamp.access_context);
}

void AccessGroups::Admit(Group& group, const Access& access, const Hull& bytes) {
  Enclose(group.bytes, bytes);
  if (group.members.empty()) {
    for (const HeldLock& held : access.locks) group.common_locks.push_back(held.use);
  }
  std::erase_if(group.common_locks, [&](const engine::LockUse& common) {
    const HeldLock* held = FindLock(access.locks, common.address);
    return held == nullptr || (held->use.shared && !common.shared);
  });
}

void AccessGroups::Join(const engine::Stamp& stand_in, const Access& access, const Hull& bytes,
                        Memberships& memberships) {
  const engine::Stamp& stamp = access.stamp;
  const std::lock_guard hold(lock_);
  // Relaxed: it matters to those who meet the stand-in, whose page is locked.
  any_.store(true, std::memory_order_relaxed);
  Group& group = GroupOf(stamp.site);
  Admit(group, access, bytes);

  // A window's later access stands for its earlier ones under the same locks.
  const auto [membership, is_new] =
      memberships.try_emplace(static_cast<uint64_t>(stamp.site) << 32 | stamp.access_context);
  size_t& index = membership->second;
  if (is_new || (index < group.settled && group.members[index].stamp != stamp)) {
    index = group.members.size();
    group.members.push_back({stamp, bytes});
  } else {
    Widen(group.members[index], stamp, bytes);
  }
  StandIn& behind = stand_ins_.try_emplace(KeyOf(stand_in), index).first->second;
  if (index < behind.first) behind = {index};
}

void AccessGroups::NoteSliding(engine::Site site, const Hull& bytes) {
  const std::lock_guard hold(lock_);
  any_.store(true, std::memory_order_relaxed);
  Enclose(GroupOf(site).sliding, bytes);
}

bool AccessGroups::IsSliding(engine::Site site, const Hull& bytes) {
  // Relaxed: a read that does not join keeps a record of its own.
  if (!any_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard hold(lock_);
  return GroupOf(site).sliding.Meets(bytes.begin, bytes.end);
}

engine::Stamp AccessGroups::AddSliding(const Access& access, const Hull& bytes) {
  const std::lock_guard hold(lock_);
  Group& group = GroupOf(access.stamp.site);
  const size_t index = group.members.size();
  Enclose(group.sliding, bytes);
  Admit(group, access, bytes);
  group.members.push_back({access.stamp, bytes});
  return {access.stamp.epoch, access.stamp.site, kFirstSpareId + static_cast<uint32_t>(index)};
}

bool AccessGroups::Holds(const engine::Stamp& placeholder) {
  const std::lock_guard hold(lock_);
  const base::Vector<Member>& members = GroupOf(placeholder.site).members;
  const size_t index = placeholder.access_context - kFirstSpareId;
  return index < members.size() && members[index].stamp.epoch == placeholder.epoch;
}

bool AccessGroups::IsStandIn(const engine::Stamp& stamp) {
  if (!any_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard hold(lock_);
  return stand_ins_.contains(KeyOf(stamp));
}

// A lock that was held when a window began may be the scheduler's.
bool AccessGroups::Excludes(const Group& group, std::span<const HeldLock> locks) {
  return std::ranges::any_of(group.common_locks, [&](const engine::LockUse& common) {
    const HeldLock* held = FindLock(locks, common.address);
    return held != nullptr && !held->around_window && !(held->use.shared && common.shared);
  });
}

}  // namespace racegate::runtime
