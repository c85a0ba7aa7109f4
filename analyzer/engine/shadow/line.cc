#include "analyzer/engine/shadow/line.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"

namespace racegate::engine {

namespace {

constexpr size_t kHeaderBytes = 2 * sizeof(uint64_t);
constexpr size_t kRecordBytes = sizeof(uint64_t) + sizeof(Stamp);

size_t OverflowBytes(size_t capacity) { return kHeaderBytes + capacity * kRecordBytes; }

}  // namespace

uint32_t Line::Vacate(Epoch now) {
  const uint32_t victim =
      base::Mix(static_cast<uint64_t>(now), masks_[0] + masks_[kInline - 1]) % kInline;
  const uint64_t mask = std::exchange(masks_[victim], 0);
  const Stamp& stamp = stamps_[victim];
  const Records old = Overflow();
  uint32_t index = old.count;
  for (uint32_t i = 0; i < old.count; ++i) {
    if (old.masks[i] == 0) {
      index = i;
    } else if (IsSame(old.stamps[i], stamp)) {
      OverflowUnion() |= mask;
      old.masks[i] |= mask;
      return victim;
    }
  }
  const Records overflow = index < old.count ? old : GrowOverflow();
  OverflowUnion() |= mask;
  overflow.masks[index] = mask;
  overflow.stamps[index] = stamp;
  return victim;
}

Line::Records Line::GrowOverflow() {
  RACEGATE_COUNT("shadow: a line's overflow grows");
  const Records old = Overflow();
  const size_t bytes = base::RoundUpToBlock(OverflowBytes(old.count + 3 + old.count / 4));
  auto* block = static_cast<uint64_t*>(base::Allocate(bytes));
  const uint64_t capacity = *block = (bytes - kHeaderBytes) / kRecordBytes;
  block[1] = HasOverflow() ? OverflowUnion() : 0;
  uint64_t* masks = block + 2;
  auto* stamps = reinterpret_cast<Stamp*>(masks + capacity);
  std::fill(std::copy_n(old.masks, old.count, masks), masks + capacity, 0);
  std::fill(std::copy_n(old.stamps, old.count, stamps), stamps + capacity, Stamp{});
  if (HasOverflow()) base::Deallocate(OverflowBlock(), OverflowBytes(old.count));
  has_overflow_ = true;
  overflow_high_ = std::bit_cast<uintptr_t>(block) >> 32;
  overflow_low_ = std::bit_cast<uintptr_t>(block);
  return Overflow();
}

void Line::OpenLease(Stamp stamp, uint64_t mask, Lease& lease) {
  bool found = false;
  ForEach([&](const Stamp& other, uint64_t& recorded) {
    if (other != stamp || (recorded & mask) != mask) return;
    recorded &= ~mask;
    found = true;
  });
  if (!found) return;
  lease.Open(stamp);
  Add(stamp, mask);
  has_leases_ = true;
}

void Line::SettleLeases(uint64_t mask) {
  // An overflow that is passed over may have leases.
  const bool passes_overflow = HasOverflow() && !OverflowMeets(mask);
  has_leases_ = passes_overflow;
  const auto settle = [&](Stamp& stamp, uint64_t recorded) {
    Lease* lease = Lease::Of(stamp);
    if (lease != nullptr && (recorded & mask) != 0) {
      lease->Settle(stamp);
    } else {
      has_leases_ = has_leases_ || lease != nullptr;
    }
  };
  for (const Records records : {Inline(), passes_overflow ? Records{} : Overflow()}) {
    for (uint32_t i = 0; i < records.count; ++i) {
      if (records.masks[i] != 0) settle(records.stamps[i], records.masks[i]);
    }
  }
}

void Line::EraseInOverflow(uint64_t mask) {
  const Records all = Overflow();
  for (uint32_t i = 0; i < all.count; ++i) all.masks[i] &= ~mask;
  DropOverflowIfEmpty();
}

void Line::DropOverflowIfEmpty() {
  const Records all = Overflow();
  const uint64_t bytes = std::reduce(all.masks, all.masks + all.count, uint64_t{0}, std::bit_or());
  // Written only on a change, so that threads go on sharing the block.
  if (OverflowUnion() != bytes) OverflowUnion() = bytes;
  if (bytes != 0) return;
  base::Deallocate(OverflowBlock(), OverflowBytes(all.count));
  has_overflow_ = false;
}

}  // namespace racegate::engine
