// Reads that a thread repeats in epoch after epoch, such as of a pointer to its work.
//
// Each would lock the same page and rewrite the same record, which other threads are doing too.
// So the record gets a lease: it points to a word of the thread's own, which holds its epoch. The
// thread renews that word with no lock. Whoever writes or erases the bytes first settles the lease,
// which ends it and puts the epoch back in the record. Both are one atomic operation on the word,
// so either the write sees the read, or the read finds the lease ended and is checked as any other.

#ifndef RACEGATE_ANALYZER_ENGINE_LEASE_H_
#define RACEGATE_ANALYZER_ENGINE_LEASE_H_

#include <atomic>
#include <bit>
#include <cstdint>

#include "analyzer/engine/epoch.h"

namespace racegate::engine {

struct alignas(64) Lease {
  // Above every real time, so that no clock knows a leased record.
  static constexpr Time kMark = kMaxTime + 1;

  static Lease* Of(const Stamp& stamp) {
    const Time time = TimeOf(stamp.epoch);
    return time >= kMark ? std::bit_cast<Lease*>((time - kMark) * alignof(Lease)) : nullptr;
  }

  // Both under the lock of the record's page.
  void Open(Stamp& stamp) {
    epoch = stamp.epoch;
    situation = stamp.situation;
    stamp.epoch =
        MakeEpoch(SlotOf(stamp.epoch), kMark + std::bit_cast<uintptr_t>(this) / alignof(Lease));
  }
  void Settle(Stamp& stamp) {
    stamp.situation = situation;
    stamp.epoch = epoch.exchange(Epoch{});
  }

  std::atomic<Epoch> epoch;  // Epoch{} unless it is open.
  std::atomic<uint32_t> situation;

  // The rest is its thread's alone.
  Site site;
  uintptr_t line;
  uint64_t mask;
  uint32_t streak;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LEASE_H_
