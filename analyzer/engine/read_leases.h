// One thread's leases; see lease.h. Ready when it is zero bytes. Records may point into it for
// good, so it must never be freed, but it may pass to another thread.

#ifndef RACEGATE_ANALYZER_ENGINE_READ_LEASES_H_
#define RACEGATE_ANALYZER_ENGINE_READ_LEASES_H_

#include <cstdint>

#include "analyzer/engine/lease.h"
#include "analyzer/engine/page_table.h"
#include "analyzer/engine/race_check.h"

namespace racegate::engine {

class ReadLeases {
 public:
  enum class Answer : uint8_t {
    kNone,
    kRenewed,   // The read is checked and recorded.
    kRepeated,  // The same, and it was already in this epoch.
    kEarned,    // Check the read now, and then call Open.
  };

  // For a plain read of some bytes of one line. situation() gives the rest of its stamp.
  template <typename Situation>
  __attribute__((always_inline)) Answer Renew(PageTable& shadow, const LineAccess& access,
                                              Epoch epoch, const Situation& situation) {
    Lease& lease = LeaseFor(access.site);
    // Relaxed: only this thread opens it, and the exchange below decides whether it still is open.
    Epoch open = lease.epoch.load(std::memory_order_relaxed);
    const bool same =
        lease.site == access.site && lease.line == access.address && lease.mask == access.mask;
    if (open == Epoch{}) {
      lease.streak = same && lease.streak < kStreak ? lease.streak + 1 : 0;
      lease.site = access.site;
      lease.line = access.address;
      lease.mask = access.mask;
      return lease.streak == kStreak ? Answer::kEarned : Answer::kNone;
    }
    if (!same || SlotOf(open) != SlotOf(epoch)) {
      if (--lease.streak == 0) Close(shadow, lease);
      return Answer::kNone;
    }
    if (open == epoch) return Answer::kRepeated;
    lease.streak = kStreak;
    lease.situation.store(situation(), std::memory_order_release);
    return lease.epoch.compare_exchange_strong(open, epoch) ? Answer::kRenewed : Answer::kNone;
  }

  void Open(PageTable& shadow, Stamp stamp);

 private:
  static constexpr uint32_t kLeases = 64;
  // Repeats that earn a lease, and other accesses that then take its place.
  static constexpr uint32_t kStreak = 32;

  Lease& LeaseFor(Site site) { return leases_[PlaceOf(site) % kLeases]; }
  static void Close(PageTable& shadow, const Lease& lease);

  Lease leases_[kLeases];
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_READ_LEASES_H_
