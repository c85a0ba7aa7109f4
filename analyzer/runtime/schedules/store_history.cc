
#include "analyzer/runtime/schedules/store_history.h"

#include <algorithm>

#include "analyzer/runtime/api/memory.h"

namespace racegate::runtime {

void Store::AddWitness(engine::Epoch epoch) {
  if (std::ranges::count(witnesses, engine::SlotOf(epoch), engine::SlotOf) == 0)
    witnesses.push_back(epoch);
}

void TotalOrder::AddFence(const engine::Timeline& timeline) {
  constexpr size_t kMostFences = 32;
  Fence fence{timeline.FenceEpoch(), Next(), timeline.Knowledge()};
  fence.preceding.Set(engine::SlotOf(fence.epoch), engine::TimeOf(fence.epoch));
  fence.preceding.Join(fences_.back().preceding);
  if (fences_.size() == kMostFences) fences_.erase(fences_.begin());
  fences_.push_back(fence);
}

size_t TotalOrder::NewestSeen(const StoreHistory& history, const engine::Clock& knowledge,
                              bool is_seq_cst) const {
  size_t latest = fences_.size() - 1;
  while (!is_seq_cst && latest > 0 && !knowledge.All().Knows(fences_[latest].epoch)) --latest;
  const Fence& fence = fences_[latest];
  const uint64_t position = is_seq_cst ? position_ : fence.position;
  const auto is_known = [&](engine::Epoch epoch) {
    return knowledge.All().Knows(epoch) || knowledge.KnowsWrites(epoch) ||
           fence.preceding.All().Knows(epoch);
  };
  size_t index = history.size() - 1;
  while (index > 0 && history[index].total_order > position &&
         std::ranges::none_of(history[index].witnesses, is_known))
    --index;
  return index;
}

}  // namespace racegate::runtime
