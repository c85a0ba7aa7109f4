// The records of one 64-byte line: each is a stamp and a mask of bytes.

#ifndef RACEGATE_ANALYZER_ENGINE_LINE_H_
#define RACEGATE_ANALYZER_ENGINE_LINE_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "analyzer/engine/epoch.h"

namespace racegate::engine {

// Some bytes of one line.
struct LineAccess {
  uintptr_t address;  // The line's.
  uint64_t mask;
  Site site;
};

// Masks lie apart from stamps, so that a search reads only the stamps that matter. A zero mask is a
// vacant place. The line is empty when it is zero bytes, and has no destructor.
class Line {
 public:
  static constexpr size_t kRecordBytes = sizeof(uint64_t) + sizeof(Stamp);

  // May be called with no lock: a prefetch of a stale address does no harm.
  void Prefetch() const {
    constexpr size_t kMostBytes = 512;
    const auto* block = reinterpret_cast<const char*>(Masks());
    const size_t bytes = std::min(Capacity() * kRecordBytes, kMostBytes);
    for (size_t at = 0; at < bytes; at += 64) __builtin_prefetch(block + at, 1);
  }

  uint32_t Capacity() const { return capacity_; }
  uint64_t* Masks() const { return std::bit_cast<uint64_t*>(uintptr_t{block_} << 4); }
  Stamp* Stamps() const { return reinterpret_cast<Stamp*>(Masks() + capacity_); }

  // Calls visit(stamp, mask) for each record.
  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    for (uint32_t i = 0; i < capacity_; ++i) {
      if (Masks()[i] != 0) visit(Stamps()[i], Masks()[i]);
    }
  }

  // `vacant` is a vacant place, or the capacity.
  void Put(uint32_t vacant, const Stamp& stamp, uint64_t mask) {
    if (vacant == capacity_) [[unlikely]]
      Grow();
    Masks()[vacant] = mask;
    Stamps()[vacant] = stamp;
  }

  // Extends the record with this stamp, or makes one.
  void Add(const Stamp& stamp, uint64_t mask);

  // Takes these bytes from the record with this stamp. Returns a vacant place, or the capacity.
  uint32_t Vacate(const Stamp& stamp, uint64_t bytes) {
    for (uint32_t i = 0; i < capacity_; ++i) {
      if (Masks()[i] != 0 && Stamps()[i] == stamp) Masks()[i] &= ~bytes;
    }
    return std::find(Masks(), Masks() + capacity_, 0) - Masks();
  }

  void Erase(uint64_t bytes) {
    for (uint64_t& mask : std::span(Masks(), Capacity())) mask &= ~bytes;
  }

  void Clear();
  // Of the records that meet these bytes. See lease.h.
  void SettleLeases(uint64_t bytes);

  // Which of up to 64 records from `first` on meet the bytes, and which places are vacant. No
  // branch depends on the records.
  struct Search {
    uint64_t meeting;
    uint64_t vacant;
  };
  Search Find(uint32_t first, uint32_t count, uint64_t bytes) const {
    using Pair = uint64_t __attribute__((vector_size(16)));
    const uint64_t* masks = Masks() + first;
    Pair apart = {};
    Pair vacant = {};
    Pair bits = {1, 2};
    // After an odd count comes a stamp, whose bit is dropped below.
    for (uint32_t i = 0; i < count; i += 2, bits <<= 2) {
      Pair pair;
      __builtin_memcpy(&pair, masks + i, sizeof pair);
      apart |= ((pair & bytes) == 0) & bits;
      vacant |= (pair == 0) & bits;
    }
    const uint64_t all = ~uint64_t{0} >> (64 - count);
    return {~(apart[0] | apart[1]) & all, (vacant[0] | vacant[1]) & all};
  }

  // Whether this epoch was also the last to add a record, and so may have one to extend.
  bool Revisit(Epoch epoch) { return std::exchange(latest_, epoch) == epoch; }

  // Whether one record of the stamp's epoch is on all these bytes, at least as strongly.
  bool Saw(const Stamp& stamp, uint64_t bytes) const {
    for (uint32_t i = 0; latest_ == stamp.epoch && i < capacity_; ++i) {
      if ((bytes & ~Masks()[i]) == 0 && Stamps()[i].epoch == stamp.epoch &&
          AtLeastAsStrong(Stamps()[i].site, stamp.site)) {
        return true;
      }
    }
    return false;
  }

  // Drops each record that another of its epoch and situation covers, at least as strongly.
  void DropCovered();
  bool Empty() const {
    return std::all_of(Masks(), Masks() + capacity_, [](uint64_t mask) { return mask == 0; });
  }

 private:
  void Grow();

  Epoch latest_;
  uint64_t block_ : 44;  // In units of 16 bytes. The stamps follow the masks.
  uint64_t capacity_ : 20;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LINE_H_
