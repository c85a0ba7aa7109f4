#include "analyzer/runtime/accesses/repeated_reads.h"

#include "analyzer/base/debug.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

__attribute__((always_inline)) bool RepeatedReads::Take(Thread& thread, engine::Site site,
                                                        const engine::Region& bytes) {
  // The repeats that earn a lease, and the other reads in a row that then end it.
  constexpr uint16_t kStreak = 32;
  const uint32_t index = engine::PlaceOf(site) % kCandidates;
  Candidate& candidate = candidates_[index];
  engine::Lease& lease = leases_[index];
  const engine::Epoch now = thread.timeline.Now();
  const bool same =
      candidate.address == bytes.begin && candidate.site == site && candidate.size == bytes.size;
  if (const engine::Epoch latest = lease.Latest(); latest != engine::Epoch{}) {
    if (same && engine::SlotOf(latest) == engine::SlotOf(now)) {
      RACEGATE_COUNT("lease: renewed");
      candidate.streak = kStreak;
      return latest == now || lease.Renew(latest, now, StampFor(thread, site).access_context);
    }
    if (--candidate.streak != 0) return false;
    const engine::LockedLine line = shadow.LockLine(candidate.address);
    line.line->SettleLeases(engine::LineMask(candidate.address, candidate.address + 1));
    line.Unlock();
    return false;
  }
  if (!same || candidate.streak == kStreak) {
    candidate = {bytes.begin, site, static_cast<uint16_t>(bytes.size), 0};
    return false;
  }
  if (++candidate.streak < kStreak) return false;
  RACEGATE_COUNT("lease: opened");
  const uint64_t mask = engine::LineMask(bytes.begin, bytes.End());
  const engine::LockedLine line = shadow.LockLine(bytes.begin);
  CheckUnderLock(thread, line, site, mask);
  line.line->OpenLease(StampFor(thread, site), mask, lease);
  line.Unlock();
  return true;
}

}  // namespace racegate::runtime
