#include "analyzer/engine/sheet.h"

#include <algorithm>
#include <utility>

#include "analyzer/base/allocator.h"

namespace racegate::engine {

void Sheet::Make() {
  constexpr uint32_t kSets = kPageBytes >> kCoarseShift;
  palette_ = base::New<Palette>();
  const Set* sets = new (base::Allocate(kSets * sizeof(Set))) Set[kSets]();
  grid_ = Grid{std::bit_cast<uintptr_t>(sets) | kCoarseShift};
}

// The grid goes on pointing to the freed sets, for a reader that has yet to notice.
void Sheet::Clear() {
  TakeOver(Epoch{});
  base::Deallocate(Load(grid_).Sets(), Load(grid_).All().size_bytes());
  base::Delete(std::exchange(palette_, nullptr));
}

void Sheet::TakeOver(Epoch epoch) {
  // Whoever sees a later change to the sheet must see these two.
  owner_.store(Epoch{}, std::memory_order_relaxed);
  version_.store(Load(version_) + 1, std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_release);
  for (std::atomic<uint64_t>& word : fresh_) word.store(0, std::memory_order_relaxed);
  FindStandIns(epoch);
  owner_.store(epoch, std::memory_order_release);
}

void Sheet::FindStandIns(Epoch owner) {
  Set plain = 0;
  Set written = 0;
  for (Set rest = palette_->used; rest != 0; rest &= rest - 1) {
    const Stamp& stamp = palette_->stamps[std::countr_zero(rest)];
    const Set bit = stamp.epoch == owner ? rest & -rest : 0;
    plain |= KindOf(stamp.site) <= AccessKind::kWrite ? bit : 0;
    written |= KindOf(stamp.site) == AccessKind::kWrite ? bit : 0;
  }
  standing_in_[0].store(plain, std::memory_order_relaxed);
  standing_in_[1].store(written, std::memory_order_relaxed);
}

Sheet::Set Sheet::Find(const Stamp& stamp) {
  Set rest = palette_->used;
  while (rest != 0 && palette_->stamps[std::countr_zero(rest)] != stamp) rest &= rest - 1;
  const Set bit = rest != 0 ? rest & -rest : Admit(stamp);
  if (bit != 0)
    palette_->guesses[PlaceOf(stamp.site) % std::size(palette_->guesses)] = std::countr_zero(bit);
  return bit;
}

Sheet::Set Sheet::Admit(const Stamp& stamp) {
  constexpr Set kAll = (Set{1} << kStamps) - 1;
  if (palette_->used == kAll) {
    Set live = 0;
    for (const Set set : Load(grid_).All()) live |= set;
    palette_->used = live;
    palette_->full = live == kAll;
    if (palette_->full) return 0;
    TakeOver(stamp.epoch);
  }
  const int vacant = std::countr_one(palette_->used);
  palette_->stamps[vacant] = stamp;
  palette_->used |= Set{1} << vacant;
  FindStandIns(stamp.epoch);
  return Set{1} << vacant;
}

void Sheet::Refine() {
  const Grid coarse = Load(grid_);
  const Grid fine{std::bit_cast<uintptr_t>(base::Allocate(2 * coarse.All().size_bytes())) |
                  kFineShift};
  for (uint32_t i = 0; i < fine.All().size(); ++i) fine.Sets()[i] = coarse.Sets()[i / 2];
  // The owner may be reading the coarse sets.
  TakeOver(Epoch{});
  grid_ = fine;
  base::Deallocate(coarse.Sets(), coarse.All().size_bytes());
}

}  // namespace racegate::engine
