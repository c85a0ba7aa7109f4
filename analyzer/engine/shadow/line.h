// The history of one 64-byte line, for memory that is used a few bytes at a time.
//
// A record is a stamp and a mask of bytes. The lock and the first five records share two adjacent
// cache lines, so an access usually touches nothing else that another thread writes.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "analyzer/base/debug.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/lease.h"
#include "analyzer/engine/shadow/line_batch.h"  // IWYU pragma: export
#include "analyzer/engine/shadow/ordering.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

// It is empty when it is zero bytes, and has no destructor. The caller holds `lock`.
class alignas(128) Line {
 public:
  // Checks an access against the records, and records it. `address` is the line's.
  template <Ordering Order>
  __attribute__((always_inline)) void Check(uintptr_t address, uint64_t mask, Stamp stamp,
                                            Order& order) {
    RACEGATE_COUNT("shadow: check on a line");
    order.BeginLine(address, mask);
    if (has_leases_ && Writes(stamp.site)) [[unlikely]]
      SettleLeases(mask);
    if (OverflowMeets(mask)) [[unlikely]]
      return CheckWithOverflow(address, mask, stamp, order);
    Pass pass{address, mask, mask, Displacement(stamp.site)};
    Compare(Inline(), stamp, order, pass);
    Record(stamp, pass);
  }

  // The same for several plain accesses of one epoch, in one pass over the records. Their sites
  // must be ones that may stand for others, and `order` must not depend on the site.
  template <Ordering Order>
  void CheckAll(uintptr_t address, std::span<const LineAccess> accesses, Stamp stamp,
                Order& order) {
    RACEGATE_COUNT("shadow: check of a batch on a line");
    const LineBatch batch(accesses);
    if (has_leases_) [[unlikely]]
      SettleLeases(batch.Written());
    // Only a batch that follows another of its epoch is likely to find records to extend.
    const bool extends = batch_tag_ == TagOf(stamp.epoch);
    batch_tag_ = TagOf(stamp.epoch);
    std::span<const LineAccess> unrecorded = batch.Needed();
    // Returns the bytes that the records have afterwards.
    const auto check = [&](const Records& records) __attribute__((always_inline)) {
      auto [bytes, vacant] = CompareAll(records, address, batch, stamp, order);
      for (; !extends && vacant != 0 && !unrecorded.empty(); vacant &= vacant - 1) {
        bytes |= records.Put(std::countr_zero(vacant), stamp, unrecorded.front());
        unrecorded = unrecorded.subspan(1);
      }
      return bytes;
    };
    check(Inline());
    if (HasOverflow() && (!unrecorded.empty() || OverflowMeets(batch.Touched()))) {
      uint64_t bytes = 0;
      Overflow().ForEachGroup([&](const Records& group)
                                  __attribute__((always_inline)) { bytes |= check(group); });
      SetOverflowUnion(bytes);
    }
    if (unrecorded.empty()) return;
    if (!extends) return Append(stamp, unrecorded);
    for (const auto [mask, site] : unrecorded) Add({stamp.epoch, site, stamp.access_context}, mask);
  }

  // Whether it is quick to see that this very access has been recorded, and slow to check it again.
  bool IsCostlyRepeat(const Stamp& stamp, uint64_t mask) const {
    if (!HasOverflow()) return false;
    bool found = false;
    for (uint32_t i = 0; i < kInline; ++i)
      found |= IsSame(stamps_[i], stamp) & ((mask & ~masks_[i]) == 0);
    return found;
  }

  // Extends the record with this stamp, or makes one.
  __attribute__((always_inline)) void Add(const Stamp& stamp, uint64_t mask) {
    // No branch here depends on the records. One that has this stamp comes before a vacant one.
    uint32_t usable = 0;
#pragma unroll
    for (uint32_t i = 0; i < kInline; ++i)
      usable |= uint32_t{IsSame(stamps_[i], stamp)} << i | uint32_t{masks_[i] == 0} << (i + 8);
    const uint32_t index = usable != 0 ? std::countr_zero(usable) % 8 : Vacate(stamp.epoch);
    masks_[index] |= mask;
    stamps_[index] = stamp;
  }

  // Removes these bytes from every record.
  void Erase(uint64_t mask) {
    if (has_leases_) [[unlikely]]
      SettleLeases(mask);
    for (uint64_t& recorded : masks_) recorded &= ~mask;
    if (HasOverflow()) [[unlikely]]
      EraseInOverflow(mask);
  }

  // The same, unless a record of them does not precede the access. Returns whether it did.
  template <Ordering Order>
  bool EraseIfPreceding(uint64_t mask, Order& order) {
    bool precede = true;
    ForEach([&](const Stamp& earlier, uint64_t recorded) {
      if ((recorded & mask) != 0) precede &= order.Precedes(earlier);
    });
    if (precede) Erase(mask);
    return precede;
  }

  // Moves these bytes of the record with this stamp, if it has them, to a leased one.
  void OpenLease(Stamp stamp, uint64_t mask, Lease& lease);
  // Of the records that meet these bytes.
  void SettleLeases(uint64_t mask);

  // May be called with no lock: a prefetch of a stale address does no harm.
  void PrefetchOverflow() const {
    for (uint32_t i = 0; i < (overflow_low_ & kMostPrefetched); ++i)
      __builtin_prefetch(reinterpret_cast<const char*>(OverflowBlock()) + 64 * i);
  }

  // Calls visit(stamp, mask) for each record. It may clear bits of the mask, and add no record.
  template <typename Visitor>
  void ForEach(const Visitor& visit) {
    for (const Records records : {Inline(), Overflow()}) {
      for (uint32_t i = 0; i < records.count; ++i) {
        if (records.masks[i] != 0) visit(records.stamps[i], records.masks[i]);
      }
    }
  }

  base::SpinLock lock;

 private:
  static constexpr uint32_t kInline = 5;
  static constexpr uint32_t kMostPrefetched = 15;

  struct Survey {
    uint64_t meeting;  // These two have one bit for each place.
    uint64_t vacant;
    uint64_t other_bytes;  // Those of the records that do not meet.
  };

  // Masks lie apart from stamps, so that a search reads only the stamps that matter. A zero mask is
  // a vacant place.
  struct Records {
    // Calls visit(records) for as many at a time as a word has bits.
    template <typename Visitor>
    __attribute__((always_inline)) void ForEachGroup(const Visitor& visit) const {
      for (uint32_t first = 0; first < count; first += 64)
        visit(Records{masks + first, stamps + first, std::min(count - first, 64U)});
    }

    // For at most 64 records. It takes them two at a time, as any processor's vectors can.
    __attribute__((always_inline)) Survey SurveyFor(uint64_t bytes) const {
      using Pair = uint64_t __attribute__((vector_size(16)));
      Pair apart{};
      Pair vacant{};
      Pair other_bytes{};
      const auto add = [&](Pair pair) {
        const Pair is_apart = (pair & bytes) == 0;
        apart = 4 * apart - is_apart;
        vacant = 4 * vacant - (pair == 0);
        other_bytes |= pair & is_apart;
      };
      if (count % 2 != 0) add(Pair{masks[count - 1], 0});
      for (size_t i = count / 2; i-- > 0;) add(Pair{masks[2 * i], masks[2 * i + 1]});
      const uint64_t all = BitRange(0, count);
      return {~(apart[0] | apart[1] << 1) & all, (vacant[0] | vacant[1] << 1) & all,
              other_bytes[0] | other_bytes[1]};
    }

    // Returns the access's mask.
    uint64_t Put(uint32_t index, const Stamp& stamp, const LineAccess& access) const {
      stamps[index] = {stamp.epoch, access.site, stamp.access_context};
      return masks[index] = access.mask;
    }

    uint64_t* masks;
    Stamp* stamps;
    uint32_t count;
  };

  struct Pass {
    uintptr_t address;
    uint64_t mask;
    uint64_t unrecorded;
    Displacement displacement;
    // A displaced record of just these bytes. Taking its place writes the fewest cache lines.
    Stamp* vacated_stamp = nullptr;
    uint64_t* vacated_mask = nullptr;
    bool takes_a_place = true;  // Whether it still looks for such a record.
    bool has_erased = false;    // Some bytes of a record, other than by taking its place.
  };

  static bool IsSame(const Stamp& a, const Stamp& b) {
    return std::bit_cast<unsigned __int128>(a) == std::bit_cast<unsigned __int128>(b);
  }

  // A hash that is never zero, and differs for consecutive epochs.
  static uint8_t TagOf(Epoch epoch) {
    const uint32_t sum = TimeOf(epoch) + 37 * static_cast<uint32_t>(SlotOf(epoch));
    return sum % 127 + 1;
  }

  Records Inline() { return {masks_, stamps_, kInline}; }

  // The overflow is one block: its capacity, a superset of its bytes, its masks and its stamps.
  bool HasOverflow() const { return overflow_low_ != 0; }
  uint64_t* OverflowBlock() const {
    return std::bit_cast<uint64_t*>(uintptr_t{overflow_high_} << 32 |
                                    (overflow_low_ & ~kMostPrefetched));
  }
  uint32_t OverflowCapacity() const { return HasOverflow() ? *OverflowBlock() : 0; }
  uint64_t& OverflowUnion() const { return OverflowBlock()[1]; }
  bool OverflowMeets(uint64_t mask) const { return HasOverflow() && (OverflowUnion() & mask) != 0; }
  Records Overflow() const {
    if (!HasOverflow()) return {};
    uint64_t* masks = OverflowBlock() + 2;
    return {masks, reinterpret_cast<Stamp*>(masks + OverflowCapacity()), OverflowCapacity()};
  }

  // For at most 64 records.
  template <Ordering Order>
  __attribute__((always_inline)) static void Compare(const Records& records, const Stamp& stamp,
                                                     Order& order, Pass& pass) {
    for (uint64_t meeting = records.SurveyFor(pass.mask).meeting; meeting != 0;
         meeting &= meeting - 1) {
      uint64_t& mask = records.masks[std::countr_zero(meeting)];
      Stamp& earlier = records.stamps[std::countr_zero(meeting)];
      const bool takes = pass.displacement.Takes(earlier.site);
      const bool conflict = Conflict(earlier.site, stamp.site);
      if (!takes && !conflict) continue;
      if (order.Precedes(earlier)) {
        if (!takes) continue;
        if (mask == pass.mask && std::exchange(pass.takes_a_place, false)) {
          pass.vacated_stamp = &earlier;
          pass.vacated_mask = &mask;
        } else {
          mask &= ~pass.mask;
          pass.has_erased = true;
        }
        pass.displacement.NoteTaken(earlier.site);
        continue;
      }
      if (conflict) [[unlikely]]
        Report(earlier, stamp, order, pass.address, mask & pass.mask);
      if (earlier.site == stamp.site && order.Represents(earlier, stamp)) pass.unrecorded &= ~mask;
    }
  }

  // The optimizer cannot see through it, and so cannot turn its uses into branches.
  static uint64_t AllOnesIf(bool condition) {
    uint64_t ones = -uint64_t{condition};
    asm("" : "+r"(ones));
    return ones;
  }

  struct Remains {
    uint64_t bytes;
    uint64_t vacant;  // One bit for each place.
  };

  // The same for a batch. No branch depends on what a record says, unless there is a race.
  template <Ordering Order>
  __attribute__((always_inline)) static Remains CompareAll(const Records& records,
                                                           uintptr_t address,
                                                           const LineBatch& batch,
                                                           const Stamp& stamp, Order& order) {
    const uint64_t touched = batch.Touched();
    const uint64_t written = batch.Written();
    const uint64_t read = touched & ~written;
    auto [meeting, vacant, bytes] = records.SurveyFor(touched);
    for (; meeting != 0; meeting &= meeting - 1) {
      const Stamp& earlier = records.stamps[std::countr_zero(meeting)];
      uint64_t& recorded = records.masks[std::countr_zero(meeting)];
      const uint64_t mask = recorded;
      const uint64_t if_precedes = AllOnesIf(order.Precedes(earlier));
      const uint64_t read_if_writes = read & AllOnesIf(Writes(earlier.site));
      recorded = mask & ~(if_precedes & (touched ^ read_if_writes));
      bytes |= recorded;
      vacant |= meeting & -meeting & AllOnesIf(recorded == 0);
      if ((mask & ~if_precedes & (written | read_if_writes)) != 0) [[unlikely]]
        ReportAll(earlier, mask, address, batch.All(), stamp, order);
    }
    return {bytes, vacant};
  }

  template <Ordering Order>
  __attribute__((noinline)) void CheckWithOverflow(uintptr_t address, uint64_t mask, Stamp stamp,
                                                   Order& order) {
    RACEGATE_COUNT("shadow: check on a line with an overflow");
    Pass pass{address, mask, mask, Displacement(stamp.site)};
    Compare(Inline(), stamp, order, pass);
    pass.has_erased = false;
    // An atomic's record goes inline, where IsCostlyRepeat finds it.
    pass.takes_a_place &= !IsAtomic(stamp.site);
    Overflow().ForEachGroup([&](const Records& group) __attribute__((always_inline)) {
      Compare(group, stamp, order, pass);
    });
    if (pass.has_erased) RecountOverflow();
    Record(stamp, pass);
  }

  __attribute__((always_inline)) void Record(Stamp stamp, Pass& pass) {
    if (pass.displacement.Result() != stamp.site) [[unlikely]] {
      stamp.site = pass.displacement.Result();
      pass.unrecorded = pass.mask;
    }
    if (pass.vacated_stamp != nullptr) {
      *pass.vacated_stamp = stamp;
      if (pass.unrecorded != pass.mask) *pass.vacated_mask = pass.unrecorded;
    } else if (pass.unrecorded != 0) {
      Add(stamp, pass.unrecorded);
    }
  }

  template <Ordering Order>
  __attribute__((noinline, cold)) static void Report(Stamp earlier, Stamp later, Order& order,
                                                     uintptr_t address, uint64_t mask) {
    ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
      order.Race(earlier, later, address + begin, end - begin);
    });
  }

  template <Ordering Order>
  __attribute__((noinline, cold)) static void ReportAll(Stamp earlier, uint64_t recorded,
                                                        uintptr_t address,
                                                        std::span<const LineAccess> accesses,
                                                        Stamp later, Order& order) {
    for (const auto [mask, site] : accesses) {
      later.site = site;
      if (Conflict(earlier.site, site)) Report(earlier, later, order, address, recorded & mask);
    }
  }

  // For a line that has no vacant place.
  void Append(Stamp stamp, std::span<const LineAccess> accesses);
  // Moves an inline record to the overflow, and returns its place. So the records that keep
  // changing end up inline, and threads share the overflow without writing to it.
  uint32_t Vacate(Epoch now);
  // By at least so many places, which follow the old ones.
  Records GrowOverflow(uint32_t more);
  void EraseInOverflow(uint64_t mask);
  void RecountOverflow();
  // Drops the overflow if it has no bytes.
  void SetOverflowUnion(uint64_t bytes) {
    if (bytes == 0) return DropOverflow();
    // Written only on a change, so that threads go on sharing the block.
    if (OverflowUnion() != bytes) OverflowUnion() = bytes;
  }
  void DropOverflow();

  bool has_leases_ : 1;
  uint8_t batch_tag_ : 7;  // That of the latest batch's epoch.
  // The block's address, in 48 bits. The lowest say how many cache lines to prefetch.
  uint16_t overflow_high_;
  uint32_t overflow_low_;
  uint64_t masks_[kInline];
  Stamp stamps_[kInline];
};
static_assert(sizeof(Line) == 128);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_H_
