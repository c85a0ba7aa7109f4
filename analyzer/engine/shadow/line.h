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

#include "analyzer/base/debug.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/lease.h"
#include "analyzer/engine/shadow/ordering.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

// Some bytes of one line.
struct LineAccess {
  uint64_t mask;
  Site site;
};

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
    Pass pass{address, mask, mask, Displacement(stamp.site)};
    Compare(Inline(), stamp, order, pass);
    if (OverflowMeets(mask)) [[unlikely]]
      pass = CompareOverflow(stamp, order, pass);
    if (pass.displacement.Result() != stamp.site) [[unlikely]] {
      stamp.site = pass.displacement.Result();
      pass.unrecorded = mask;
    }
    if (pass.vacated_stamp != nullptr) {
      *pass.vacated_stamp = stamp;
      if (pass.unrecorded != mask) *pass.vacated_mask = pass.unrecorded;
    } else if (pass.unrecorded != 0) {
      Add(stamp, pass.unrecorded);
    }
  }

  // The same for several plain accesses of one epoch, in one pass over the records. Their sites
  // must be ones that may stand for others, and `order` must not depend on the site.
  template <Ordering Order>
  void CheckAll(uintptr_t address, std::span<const LineAccess> accesses, Stamp stamp,
                Order& order) {
    RACEGATE_COUNT("shadow: check of a batch on a line");
    uint64_t touched = 0;
    uint64_t written = 0;
    for (const auto [mask, site] : accesses) {
      RACEGATE_ASSERT(MayStandForOthers(site) && !IsAtomic(site));
      touched |= mask;
      written |= Writes(site) ? mask : 0;
    }
    if (has_leases_) [[unlikely]]
      SettleLeases(written);
    bool has_this_epoch = false;
    for (const Records records : {Inline(), Overflow()}) {
      for (uint32_t i = 0; i < records.count; ++i) {
        // No branch depends on the records, unless there is a race.
        const Stamp& earlier = records.stamps[i];
        const uint64_t mask = records.masks[i];
        const bool precedes = order.Precedes(earlier);
        const uint64_t conflicting = Writes(earlier.site) ? touched : written;
        const uint64_t displaced = Writes(earlier.site) ? written : touched;
        records.masks[i] = mask & ~(precedes ? displaced : 0);
        has_this_epoch |= earlier.epoch == stamp.epoch;
        if ((mask & (precedes ? 0 : conflicting)) != 0) [[unlikely]]
          ReportAll(earlier, mask, address, accesses, stamp, order);
      }
    }
    uint32_t vacant = 0;
    for (const auto [mask, site] : accesses) {
      stamp.site = site;
      const uint64_t kept = Writes(site) ? mask : mask & ~written;
      if (kept != 0) has_this_epoch ? Add(stamp, kept) : Append(stamp, kept, vacant);
    }
    if (HasOverflow() && vacant <= kInline) DropOverflowIfEmpty();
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
    if (!HasOverflow()) return;
    for (size_t at = 0; at < 4 * 64; at += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(OverflowBlock()) + at);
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

  // Masks lie apart from stamps, so that a search reads only the stamps that matter. A zero mask is
  // a vacant place.
  struct Records {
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
  };

  static bool IsSame(const Stamp& a, const Stamp& b) {
    return std::bit_cast<unsigned __int128>(a) == std::bit_cast<unsigned __int128>(b);
  }

  Records Inline() { return {masks_, stamps_, kInline}; }

  // The overflow is one block: its capacity, a superset of its bytes, its masks and its stamps.
  bool HasOverflow() const { return has_overflow_; }
  uint64_t* OverflowBlock() const {
    return std::bit_cast<uint64_t*>(uintptr_t{overflow_high_} << 32 | overflow_low_);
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
    uint64_t meeting = 0;
    for (uint32_t i = 0; i < records.count; ++i)
      meeting |= uint64_t{(records.masks[i] & pass.mask) != 0} << i;
    for (; meeting != 0; meeting &= meeting - 1) {
      uint64_t& mask = records.masks[std::countr_zero(meeting)];
      Stamp& earlier = records.stamps[std::countr_zero(meeting)];
      const bool takes = pass.displacement.Takes(earlier.site);
      const bool conflict = Conflict(earlier.site, stamp.site);
      if (!takes && !conflict) continue;
      if (order.Precedes(earlier)) {
        if (!takes) continue;
        if (mask == pass.mask && pass.vacated_stamp == nullptr) {
          pass.vacated_stamp = &earlier;
          pass.vacated_mask = &mask;
        } else {
          mask &= ~pass.mask;
        }
        pass.displacement.NoteTaken(earlier.site);
        continue;
      }
      if (conflict) [[unlikely]]
        Report(earlier, stamp, order, pass.address, mask & pass.mask);
      if (earlier.site == stamp.site && order.Represents(earlier, stamp)) pass.unrecorded &= ~mask;
    }
  }

  template <Ordering Order>
  __attribute__((noinline)) Pass CompareOverflow(Stamp stamp, Order& order, Pass pass) {
    RACEGATE_COUNT("shadow: check on a line with an overflow");
    const Records all = Overflow();
    for (uint32_t first = 0; first < all.count; first += 64) {
      Compare({all.masks + first, all.stamps + first, std::min(all.count - first, 64U)}, stamp,
              order, pass);
    }
    DropOverflowIfEmpty();
    return pass;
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

  // Makes a record in the first vacant place from `index` on, which it moves past that place. The
  // places of the overflow follow the inline ones.
  void Append(const Stamp& stamp, uint64_t mask, uint32_t& index) {
    while (index < kInline && masks_[index] != 0) ++index;
    if (index < kInline) {
      masks_[index] = mask;
      stamps_[index++] = stamp;
      return;
    }
    Records overflow = Overflow();
    while (index - kInline < overflow.count && overflow.masks[index - kInline] != 0) ++index;
    if (index - kInline == overflow.count) overflow = GrowOverflow();
    OverflowUnion() |= mask;
    overflow.masks[index - kInline] = mask;
    overflow.stamps[index++ - kInline] = stamp;
  }

  // Moves an inline record to the overflow, and returns its place. So the records that keep
  // changing end up inline, and threads share the overflow without writing to it.
  uint32_t Vacate(Epoch now);
  Records GrowOverflow();
  void EraseInOverflow(uint64_t mask);
  void DropOverflowIfEmpty();

  bool has_overflow_ : 1;
  bool has_leases_ : 1;
  uint16_t overflow_high_;  // The block's address, in 48 bits.
  uint32_t overflow_low_;
  uint64_t masks_[kInline];
  Stamp stamps_[kInline];
};
static_assert(sizeof(Line) == 128);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_H_
