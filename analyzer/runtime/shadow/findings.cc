
#include "analyzer/runtime/shadow/findings.h"

#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

void AddHit(Thread& thread, engine::Stamp earlier, engine::Stamp later, records::Relation relation,
            uintptr_t begin, uint64_t size) {
  const bool earlier_stands_in = engine::MayStandForOthers(earlier.site);
  const bool later_stands_in = engine::MayStandForOthers(later.site);
  auto key = static_cast<uint64_t>(relation);
  for (engine::Stamp* stamp : {&earlier, &later}) {
    stamp->site = engine::WithRetention(stamp->site, {});
    key = base::Mix(base::Mix(key * base::kHashMultiplier, static_cast<uint64_t>(stamp->epoch)),
                    static_cast<uint64_t>(stamp->site) << 32 | stamp->access_context);
  }
  Hit& hit = thread.findings->hits.try_emplace(key, earlier, later, relation).first->second;
  hit.bytes.Add(begin, size);
  hit.earlier_stands_in |= earlier_stands_in;
  hit.later_stands_in |= later_stands_in;
  thread.has_pending = thread.has_findings = true;
}

bool NoteIfHeld(Thread& thread, const SyncObject& object, SyncRef ref, EndedLock::By by,
                uint32_t stack) {
  const bool is_lock = ref.space == Space::kLibrary ||
                       (ref.space == Space::kAnnotation && object.role == Role::kMutex);
  if (!is_lock || object.holders == 0 || object.abandoned) return false;
  thread.findings->ended_locks.push_back(
      {by, UseOf(object, ref, 0), stack, object.holder, object.holder_stack});
  thread.has_pending = thread.has_findings = true;
  return true;
}

void NoteWriteToHeldLock(Thread& thread, const SyncObject& object, uintptr_t address,
                         engine::Site site) {
  const SyncRef ref{static_cast<Space>(object.kind), address};
  const Place place = DescribeSite(site);
  if (place.kind == records::AccessKind::kFree) {
    NoteIfHeld(thread, object, ref, EndedLock::By::kFree, place.stack);
  } else if (ref.space == Space::kLibrary) {  // An annotated lock may be the data that it guards.
    NoteIfHeld(thread, object, ref, EndedLock::By::kWrite, place.stack);
  }
}

}  // namespace racegate::runtime
