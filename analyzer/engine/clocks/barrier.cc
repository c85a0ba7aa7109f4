#include "analyzer/engine/clocks/barrier.h"

#include <utility>

namespace racegate::engine {

Barrier::Round& Barrier::OpenRound() {
  if (open_ == nullptr) open_ = base::MakeShared<Round>();
  return *open_;
}

void Barrier::Arrive(Timeline& thread) {
  const Slot slot = SlotOf(thread.Now());
  thread.ReleaseForkJoin(OpenRound().clock);
  if (leaders_.erase(slot) != 0) return;
  ++open_->arrivals;
  waiting_[slot] = open_;
}

void Barrier::Depart(Timeline& thread, bool claimed) {
  const Slot slot = SlotOf(thread.Now());
  const auto waiting = waiting_.find(slot);
  if (waiting == waiting_.end()) {
    leaders_.insert(slot);
    if (closed_ != nullptr) thread.AcquireForkJoin(closed_->clock, claimed);
    thread.AcquireForkJoin(OpenRound().clock, claimed);
    return;
  }
  const std::shared_ptr<Round> round = std::move(waiting->second);
  waiting_.erase(waiting);
  thread.AcquireForkJoin(round->clock, claimed);
  ++round->departures;
  // With more threads than participants it is unknown who met whom, so the round stays open until
  // all of them have left.
  const bool surplus = participants_ != 0 && round->arrivals > participants_;
  if (round == open_ && (!surplus || round->departures == round->arrivals)) {
    closed_ = std::exchange(open_, nullptr);
  }
}

}  // namespace racegate::engine
