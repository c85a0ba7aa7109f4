#include "analyzer/runtime/window_crowds.h"

#include <algorithm>

namespace racegate::runtime {

namespace {

// The member's stamp becomes the later one, so the hull is dense only in bytes that that covers.
void Widen(Crowds::Member& member, const engine::Stamp& stamp, const Hull& added) {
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

uint64_t Crowds::KeyOf(const engine::Stamp& stamp) {
  return base::Mix(base::Mix(0, static_cast<uint64_t>(stamp.epoch)),
                   static_cast<uint64_t>(stamp.site) << 32 | stamp.situation);
}

void Crowds::Admit(Crowd& crowd, const Access& access, const Hull& bytes) {
  Enclose(crowd.bytes, bytes);
  if (crowd.members.empty()) {
    for (const HeldLock& held : access.locks) crowd.common_locks.push_back(held.use);
  }
  std::erase_if(crowd.common_locks, [&](const engine::LockUse& common) {
    const HeldLock* held = FindLock(access.locks, common.address);
    return held == nullptr || (held->use.shared && !common.shared);
  });
}

void Crowds::Join(const engine::Stamp& stand_in, const Access& access, const Hull& bytes,
                  Memberships& memberships) {
  const engine::Stamp& stamp = access.stamp;
  const std::lock_guard hold(lock_);
  // Relaxed: it matters to those who meet the stand-in, whose page is locked.
  any_.store(true, std::memory_order_relaxed);
  Crowd& crowd = CrowdOf(stamp.site);
  Admit(crowd, access, bytes);

  // A window's later access stands for its earlier ones under the same locks.
  const auto [membership, is_new] =
      memberships.try_emplace(static_cast<uint64_t>(stamp.site) << 32 | stamp.situation);
  size_t& index = membership->second;
  if (is_new || (index < crowd.settled && crowd.members[index].stamp != stamp)) {
    index = crowd.members.size();
    crowd.members.push_back({stamp, bytes});
  } else {
    Widen(crowd.members[index], stamp, bytes);
  }
  StandIn& behind = stand_ins_.try_emplace(KeyOf(stand_in), index).first->second;
  if (index < behind.first) behind = {index};
}

void Crowds::NoteSliding(engine::Site site, const Hull& bytes) {
  const std::lock_guard hold(lock_);
  any_.store(true, std::memory_order_relaxed);
  Enclose(CrowdOf(site).sliding, bytes);
}

bool Crowds::IsSliding(engine::Site site, const Hull& bytes) {
  // Relaxed: a read that does not join keeps a record of its own.
  if (!any_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard hold(lock_);
  return CrowdOf(site).sliding.Meets(bytes.begin, bytes.end);
}

engine::Stamp Crowds::AddSliding(const Access& access, const Hull& bytes) {
  const std::lock_guard hold(lock_);
  Crowd& crowd = CrowdOf(access.stamp.site);
  const size_t index = crowd.members.size();
  Enclose(crowd.sliding, bytes);
  Admit(crowd, access, bytes);
  crowd.members.push_back({access.stamp, bytes});
  return {access.stamp.epoch, access.stamp.site, kFirstSpareId + static_cast<uint32_t>(index)};
}

bool Crowds::IsStandIn(const engine::Stamp& stamp) {
  if (!any_.load(std::memory_order_relaxed)) return false;
  const std::lock_guard hold(lock_);
  return stand_ins_.contains(KeyOf(stamp));
}

// A lock that was held when a window began may be the scheduler's.
bool Crowds::Excludes(const Crowd& crowd, std::span<const HeldLock> locks) {
  return std::ranges::any_of(crowd.common_locks, [&](const engine::LockUse& common) {
    const HeldLock* held = FindLock(locks, common.address);
    return held != nullptr && !held->around_window && !(held->use.shared && common.shared);
  });
}

}  // namespace racegate::runtime
