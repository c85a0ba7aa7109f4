// Records that cover whole chunks which the shadow has not needed yet, such as the making of a huge
// mapping. A chunk gets its record when it is first used. Any thread may use this.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_RESERVATIONS_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_RESERVATIONS_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

class Reservations {
 public:
  // Relaxed: the making of memory is ordered before its use by the program's own edges.
  bool Empty() const { return !any_.load(std::memory_order_relaxed); }

  // No other reservation may have these bytes.
  void Add(uintptr_t begin, uintptr_t end, const Stamp& stamp);
  void Remove(uintptr_t begin, uintptr_t end);
  std::optional<Stamp> Find(uintptr_t address);

 private:
  struct Reservation {
    uintptr_t begin;
    Stamp stamp;
  };

  base::SpinLock lock_;
  std::atomic<bool> any_{false};
  base::Lazy<base::OrderedMap<uintptr_t, Reservation>> by_end_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_RESERVATIONS_H_
