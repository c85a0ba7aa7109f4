// Random choices, for a schedule that has a seed. For use under the scheduler's lock.
//
// No one way of choosing finds every kind of fault soon, so the seed picks one of four:
//
//   a random walk            switches often, and finds what needs two threads side by side
//   priorities (PCT)         lets one thread get far ahead, with a few changes of the lead
//   partial-order sampling   draws again only between operations on the same object
//   holds                    keeps to the usual schedule, but lets a few threads fall far behind
//
// With any of them, a thread may also be held as it returns to a driver. The usual schedule then
// runs the others as far as they can go.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_STRATEGY_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_STRATEGY_H_

#include <cstdint>
#include <span>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/schedules/choices.h"
#include "analyzer/runtime/schedules/participant.h"

namespace racegate::runtime {

class Strategy {
 public:
  // Only the bits that records/schedule.h names count in `traits`.
  Strategy(uint64_t seed, uint64_t traits);

  // Gives a thread its first priority.
  void Admit(Participant& participant);

  // Whether a thread that could go on is held.
  bool Holds(const Participant& current);

  // One of `options`, which is not empty. `current` may be among them.
  Participant& ChooseThread(Participant& current, bool yields,
                            std::span<Participant* const> options, Participant& usual);

  // An index below `count`, of which 0 is the usual one.
  uint32_t ChooseOutcome(records::Departure departure, uint32_t count);

 private:
  enum class Kind : uint8_t { kWalk, kPriorities, kPartialOrder, kHolds };

  uint64_t Draw();
  uint64_t Below(uint64_t limit) { return Draw() % limit; }
  uint64_t DrawPriority();
  bool IsCandidate(const Participant& option) const;
  Participant& Walk(Participant& current, bool yields, std::span<Participant* const> options);
  Participant& Highest(std::span<Participant* const> options) const;

  uint64_t state_;
  Kind kind_;
  uint64_t change_every_;           // Steps, on average.
  uint64_t stale_every_;            // Loads that could be stale, on average; 0 for none.
  uint64_t driver_hold_every_ = 0;  // Returns to a driver, on average; 0 for none.
  bool wakes_early_;
  uint64_t preemptions_ = 0;
  uint64_t lowest_priority_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_STRATEGY_H_
