#include "analyzer/engine/shadow/reservations.h"

namespace racegate::engine {

void Reservations::Add(uintptr_t begin, uintptr_t end, const Stamp& stamp) {
  const std::lock_guard hold(lock_);
  (*by_end_)[end] = {begin, stamp};
  any_ = true;
}

void Reservations::Remove(uintptr_t begin, uintptr_t end) {
  const std::lock_guard hold(lock_);
  for (auto at = by_end_->upper_bound(begin); at != by_end_->end() && at->second.begin < end;) {
    if (at->second.begin < begin) (*by_end_)[begin] = at->second;
    at->second.begin = end;
    if (at->first <= end) at = by_end_->erase(at);
  }
  any_ = !by_end_->empty();
}

std::optional<Stamp> Reservations::Find(uintptr_t address) {
  if (Empty()) return std::nullopt;
  const std::lock_guard hold(lock_);
  const auto found = by_end_->upper_bound(address);
  if (found == by_end_->end() || address < found->second.begin) return std::nullopt;
  return found->second.stamp;
}

}  // namespace racegate::engine
