// A barrier in generations: a thread that leaves is ordered after the arrivals of its own round,
// and not after a fast thread's arrival at the next. The first departure closes a round.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCKS_BARRIER_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCKS_BARRIER_H_

#include <cstdint>
#include <memory>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/timeline.h"

namespace racegate::engine {

class Barrier {
 public:
  // `participants` is 0 if unknown.
  explicit Barrier(uint32_t participants) : participants_(participants) {}

  bool IsEmpty() const { return waiting_.empty(); }

  void Arrive(Timeline& thread);
  void Depart(Timeline& thread, bool claimed);

 private:
  struct Round {
    ForkJoinClock clock;
    uint32_t arrivals = 0;
    uint32_t departures = 0;
  };

  Round& OpenRound();

  uint32_t participants_;
  std::shared_ptr<Round> open_;
  std::shared_ptr<Round> closed_;
  base::HashMap<Slot, std::shared_ptr<Round>> waiting_;
  // A leader departs without arriving, to gather the others, and then arrives to let them go.
  base::HashSet<Slot> leaders_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCKS_BARRIER_H_
