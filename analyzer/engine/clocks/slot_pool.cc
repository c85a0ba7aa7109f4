#include "analyzer/engine/clocks/slot_pool.h"

#include <algorithm>
#include <cstddef>

namespace racegate::engine {

std::optional<SlotPool::Tenure> SlotPool::Take(const Timeline* creator) {
  // Slots that no creator can take pile up at the front, so only the latest are tried.
  constexpr size_t kMostTried = 256;
  const size_t oldest = vacant_.size() - std::min(vacant_.size(), kMostTried);
  for (size_t i = vacant_.size(); i-- > oldest;) {
    Tenure tenure = vacant_[i];
    const Slot slot = SlotOf(tenure.epoch);
    const Time known = creator != nullptr ? creator->Knowledge().Real().Get(slot) : 0;
    const Time joined = creator != nullptr ? creator->ForkJoin()->Get(slot) : 0;
    if (known < tenure.last_access || joined < tenure.last_nested_lock) continue;
    vacant_.erase(vacant_.begin() + static_cast<ptrdiff_t>(i));
    tenure.epoch = MakeEpoch(slot, TimeOf(tenure.epoch) + 1);
    return tenure;
  }
  if (used_ == kMaxSlots) return std::nullopt;
  return Tenure{.epoch = MakeEpoch(Slot{used_++}, 1)};
}

}  // namespace racegate::engine
