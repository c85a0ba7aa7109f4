// A read that a thread repeats in epoch after epoch, such as of a pointer to its work.
//
// Each repeat would rewrite a record in a line that other threads are reading, and so pull that
// line from core to core. So the record gets a lease: it points to a word of the thread's own,
// which holds its epoch, and the thread renews that word. Whoever writes or erases the bytes first
// settles the lease, which ends it and puts the epoch back in the record. Each is one atomic
// operation on the word, so either the write sees the read, or the read finds the lease ended and
// is checked as any other.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_LEASE_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_LEASE_H_

#include <atomic>
#include <bit>
#include <cstdint>

#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

// Ready when it is zero bytes. A record may point to it for good, so it must never be freed.
class alignas(64) Lease {
 public:
  static Lease* Of(const Stamp& stamp) {
    const Time time = TimeOf(stamp.epoch);
    return time > kMaxTime ? std::bit_cast<Lease*>((time - kMaxTime) * alignof(Lease)) : nullptr;
  }

  // These two are for the holder of the line's lock.

  void Open(Stamp& record) {
    access_context_ = record.access_context;
    epoch_ = record.epoch;
    // No clock knows such a time.
    record.epoch =
        MakeEpoch(SlotOf(record.epoch), kMaxTime + std::bit_cast<uintptr_t>(this) / alignof(Lease));
  }
  void Settle(Stamp& record) {
    record.epoch = epoch_.exchange(Epoch{});
    record.access_context = access_context_;
  }

  // These two are for its thread, and take no lock.

  // Epoch{} unless it is open. Relaxed: Renew decides whether it still is.
  Epoch Latest() const { return epoch_.load(std::memory_order_relaxed); }
  // Returns false if it has been settled.
  bool Renew(Epoch latest, Epoch now, uint32_t access_context) {
    // Relaxed: the exchange publishes it.
    access_context_.store(access_context, std::memory_order_relaxed);
    return epoch_.compare_exchange_strong(latest, now);
  }

 private:
  std::atomic<Epoch> epoch_;
  std::atomic<uint32_t> access_context_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_LEASE_H_
