#include "analyzer/engine/slot_pool.h"

#include <algorithm>
#include <cstddef>

namespace racegate::engine {

std::optional<SlotPool::Lease> SlotPool::Take(const Timeline* creator) {
  // Slots that no creator can take pile up at the front, so only the latest are tried.
  constexpr size_t kMostTried = 256;
  const size_t oldest = vacant_.size() - std::min(vacant_.size(), kMostTried);
  for (size_t i = vacant_.size(); i-- > oldest;) {
    Lease lease = vacant_[i];
    const Slot slot = SlotOf(lease.epoch);
    const Time known = creator != nullptr ? creator->Knowledge().Real().Get(slot) : 0;
    const Time joined = creator != nullptr ? creator->ForkJoin()->Get(slot) : 0;
    if (known < lease.last_access || joined < lease.last_nested_lock) continue;
    vacant_.erase(vacant_.begin() + static_cast<ptrdiff_t>(i));
    lease.epoch = MakeEpoch(slot, TimeOf(lease.epoch) + 1);
    return lease;
  }
  if (used_ == kMaxSlots) return std::nullopt;
  return Lease{.epoch = MakeEpoch(Slot{used_++}, 1)};
}

}  // namespace racegate::engine
