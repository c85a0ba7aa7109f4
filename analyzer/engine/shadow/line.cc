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

void Line::Append(Stamp stamp, std::span<const LineAccess> accesses) {
  uint32_t index = OverflowCapacity();
  const Records overflow = GrowOverflow(accesses.size());
  for (const LineAccess& access : accesses) OverflowUnion() |= overflow.Put(index++, stamp, access);
}

uint32_t Line::Vacate(Epoch now) {
  const uint32_t victim =
      base::Mix(static_cast<uint64_t>(now), masks_[0] + masks_[kInline - 1]) % kInline;
  const uint64_t mask = std::exchange(masks_[victim], 0);
  const Stamp& stamp = stamps_[victim];
  const Records old = Overflow();
  uint32_t index = old.count;
  if (stamp.epoch == now) index = std::find(old.stamps, old.stamps + old.count, stamp) - old.stamps;
  if (index == old.count) index = std::find(old.masks, old.masks + old.count, 0) - old.masks;
  const Records overflow = index < old.count ? old : GrowOverflow(3);
  OverflowUnion() |= mask;
  overflow.masks[index] |= mask;
  overflow.stamps[index] = stamp;
  return victim;
}

Line::Records Line::GrowOverflow(uint32_t more) {
  RACEGATE_COUNT("shadow: a line's overflow grows");
  const Records old = Overflow();
  const size_t bytes = base::RoundUpToBlock(
      OverflowBytes(std::max(old.count + more, old.count + old.count / 8 + 1)));
  auto* block = static_cast<uint64_t*>(base::Allocate(bytes));
  const uint64_t capacity = *block = (bytes - kHeaderBytes) / kRecordBytes;
  block[1] = HasOverflow() ? OverflowUnion() : 0;
  uint64_t* masks = block + 2;
  auto* stamps = reinterpret_cast<Stamp*>(masks + capacity);
  std::fill(std::copy_n(old.masks, old.count, masks), masks + capacity, 0);
  std::fill(std::copy_n(old.stamps, old.count, stamps), stamps + capacity, Stamp{});
  if (HasOverflow()) DropOverflow();
  overflow_high_ = std::bit_cast<uintptr_t>(block) >> 32;
  overflow_low_ =
      std::bit_cast<uintptr_t>(block) | std::min<size_t>((bytes + 63) / 64, kMostPrefetched);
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
  if (!has_leases_) return;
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
  RecountOverflow();
}

void Line::RecountOverflow() {
  const Records all = Overflow();
  SetOverflowUnion(std::reduce(all.masks, all.masks + all.count, uint64_t{0}, std::bit_or()));
}

void Line::DropOverflow() {
  base::Deallocate(OverflowBlock(), OverflowBytes(OverflowCapacity()));
  overflow_low_ = 0;
}

}  // namespace racegate::engine
