#include "analyzer/engine/slot_pool.h"

#include <algorithm>
#include <cstddef>

namespace racegate::engine {

std::optional<SlotPool::Lease> SlotPool::Take(const Timeline* creator) {
  // Slots that no creator can take pile up at the front, so only the latest are tried.
  constexpr size_t kMostTried = 256;
  const size_t oldest = vacant_.size() - std::min(vacant_.size(), kMostTried);
  for (size_t i = vacant_.size(); creator != nullptr && i-- > oldest;) {
    Lease lease = vacant_[i];
    const Slot slot = SlotOf(lease.epoch);
    if (creator->Knowledge().Real().Get(slot) < lease.last_access ||
        creator->ForkJoin()->Get(slot) < lease.last_nested_lock) {
      continue;
    }
    vacant_.erase(vacant_.begin() + static_cast<ptrdiff_t>(i));
    lease.epoch = MakeEpoch(slot, TimeOf(lease.epoch) + 1);
    return lease;
  }
  if (used_ == kMaxSlots) return std::nullopt;
  return Lease{.epoch = MakeEpoch(Slot{used_++}, 1)};
}

}  // namespace racegate::engine
