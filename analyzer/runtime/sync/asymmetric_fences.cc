#include "analyzer/runtime/sync/asymmetric_fences.h"

#include <cstdint>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/sync/atomic_observers.h"
#include "analyzer/runtime/sync/edges.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// In a variable's object, `clock` is what light fences have published through it, and
// `shared_releases` what heavy ones have.
struct AsymmetricFences {
  struct Side {
    bool has_run = false;
    engine::Clock at_latest;  // What the thread knew at its latest fence of this weight.
    engine::Clock seen;       // What its loads have found of other threads' fences of this weight.
  };

  Side light;
  Side heavy;
  bool has_unexpected_light_fence = false;
};

namespace {

// A program may run light fences before its first call of membarrier. What those published is not
// known, so it is taken to be all that their threads had done by then.
constinit base::SpinLock unexpected_fences_lock;
constinit base::Lazy<engine::Clock> unexpected_fences;

void PublishFences(uintptr_t address, bool releases) {
  const Scope thread;
  const AsymmetricFences* fences = thread ? thread->asymmetric_fences.Find() : nullptr;
  if (releases || fences == nullptr || !(fences->light.has_run || fences->heavy.has_run) ||
      thread->ignoring_sync != 0) {
    return;
  }
  if (thread->IsInWindow()) Flush(*thread);
  const LockedObject locked({Space::kAsymmetric, address});
  SyncObject& variable = locked.Get();
  variable.clock.Join(fences->light.at_latest);
  if (fences->heavy.has_run) variable.GetExtras().shared_releases.Join(fences->heavy.at_latest);
  if (thread->IsInWindow()) {
    events::Releasing(*thread, variable);
    thread->timeline.Tick();
  }
}

void SeeFences(uintptr_t address, engine::LoadKind /*kind*/) {
  const Scope thread;
  if (!thread || thread->ignoring_sync != 0 || !shadow.HasAttachments(address)) return;
  const LockedObject locked({Space::kAsymmetric, address});
  const SyncObject* variable = locked.Find();
  if (variable == nullptr) return;
  AsymmetricFences& fences = *thread->asymmetric_fences;
  fences.light.seen.Join(variable->clock);
  if (variable->extras != nullptr) fences.heavy.seen.Join(variable->extras->shared_releases);
  events::AtomicRead(*thread, *variable, engine::LoadKind::kRelaxed);
}

constinit AtomicObserver fence_observer{PublishFences, SeeFences};

void RunFence(Thread& thread, AsymmetricFences::Side& own, const AsymmetricFences::Side& other) {
  thread.timeline.Acquire(other.seen);
  own.has_run = true;
  thread.timeline.Release(own.at_latest);
}

}  // namespace

void ExpectHeavyFences() {
  if (!ObserveAtomics(fence_observer)) return;
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  const base::Vector<OsThread*> os_threads = StopWorld();
  CheckAllPending(os_threads);
  for (const OsThread* os_thread : os_threads) RetireLightFences(*os_thread->thread);
  thread->timeline.Tick();
  ResumeWorld();
}

void LightFence() {
  if (!fence_observer.is_listed) [[likely]] {
    const Scope thread;
    if (!thread) return;
    // ExpectHeavyFences may have stopped the world since.
    if (!fence_observer.is_listed) {
      thread->asymmetric_fences->has_unexpected_light_fence = true;
      return;
    }
  }
  const SyncScope thread;
  if (!thread) return;
  AsymmetricFences& fences = *thread->asymmetric_fences;
  if (!thread->timeline.Knowledge().Knows(fences.heavy.seen))
    events::Fenced(*thread, /*acquire=*/true, /*release=*/false);
  RunFence(*thread, fences.light, fences.heavy);
}

void HeavyFence(Caller caller) {
  events::SynchronizedUnseen();
  if (const SyncScope thread; thread) {
    const std::lock_guard hold(unexpected_fences_lock);
    thread->timeline.Acquire(*unexpected_fences);
    thread->timeline.Acquire(thread->asymmetric_fences->light.seen);
  }
  Fence(abi::Order::kSeqCst, caller);
  if (const SyncScope thread; thread)
    RunFence(*thread, thread->asymmetric_fences->heavy, thread->asymmetric_fences->light);
}

void RetireLightFences(Thread& thread) {
  AsymmetricFences* fences = thread.asymmetric_fences.Find();
  if (fences == nullptr || !std::exchange(fences->has_unexpected_light_fence, false)) return;
  fences->light.has_run = true;
  fences->light.at_latest = thread.timeline.Knowledge();
  const std::lock_guard hold(unexpected_fences_lock);
  unexpected_fences->Join(thread.timeline.Knowledge());
}

}  // namespace racegate::runtime
