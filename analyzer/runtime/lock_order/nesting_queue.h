// An OS thread's recent families of nestings (engine/lock_order/lock_pairs.h), and the pairs that
// it has yet to put into the lock graph. They go in many at a time, so that threads seldom meet at
// its lock.

#ifndef RACEGATE_ANALYZER_RUNTIME_LOCK_ORDER_NESTING_QUEUE_H_
#define RACEGATE_ANALYZER_RUNTIME_LOCK_ORDER_NESTING_QUEUE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/runtime/api/sync.h"

namespace racegate::runtime {

// Ready when it is zero bytes.
class NestingQueue {
 public:
  struct Family {
    uint64_t key;
    uint64_t last_use;
    uint32_t nestings;  // While it is not open.
    bool is_open;
    engine::FamilyId id;
  };

  // For the OS thread alone.

  // The one with this key, or else the least recently used, for the caller to replace.
  Family& Find(uint64_t key) {
    Family* found = std::ranges::find(families_, key, &Family::key);
    if (found == std::end(families_))
      found = std::ranges::min_element(families_, {}, &Family::last_use);
    found->last_use = ++uses_;
    return *found;
  }
  // Returns false if the queue is now full, and must be drained before the next push.
  bool Push(engine::FamilyId family, const engine::LockUse& held, const engine::LockUse& wanted) {
    const uint32_t end = end_.load(std::memory_order_relaxed);
    pairs_[end % kCapacity] = {family, held, wanted};
    end_.store(end + 1, std::memory_order_release);
    return end + 1 - begin_.load(std::memory_order_acquire) < kCapacity;
  }

  // For any thread that holds the graph's lock.
  void DrainInto(engine::LockGraph& graph) {
    const uint32_t end = end_.load(std::memory_order_acquire);
    uint32_t at = begin_.load(std::memory_order_relaxed);
    if (at == end) return;
    for (; at != end; ++at) {
      const Pair& pair = pairs_[at % kCapacity];
      graph.AddToFamily(pair.family, pair.held, pair.wanted);
    }
    begin_.store(end, std::memory_order_release);
  }

  // For a process with one thread, whose graph has been replaced.
  void Forget() {
    std::ranges::fill(families_, Family{});
    begin_ = end_.load();
  }

 private:
  static constexpr uint32_t kCapacity = 512;

  struct Pair {
    engine::FamilyId family;
    engine::LockUse held;
    engine::LockUse wanted;
  };

  Family families_[16];
  uint64_t uses_;
  std::atomic<uint32_t> begin_;
  std::atomic<uint32_t> end_;
  Pair pairs_[kCapacity];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_LOCK_ORDER_NESTING_QUEUE_H_
