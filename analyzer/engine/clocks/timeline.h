// One thread's place in happens-before, and the rules that move it.
//
// Atomics and fences follow C++20: an update continues a release sequence and a store ends it.
// Sequential consistency adds no edge beyond acquire and release. Only its thread uses a timeline.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCKS_TIMELINE_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCKS_TIMELINE_H_

#include <cstdint>
#include <memory>

#include "analyzer/base/fatal.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"

namespace racegate::engine {

// What creation, joining, barriers and launches carry: happens-before, and the smaller order that
// holds in every schedule.
struct ForkJoinClock {
  Clock clock;
  VectorClock fork_join;
};

// What makes a load acquire: itself, any later acquire fence, or only a fence that also releases.
enum class LoadKind : uint8_t { kAcquire, kRelaxed, kWithoutResult };

class Timeline {
 public:
  explicit Timeline(Epoch first);

  Epoch Now() const { return now_; }
  const Clock& Knowledge() const { return clock_; }

  // Leaves out the thread's own slot. Replaced, never changed, at each fork-join edge.
  const std::shared_ptr<const VectorClock>& ForkJoin() const { return fork_join_; }
  uint64_t ForkJoinEdges() const { return fork_join_edges_; }

  void Acquire(const Clock& object) { clock_.Join(object); }
  void AcquireClaimed(const Clock& object) { clock_.JoinClaimed(object); }
  void Release(Clock& object) {
    object.Join(clock_);
    Tick();
  }

  void AcquireForkJoin(const ForkJoinClock& object, bool claimed = false);
  void ReleaseForkJoin(ForkJoinClock& object);
  // Edges of the fork-join order alone, for a launch: whether it really orders is to be checked.
  void AcquireStructure(const VectorClock& object);
  void ReleaseStructure(VectorClock& object);

  // An update is a load followed by a write that continues the release sequence. What a relaxed
  // write publishes through an earlier fence is kept apart from the variable: see fenced_writes.h.
  void AtomicLoad(const Clock& variable, LoadKind kind) {
    if (kind == LoadKind::kAcquire) return clock_.Join(variable);
    (kind == LoadKind::kRelaxed ? seen_by_relaxed_loads_ : seen_without_result_).Join(variable);
  }
  void AtomicWrite(Clock& variable, bool release, bool continues_sequence);
  void Fence(bool acquire, bool release);
  // What an acquire fence would take in.
  Clock& SeenByRelaxedLoads() { return seen_by_relaxed_loads_; }
  // As a release fence, except that the thread's own reads stay unordered.
  void StoreFence();

  // Whether even a relaxed write releases something.
  bool HasReleaseFence() const { return fence_epoch_ != Epoch{}; }

  // The epoch that the latest one ended.
  Epoch FenceEpoch() const { return fence_epoch_; }
  // What the latest one publishes. All the variables that carry it share this copy.
  std::shared_ptr<const Clock> ShareFenceClock();

  void Tick() {
    if (TimeOf(now_) == kMaxTime) [[unlikely]]
      base::Fatal("a thread has synchronized 2^43 times");
    now_ = MakeEpoch(SlotOf(now_), TimeOf(now_) + 1);
    clock_.Set(SlotOf(now_), TimeOf(now_));
  }

 private:
  void EndFenceEpoch();

  Epoch now_;
  Clock clock_;
  Clock seen_by_relaxed_loads_;
  Clock seen_without_result_;
  Clock at_release_fence_;
  std::shared_ptr<const Clock> shared_fence_clock_;  // Null until it is asked for.
  Epoch fence_epoch_{};
  std::shared_ptr<const VectorClock> fork_join_;
  uint64_t fork_join_edges_ = 0;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCKS_TIMELINE_H_
