#include "analyzer/engine/clocks/timeline.h"

#include <utility>

#include "analyzer/base/containers.h"

namespace racegate::engine {

Timeline::Timeline(Epoch first) : now_(first), fork_join_(base::MakeShared<VectorClock>()) {
  clock_.Set(SlotOf(first), TimeOf(first));
}

void Timeline::AcquireForkJoin(const ForkJoinClock& object, bool claimed) {
  if (claimed) {
    AcquireClaimed(object.clock);
  } else {
    Acquire(object.clock);
  }
  AcquireStructure(object.fork_join);
}

void Timeline::AcquireStructure(const VectorClock& object) {
  if (fork_join_->Knows(object)) return;
  auto joined = base::MakeShared<VectorClock>(*fork_join_);
  joined->Join(object);
  fork_join_ = std::move(joined);
  ++fork_join_edges_;
}

void Timeline::ReleaseForkJoin(ForkJoinClock& object) {
  object.clock.Join(clock_);
  ReleaseStructure(object.fork_join);
}

void Timeline::ReleaseStructure(VectorClock& object) {
  object.Join(*fork_join_);
  object.Set(SlotOf(now_), TimeOf(now_));
  ++fork_join_edges_;
  Tick();
}

void Timeline::AtomicWrite(Clock& variable, bool release, bool continues_sequence) {
  if (!release) {
    if (!continues_sequence) variable.Clear();
    return;
  }
  if (continues_sequence) {
    variable.Join(clock_);
  } else {
    variable = clock_;
  }
  Tick();
}

void Timeline::Fence(bool acquire, bool release) {
  if (acquire) clock_.Join(seen_by_relaxed_loads_);
  if (!release) return;
  if (acquire) clock_.Join(seen_without_result_);
  at_release_fence_ = clock_;
  EndFenceEpoch();
}

void Timeline::StoreFence() {
  const Slot slot = SlotOf(now_);
  const Time reads_published = at_release_fence_.All().Get(slot);
  at_release_fence_ = clock_;
  at_release_fence_.Set(slot, reads_published);
  at_release_fence_.SetWrites(slot, TimeOf(now_));
  EndFenceEpoch();
}

void Timeline::EndFenceEpoch() {
  shared_fence_clock_.reset();
  fence_epoch_ = now_;
  Tick();
}

std::shared_ptr<const Clock> Timeline::ShareFenceClock() {
  if (shared_fence_clock_ == nullptr)
    shared_fence_clock_ = base::MakeShared<Clock>(at_release_fence_);
  return shared_fence_clock_;
}

}  // namespace racegate::engine
