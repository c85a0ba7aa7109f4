#include "analyzer/runtime/sync/claims.h"

#include <utility>

#include "analyzer/base/spin_lock.h"

namespace racegate::runtime {

namespace {

constexpr uintptr_t kLargestLock = 64;

constinit base::SpinLock handovers_lock;
constinit base::Lazy<base::HashSet<uint64_t>> handovers;

uint64_t HandoverKey(uintptr_t object, uintptr_t variable) {
  return base::Mix(base::Mix(0, object), variable);
}

}  // namespace

void NoteClaimedAcquire(Thread& thread, const SyncObject& object, const engine::LockUse& use) {
  Claims& claims = *thread.claims;
  const uintptr_t variable = std::exchange(claims.last_atomic_read, 0);
  const bool read_in_wait = std::exchange(claims.prepared, 0) == use.address;
  if (thread.timeline.Knowledge().Real().Knows(object.clock.All())) return;
  claims.latest = use;
  claims.latest_atomic = read_in_wait || variable - use.address < kLargestLock ? variable : 0;
}

void NoteHandover(Thread& thread, uintptr_t variable) {
  const uint64_t key = HandoverKey(std::exchange(thread.claims->just_released, 0), variable);
  if (std::exchange(thread.claims->last_handover, key) == key) return;
  const std::lock_guard hold(handovers_lock);
  handovers->insert(key);
}

records::Relation ClassifyClaim(const Thread& thread) {
  const std::lock_guard hold(handovers_lock);
  return handovers->contains(
             HandoverKey(thread.claims->latest.address, thread.claims->latest_atomic))
             ? records::Relation::kAnnotationOnly
             : records::Relation::kAnnotationUnchecked;
}

}  // namespace racegate::runtime
