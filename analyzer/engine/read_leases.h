// One thread's leases; see lease.h. Ready when it is zero bytes. Records may point into it for
// good, so it must never be freed, but it may pass to another thread.

#ifndef RACEGATE_ANALYZER_ENGINE_READ_LEASES_H_
#define RACEGATE_ANALYZER_ENGINE_READ_LEASES_H_

#include <cstddef>
#include <span>

#include "analyzer/engine/lease.h"
#include "analyzer/engine/page_table.h"
#include "analyzer/engine/race_check.h"

namespace racegate::engine {

class ReadLeases {
 public:
  // As CheckLines. It reorders the accesses.
  template <Judge JudgeType>
  void Check(PageTable& shadow, std::span<LineAccess> accesses, const Stamp& stamp,
             JudgeType& judge) {
    size_t kept = 0;
    Lease* earned = nullptr;
    for (const LineAccess& access : accesses) {
      if (KindOf(access.site) != AccessKind::kRead || !Renew(shadow, access, stamp, earned))
        accesses[kept++] = access;
    }
    CheckLines(shadow, accesses.first(kept), stamp, judge);
    if (earned != nullptr) [[unlikely]]
      Open(shadow, *earned, stamp);
  }

 private:
  static constexpr uint32_t kLeases = 64;
  // Repeats that earn a lease, and other accesses that then take its place.
  static constexpr uint32_t kStreak = 8;

  bool Renew(PageTable& shadow, const LineAccess& access, const Stamp& stamp, Lease*& earned) {
    Lease& lease = leases_[PlaceOf(access.site) % kLeases];
    // Relaxed: only this thread opens it, and the exchange below decides whether it still is open.
    Epoch open = lease.epoch.load(std::memory_order_relaxed);
    const bool same =
        lease.site == access.site && lease.line == access.address && lease.mask == access.mask;
    if (open == Epoch{}) {
      lease.streak = same ? lease.streak + 1 : 0;
      if (lease.streak == kStreak) earned = &lease;
      if (lease.streak > kStreak) lease.streak = 0;
      lease.site = access.site;
      lease.line = access.address;
      lease.mask = access.mask;
      return false;
    }
    if (!same || SlotOf(open) != SlotOf(stamp.epoch)) {
      if (--lease.streak == 0) Close(shadow, lease);
      return false;
    }
    lease.streak = kStreak;
    lease.situation.store(stamp.situation, std::memory_order_release);
    return lease.epoch.compare_exchange_strong(open, stamp.epoch);
  }

  static void Open(PageTable& shadow, Lease& lease, Stamp stamp);
  static void Close(PageTable& shadow, const Lease& lease);

  Lease leases_[kLeases];
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_READ_LEASES_H_
