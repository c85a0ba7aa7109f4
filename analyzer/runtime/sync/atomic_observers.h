// Models of the kernel, for which an atomic operation means more than C++ says. Until a program
// uses what one of them models, they cost each operation one test.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMIC_OBSERVERS_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMIC_OBSERVERS_H_

#include <atomic>
#include <cstdint>

#include "analyzer/engine/clocks/timeline.h"

namespace racegate::runtime {

// Its functions are called outside a Scope.
struct AtomicObserver {
  void (*before_write)(uintptr_t address, bool releases);
  void (*after_read)(uintptr_t address, engine::LoadKind kind);

  std::atomic<bool> is_listed{false};
  const AtomicObserver* next = nullptr;
};

inline constinit std::atomic<const AtomicObserver*> first_atomic_observer{nullptr};

// Lists the observer for good. Returns false if it was listed already.
inline bool ObserveAtomics(AtomicObserver& observer) {
  if (observer.is_listed || observer.is_listed.exchange(true)) return false;
  while (!first_atomic_observer.compare_exchange_weak(observer.next, &observer)) {
  }
  return true;
}

template <typename Visitor>
__attribute__((always_inline)) inline void ForEachAtomicObserver(const Visitor& visit) {
  for (const AtomicObserver* each = first_atomic_observer.load(std::memory_order_acquire);
       each != nullptr; each = each->next) [[unlikely]] {
    visit(*each);
  }
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMIC_OBSERVERS_H_
