// The C++ memory model's rules for which store an atomic load may read, and where in modification
// order a store may go.
//
// An operation never goes before a store that it has to see: one that happens before it, one that
// such a load has read, or one that the total order of sequentially consistent operations and
// fences puts before it. That total order is the order in which they ran.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_STORE_HISTORY_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_STORE_HISTORY_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/runtime/schedules/choices.h"

namespace racegate::runtime {

using AtomicValue = unsigned __int128;

struct Store {
  AtomicValue value;
  engine::Clock released;  // What a load that acquires from it learns.
  Whereabouts origin{};
  bool is_update = false;       // It has read the store before it, so none may come between.
  bool orders_windows = false;  // What it releases includes a window.

  // Its own epoch, and that of each thread's first load of it.
  base::Vector<engine::Epoch> witnesses = {};
  // When a sequentially consistent operation first made or read it.
  uint64_t total_order = UINT64_MAX;

  void AddWitness(engine::Epoch epoch);
};

// The latest stores to one variable, in modification order. The first is one that all have to see.
using StoreHistory = base::Vector<Store>;

class TotalOrder {
 public:
  uint64_t Next() { return ++position_; }

  // After the fence has moved the timeline.
  void AddFence(const engine::Timeline& timeline);

  // The index of the newest store that the thread's next operation has to see.
  size_t NewestSeen(const StoreHistory& history, const engine::Clock& knowledge,
                    bool is_seq_cst) const;

 private:
  struct Fence {
    engine::Epoch epoch;
    uint64_t position;
    engine::Clock preceding;  // What happens before this fence or an earlier one.
  };

  // The first counts as known to every thread, which can only rule outcomes out.
  base::Vector<Fence> fences_ = {Fence{}};
  uint64_t position_ = 0;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_STORE_HISTORY_H_
