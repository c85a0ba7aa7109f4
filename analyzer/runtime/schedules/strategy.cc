
#include "analyzer/runtime/schedules/strategy.h"

#include <algorithm>

#include "analyzer/base/containers.h"

namespace racegate::runtime {

namespace {

// Those that are drawn lie above it, and those of demoted threads below.
constexpr uint64_t kLeastDrawnPriority = uint64_t{1} << 63;

// A switch costs as much as a hundred steps. So they grow rarer after this many, and a long run
// makes only as many as the square root of its length.
constexpr uint64_t kFreePreemptions = 512;

}  // namespace

Strategy::Strategy(uint64_t seed, uint64_t traits)
    : state_(seed), lowest_priority_(kLeastDrawnPriority) {
  constexpr Kind kKinds[] = {Kind::kWalk, Kind::kWalk, Kind::kPriorities, Kind::kPriorities,
                             Kind::kPartialOrder};
  constexpr uint64_t kWalkSteps[] = {2, 2, 4, 8, 32};
  constexpr uint64_t kPrioritySteps[] = {6, 12, 24, 100, 2000};
  constexpr uint64_t kStaleLoads[] = {0, 2, 2, 4, 16};
  const auto one_of = [&](const auto& values) { return values[Below(std::size(values))]; };
  kind_ = one_of(kKinds);
  change_every_ =
      kind_ == Kind::kPartialOrder ? 1 : one_of(kind_ == Kind::kWalk ? kWalkSteps : kPrioritySteps);
  stale_every_ = one_of(kStaleLoads);
  wakes_early_ = Below(6) != 0;
  constexpr uint64_t kDriverReturns[] = {2, 4, 16};
  if ((traits & records::kSomeDriverHoldsBit) != 0) {
    driver_hold_every_ = (~traits & records::kAllDriverHoldsBits) == 0
                             ? 1
                             : kDriverReturns[base::Mix(seed, 1) % std::size(kDriverReturns)];
  }
  if ((~traits & records::kHoldingSeedBits) != 0) return;
  constexpr uint64_t kFirstHoldSteps[] = {2, 3, 5, 10, 30, 200};
  kind_ = Kind::kHolds;
  change_every_ = one_of(kFirstHoldSteps);
}

uint64_t Strategy::Draw() { return base::Mix(state_ += base::kHashMultiplier, 0); }

uint64_t Strategy::DrawPriority() { return Draw() | kLeastDrawnPriority; }

void Strategy::Admit(Participant& participant) { participant.priority = DrawPriority(); }

bool Strategy::IsCandidate(const Participant& option) const {
  return wakes_early_ || option.state == Participant::State::kReady;
}

Participant& Strategy::Highest(std::span<Participant* const> options) const {
  return **std::ranges::max_element(options, {}, [&](const Participant* option) {
    return IsCandidate(*option) ? option->priority : 0;
  });
}

Participant& Strategy::Walk(Participant& current, bool yields,
                            std::span<Participant* const> options) {
  for (Participant* option : options) option->priority = DrawPriority();
  // A yield may also return at once, as it does on an idle machine.
  if (yields && Below(8) != 0) current.priority = 1;
  return Highest(options);
}

// They grow rarer fast, so that a run of any length has a few, early and late.
bool Strategy::Holds(const Participant& current) {
  if (current.returns_to_driver && driver_hold_every_ != 0) return Below(driver_hold_every_) == 0;
  // The others would mostly just come to its lock, and it would go on at once.
  const uint64_t every = current.holds_lock ? 16 * change_every_ : change_every_;
  if (kind_ != Kind::kHolds || current.spinning.IsSpinning() || Below(every) != 0) return false;
  change_every_ += change_every_ / 8 + 1;
  return true;
}

Participant& Strategy::ChooseThread(Participant& current, bool yields,
                                    std::span<Participant* const> options, Participant& usual) {
  if (kind_ == Kind::kHolds) {
    Participant& other = *options[Below(options.size())];
    return wakes_early_ && other.state != Participant::State::kReady && Below(2) == 0 ? other
                                                                                      : usual;
  }
  if (std::ranges::any_of(options, &Participant::held_at)) return usual;
  const bool can_go_on = current.state == Participant::State::kReady && !yields;
  const bool changes =
      !can_go_on || (!current.spinning.IsSpinning() &&
                     Below(change_every_ * (1 + preemptions_ / kFreePreemptions)) == 0);
  if (kind_ == Kind::kWalk && !changes) return current;
  if (kind_ == Kind::kPriorities && (yields || (changes && can_go_on)))
    current.priority = --lowest_priority_;
  if (kind_ == Kind::kPartialOrder && changes)
    current.priority = yields ? --lowest_priority_ : DrawPriority();
  if (kind_ != Kind::kWalk && can_go_on && !changes && preemptions_ >= kFreePreemptions)
    return current;
  Participant& next = kind_ == Kind::kWalk ? Walk(current, yields, options) : Highest(options);
  if (can_go_on && &next != &current) ++preemptions_;
  for (Participant* option : options) {
    // One that has yielded gets another chance once some thread has done something else.
    const bool conflicts =
        option->priority < kLeastDrawnPriority ? !yields : option->step.object == next.step.object;
    if (kind_ == Kind::kPartialOrder && changes && option != &next && conflicts)
      option->priority = DrawPriority();
  }
  return next;
}

uint32_t Strategy::ChooseOutcome(records::Departure departure, uint32_t count) {
  using records::Departure;
  if (departure == Departure::kOtherWaiter) return kind_ != Kind::kHolds ? Below(count) : 0;
  // A loop round a weak exchange is common, and learns nothing from failing often.
  const uint64_t every = departure == Departure::kFailedExchange ? 2 * stale_every_ : stale_every_;
  if (every == 0 || Below(every) != 0) return 0;
  if (kind_ == Kind::kHolds) stale_every_ += stale_every_ / 2;
  return 1 + Below(count - 1);
}

}  // namespace racegate::runtime
