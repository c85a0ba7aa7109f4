// Accesses of one launch tree that have no record of their own. For use inside a Scope.
//
// Windows that each release, or hold a lock of their own, would all leave a record on what they all
// read, and each would have to pass all the others'. So past a few, an earlier record of the same
// site becomes a stand-in, and the access joins that site's group with only the hull of its bytes.
// A stand-in stays in the shadow until its bytes are reused, and whatever conflicts with it is
// compared with the members that joined since.
//
// Ranges and rectangles that slide, as the input tiles of a filter do, overlap without covering
// each other, so no record could stand in for the next. Where they pile up, a read joins with its
// exact bytes, and is recorded as a placeholder: a stand-in that is wider than the read, and is
// itself no access.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_ACCESS_GROUPS_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_ACCESS_GROUPS_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct Hull {
  uintptr_t begin;
  uintptr_t end;
  bool dense : 1;  // Each of its bytes was accessed.
  // If not zero, just the runs of this size were, which lie `stride` apart.
  uint32_t run : 31 = 0;
  uint32_t stride = 0;

  // The stride must fit.
  static Hull Exactly(const engine::Region& bytes) {
    if (bytes.count == 1) return {bytes.begin, bytes.End(), true};
    return {bytes.begin, bytes.End(), false, static_cast<uint32_t>(bytes.size),
            static_cast<uint32_t>(bytes.stride)};
  }
  bool IsExact() const { return dense || run != 0; }

  // Calls visit(begin, end) for the bytes of an exact one in [low, high).
  template <typename Visitor>
  void ForEachRun(uintptr_t low, uintptr_t high, const Visitor& visit) const {
    const engine::Region bytes =
        dense ? engine::Region{begin, end - begin}
              : engine::Region{begin, run, stride, (end - begin) / stride + 1};
    engine::ForEachPieceIn(bytes, low, high,
                           [&](const engine::Region& piece) { engine::ForEachRun(piece, visit); });
  }

  bool Meets(uintptr_t low, uintptr_t high) const { return begin < high && low < end; }
};

// Its lock is taken under a page's, and before the tree's.
class AccessGroups {
 public:
  struct Member {
    engine::Stamp stamp;
    Hull bytes;
    engine::WindowId precedes = engine::WindowId::kNone;  // The latest that is known to follow it.
  };

  // Where one window's accesses are in their groups.
  using Memberships = base::HashMap<uint64_t, size_t>;

  // One access, by a window that holds `locks`.
  struct Access {
    engine::Stamp stamp;
    engine::WindowId window;
    std::span<const HeldLock> locks;
  };

  void Join(const engine::Stamp& stand_in, const Access& access, const Hull& bytes,
            Memberships& memberships);
  bool IsStandIn(const engine::Stamp& stamp);

  // The site's ranges have piled up on these bytes.
  void NoteSliding(engine::Site site, const Hull& bytes);
  bool IsSliding(engine::Site site, const Hull& bytes);
  // Calls record(placeholder). No other read joins so meanwhile: if its bytes were reused before
  // the placeholder was recorded, it would be taken for an access to their new contents.
  template <typename Record>
  void JoinSliding(const Access& access, const Hull& bytes, const Record& record) {
    const std::lock_guard hold(placeholder_lock_);
    record(AddSliding(access, bytes));
  }

  // In the place of an access context, a placeholder has the index of the first member behind it.
  // So the members from before its bytes were last reused are not.
  static bool IsPlaceholder(const engine::Stamp& stamp) {
    return stamp.access_context - kFirstSpareId < kSpareIds;
  }

  // Whether it is one of these groups' own.
  bool Holds(const engine::Stamp& placeholder);

  // Calls visit(member) for those behind `stand_in` that may have touched [begin, end), unless
  // precedes(stamp) or a lock is common to them all and to the access.
  template <typename Precedes, typename Visitor>
  void ForEachRival(const engine::Stamp& stand_in, const Access& access, uintptr_t begin,
                    uintptr_t end, const Precedes& precedes, const Visitor& visit) {
    const std::lock_guard hold(lock_);
    Group& group = GroupOf(stand_in.site);
    if (!group.bytes.Meets(begin, end) || Excludes(group, access.locks)) return;
    StandIn& behind = stand_ins_[KeyOf(stand_in)];
    if (IsPlaceholder(stand_in)) behind.first = stand_in.access_context - kFirstSpareId;
    if (behind.checked_until <= behind.first ||
        !precedes({behind.checked_by, stand_in.site, stand_in.access_context})) {
      behind.checked_until = behind.first;
    }
    behind.checked_by = access.stamp.epoch;
    for (size_t i = behind.checked_until; i < group.members.size(); ++i) {
      Member& member = group.members[i];
      if (!member.bytes.Meets(begin, end)) continue;
      if (member.precedes != access.window && !precedes(member.stamp)) {
        visit(member);
        continue;
      }
      member.precedes = access.window;
      if (behind.checked_until == i)
        group.settled = std::max(group.settled, ++behind.checked_until);
    }
  }

 private:
  struct Group {
    Hull bytes{};    // Around all members.
    Hull sliding{};  // Around the ranges that have piled up.
    base::Vector<Member> members;
    base::Vector<engine::LockUse> common_locks;
    size_t settled = 0;  // The members before this one keep their stamps.
  };

  // The members from `first` to `checked_until` all precede an access at `checked_by`.
  struct StandIn {
    size_t first = 0;
    size_t checked_until = 0;
    engine::Epoch checked_by{};
  };

  static uint64_t KeyOf(const engine::Stamp& stamp);
  Group& GroupOf(engine::Site site) { return groups_[engine::WithRetention(site, {})]; }
  engine::Stamp AddSliding(const Access& access, const Hull& bytes);
  static void Admit(Group& group, const Access& access, const Hull& bytes);
  static bool Excludes(const Group& group, std::span<const HeldLock> locks);

  std::atomic<bool> any_{false};
  base::SpinLock placeholder_lock_;  // Taken before any lock of the shadow.
  base::SpinLock lock_;
  base::HashMap<engine::Site, Group> groups_;
  base::HashMap<uint64_t, StandIn> stand_ins_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_ACCESS_GROUPS_H_
