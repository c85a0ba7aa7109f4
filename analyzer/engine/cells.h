// The records of a page whose words are each used in an epoch of their own, as under a lock.
//
// Every 16 bytes have four records, in one cache line whose address needs no search. So an access
// costs one cache miss, and that can be begun early.

#ifndef RACEGATE_ANALYZER_ENGINE_CELLS_H_
#define RACEGATE_ANALYZER_ENGINE_CELLS_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "analyzer/engine/epoch.h"
#include "analyzer/engine/shape.h"

namespace racegate::engine {

// Empty when it is zero bytes. Each function takes a line of the page, and a mask of its bytes.
class Cells {
 public:
  // May be called with no lock: a prefetch of a stale address does no harm.
  void Prefetch(uint32_t offset) const { __builtin_prefetch(&cells_[offset / kCellBytes], 1); }

  // Takes the bytes from each record there for which displaces(stamp) is true, and records `stamp`
  // on them. Returns those for which there is no room.
  template <typename Displaces>
  __attribute__((always_inline)) uint64_t Record(uint32_t line, uint64_t mask, const Stamp& stamp,
                                                 History history, const Displaces& displaces) {
    uint64_t unrecorded = 0;
    do {
      const uint32_t shift = std::countr_zero(mask) & -kCellBytes;
      const uint64_t bytes = mask >> shift & kWholeCell;
      if (!cells_[(line * kLineBytes + shift) / kCellBytes].Record(bytes, stamp, history,
                                                                   displaces))
        unrecorded |= bytes << shift;
      mask ^= bytes << shift;
    } while (mask != 0);
    return unrecorded;
  }

  void Erase(uint32_t line, uint64_t mask) {
    for (uint32_t shift = 0; shift < kLineBytes; shift += kCellBytes) {
      if (const uint64_t bytes = mask >> shift & kWholeCell)
        cells_[(line * kLineBytes + shift) / kCellBytes].masks &= ~(bytes * kEachMask);
    }
  }

  // Calls visit(stamp, line, mask) for each record.
  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    for (uint32_t offset = 0; offset < kPageBytes; offset += kCellBytes) {
      const Cell& cell = cells_[offset / kCellBytes];
      for (uint64_t rest = NonZero(cell.masks); rest != 0; rest &= rest - 1) {
        const uint32_t i = std::countr_zero(rest) / kCellBytes;
        visit(cell.StampAt(i), offset / kLineBytes, cell.MaskAt(i) << offset % kLineBytes);
      }
    }
  }

 private:
  static constexpr uint32_t kCellBytes = 16;
  static constexpr uint32_t kRecords = 4;
  static constexpr uint64_t kWholeCell = 0xffff;
  static constexpr uint64_t kEachMask = 0x0001'0001'0001'0001;
  static constexpr uint64_t kTopBits = kEachMask << (kCellBytes - 1);
  // Sites and situations with more bits than this find no room.
  static constexpr int kNumberBits = 24;

  // The top bit of each of four masks that is not zero.
  static uint64_t NonZero(uint64_t masks) {
    return (((masks & ~kTopBits) + ~kTopBits) | masks) & kTopBits;
  }

  static uint32_t PackedSite(const Stamp& stamp) {
    return static_cast<uint32_t>(stamp.site) | stamp.situation >> 16 << kNumberBits;
  }

  struct Cell {
    uint64_t MaskAt(uint32_t i) const { return masks >> i * kCellBytes & kWholeCell; }
    Stamp StampAt(uint32_t i) const {
      return {epochs[i], Site{sites[i] % (1U << kNumberBits)},
              sites[i] >> kNumberBits << 16 | situations[i]};
    }

    template <typename Displaces>
    __attribute__((always_inline)) bool Record(uint64_t bytes, const Stamp& stamp, History history,
                                               const Displaces& displaces) {
      uint64_t kept = masks;
      for (uint64_t rest = NonZero(kept & bytes * kEachMask); rest != 0; rest &= rest - 1) {
        const uint32_t i = std::countr_zero(rest) / kCellBytes;
        const Stamp earlier = StampAt(i);
        if (earlier.epoch == stamp.epoch && history == History::kKeep &&
            (bytes & ~MaskAt(i)) == 0 && AtLeastAsStrong(earlier.site, stamp.site)) {
          return true;
        }
        if (displaces(earlier)) kept &= ~(bytes << i * kCellBytes);
      }
      masks = kept;
      const uint64_t used = NonZero(kept);
      uint32_t place = std::countr_zero(used ^ kTopBits) / kCellBytes;
      // With no branch but for the rare case, in which there may be a record to extend.
      bool similar = false;
      for (uint32_t i = 0; i < kRecords; ++i)
        similar |= (epochs[i] == stamp.epoch) & (sites[i] == PackedSite(stamp));
      if (similar) [[unlikely]] {
        for (uint32_t i = 0; i < kRecords; ++i) place = StampAt(i) == stamp ? i : place;
      }
      const auto site = static_cast<uint32_t>(stamp.site);
      if (place == kRecords || (site | stamp.situation) >> kNumberBits != 0) [[unlikely]]
        return false;
      masks = kept | bytes << place * kCellBytes;
      epochs[place] = stamp.epoch;
      sites[place] = PackedSite(stamp);
      situations[place] = stamp.situation;
      return true;
    }

    uint64_t masks;  // Zero for a vacant place.
    Epoch epochs[kRecords];
    uint32_t sites[kRecords];  // With the top of the situation above each.
    uint16_t situations[kRecords];
  };
  static_assert(sizeof(Cell) == 64);

  Cell cells_[kPageBytes / kCellBytes];
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CELLS_H_
