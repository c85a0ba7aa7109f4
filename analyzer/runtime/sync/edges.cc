#include "analyzer/runtime/sync/edges.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/barrier.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/engine/shadow/fenced_writes.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/sync/claims.h"

namespace racegate::runtime {

namespace {

engine::Barrier& BarrierOf(SyncObject& object) {
  base::Owned<engine::Barrier>& barrier = object.GetExtras().barrier;
  if (barrier == nullptr) barrier = base::MakeOwned<engine::Barrier>(0);
  return *barrier;
}

}  // namespace

void ReleaseSignal(Thread& thread, SyncObject& object, Edge edge) {
  events::Releasing(thread, object);
  thread.timeline.Release(object.clock);
  if (edge == Edge::kForkJoin) thread.timeline.ReleaseStructure(object.GetExtras().fork_join);
}

void AcquireSignal(Thread& thread, SyncObject& object, Edge edge, bool claimed) {
  events::Acquiring(thread, object);
  if (claimed) {
    thread.timeline.AcquireClaimed(object.clock);
  } else {
    thread.timeline.Acquire(object.clock);
  }
  if (edge == Edge::kForkJoin) thread.timeline.AcquireStructure(object.GetExtras().fork_join);
}

void ArriveAt(Thread& thread, SyncObject& object) {
  events::Releasing(thread, object);
  // The object's own clock orders nothing here. It tells whether a departure is a mere claim.
  if (object.kind == static_cast<uint8_t>(Space::kAnnotation))
    object.clock.Join(thread.timeline.Knowledge());
  BarrierOf(object).Arrive(thread.timeline);
}

void DepartFrom(Thread& thread, SyncObject& object, bool claimed) {
  events::Acquiring(thread, object);
  BarrierOf(object).Depart(thread.timeline, claimed);
}

void Release(SyncRef object, Edge edge) {
  AboutToHandOver(Caller{}, object);
  const SyncScope thread;
  if (!thread) return;
  ReleaseSignal(*thread, LockedObject(object).Get(), edge);
  if (object.space == Space::kAnnotation) thread->claims->just_released = object.address;
}

void Acquire(SyncRef object, Edge edge) {
  AboutToHandOver(Caller{}, object);
  const SyncScope thread;
  if (!thread) return;
  const LockedObject locked(object);
  if (object.space == Space::kAtomic)
    engine::ReadFencedWrites(locked.GetLine(), thread->timeline, locked.Mask(),
                             engine::LoadKind::kAcquire);
  SyncObject* found = locked.Find();
  if (found == nullptr) return;
  const bool claimed = object.space == Space::kAnnotation && HasInstrumentedCode();
  if (claimed) NoteClaimedAcquire(*thread, *found, UseOf(*found, object, 0));
  AcquireSignal(*thread, *found, edge, claimed);
}

void CreateBarrier(SyncRef barrier, uint32_t participants) {
  if (const SyncScope thread; thread) {
    LockedObject(barrier).Get().GetExtras().barrier =
        base::MakeOwned<engine::Barrier>(participants);
  }
}

void Arrive(SyncRef barrier) {
  if (const SyncScope thread; thread) ArriveAt(*thread, LockedObject(barrier).Get());
}

void AwaitDepartures(SyncRef barrier) {
  // Some seconds. A thread that is still in the real barrier never departs.
  constexpr int kMostPauses = 20'000;
  base::Backoff backoff;
  for (int i = 0; i < kMostPauses; ++i, backoff.Pause()) {
    const Scope thread;
    if (!thread || BarrierOf(LockedObject(barrier).Get()).IsEmpty()) return;
  }
}

void Depart(SyncRef barrier) {
  if (const SyncScope thread; thread)
    DepartFrom(*thread, LockedObject(barrier).Get(), /*claimed=*/false);
}

}  // namespace racegate::runtime
