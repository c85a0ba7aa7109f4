// The records of one 64-byte line: each is a stamp and a mask of bytes.

#ifndef RACEGATE_ANALYZER_ENGINE_LINE_H_
#define RACEGATE_ANALYZER_ENGINE_LINE_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "analyzer/engine/epoch.h"

namespace racegate::engine {

inline constexpr uint32_t kLineBytes = 64;

// Masks lie apart from stamps, so that a search reads only the stamps that matter. A zero mask is a
// vacant place. The line is empty when it is zero bytes, and has no destructor.
class Line {
 public:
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
    if (vacant == capacity_) [[unlikely]] Grow();
    Masks()[vacant] = mask;
    Stamps()[vacant] = stamp;
  }

  // Extends the record with this stamp, or makes one.
  void Add(const Stamp& stamp, uint64_t mask);

  // Returns a vacant place, or the capacity.
  uint32_t Erase(uint64_t bytes) {
    uint64_t* masks = Masks();
    uint32_t vacant = capacity_;
    for (uint32_t i = vacant; i-- > 0;) vacant = (masks[i] &= ~bytes) == 0 ? i : vacant;
    read_in_epoch &= ~bytes;
    written_in_epoch &= ~bytes;
    return vacant;
  }

  void Clear();

  // The latest epoch to be recorded here, and the bytes that it has recorded with plain accesses.
  // A write counts as a read too.
  Epoch epoch;
  uint64_t read_in_epoch;
  uint64_t written_in_epoch;

 private:
  static constexpr size_t kRecordBytes = sizeof(uint64_t) + sizeof(Stamp);

  void Grow();

  // One word, so that a line takes 32 bytes.
  uint64_t block_ : 44;  // In units of 16 bytes. The stamps follow the masks.
  uint64_t capacity_ : 20;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LINE_H_
