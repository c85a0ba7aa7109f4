#include "analyzer/engine/line.h"

#include <algorithm>

#include "analyzer/base/allocator.h"
#include "analyzer/engine/lease.h"

namespace racegate::engine {

void Line::Add(const Stamp& stamp, uint64_t mask) {
  latest_ = stamp.epoch;
  uint32_t vacant = capacity_;
  for (uint32_t i = 0; i < capacity_; ++i) {
    if (Masks()[i] == 0) {
      vacant = i;
    } else if (Stamps()[i] == stamp) {
      Masks()[i] |= mask;
      return;
    }
  }
  Put(vacant, stamp, mask);
}

void Line::SettleLeases(uint64_t bytes) {
  for (uint32_t i = 0; i < capacity_; ++i) {
    if ((Masks()[i] & bytes) == 0) continue;
    if (Lease* lease = Lease::Of(Stamps()[i])) lease->Settle(Stamps()[i]);
  }
}

void Line::DropCovered() {
  // The search is quadratic, and a longer list is one of many threads.
  constexpr uint32_t kLongest = 64;
  for (uint32_t i = 0; capacity_ <= kLongest && i < capacity_; ++i) {
    const Stamp& weak = Stamps()[i];
    for (uint32_t j = 0; j < capacity_ && Masks()[i] != 0; ++j) {
      const Stamp& strong = Stamps()[j];
      if (j != i && (Masks()[i] & ~Masks()[j]) == 0 && strong.epoch == weak.epoch &&
          strong.situation == weak.situation && AtLeastAsStrong(strong.site, weak.site)) {
        Masks()[i] = 0;
      }
    }
  }
}

void Line::Clear() {
  if (Masks() != nullptr) base::Deallocate(Masks(), capacity_ * kRecordBytes);
  *this = {};
}

void Line::Grow() {
  const auto capacity = static_cast<uint32_t>(
      base::RoundUpToBlock(std::max<size_t>(Capacity() + 2, Capacity() * 5 / 4) * kRecordBytes) /
      kRecordBytes);
  auto* masks = static_cast<uint64_t*>(base::Allocate(capacity * kRecordBytes));
  std::fill(std::copy_n(Masks(), Capacity(), masks), masks + capacity, 0);
  std::copy_n(Stamps(), Capacity(), reinterpret_cast<Stamp*>(masks + capacity));
  if (Masks() != nullptr) base::Deallocate(Masks(), capacity_ * kRecordBytes);
  if (capacity >> 20 != 0) base::OutOfMemory();
  block_ = reinterpret_cast<uintptr_t>(masks) >> 4;
  capacity_ = capacity;
}

}  // namespace racegate::engine
