#include "analyzer/runtime/sync_object.h"

#include <algorithm>
#include <atomic>

#include "analyzer/runtime/lock_order.h"
#include "analyzer/runtime/sync_lifetime.h"

namespace racegate::runtime {

constinit engine::PageTable shadow;

namespace {

void EndResident(Thread& thread, engine::Resident& resident) {
  if (resident.kind == kBlockKind) return base::Delete(static_cast<Block*>(&resident));
  auto& object = static_cast<SyncObject&>(resident);
  EndLockIdentity(thread, object);
  base::Delete(&object);
}

// An annotated object may be the very data that it guards, or a flag that is cleared to unlock it.
// So a write ends it only where it can be nothing but a constructor: the object is idle, and the
// writer has not just released it. Even then its clock stays, as it may be a signal.
void OverwriteAnnotated(Thread& thread, SyncObject& object) {
  const bool just_used = engine::SlotOf(object.holder) == engine::SlotOf(thread.timeline.Now()) &&
                         engine::TimeOf(object.holder) + 1 == engine::TimeOf(thread.timeline.Now());
  object.destroyed = false;
  if (object.holders == 0 && !just_used) EndLockIdentity(thread, object);
}

}  // namespace

engine::LockId SyncObject::NewLockId() {
  static constinit std::atomic<uint64_t> last{0};
  return engine::LockId{++last};
}

SyncObject& LockedObject::MakeIn(engine::Page& page, SyncRef ref) {
  SyncObject& object = *base::New<SyncObject>();
  object.offset = engine::OffsetOf(ref.address);
  object.kind = static_cast<uint8_t>(ref.space);
  object.watched = ref.space != Space::kModel;
  page.Attach(object);
  return object;
}

void LockedObject::End(Thread& thread) const {
  const uint32_t offset = engine::OffsetOf(ref_.address);
  page_.SweepResidents(offset, offset + 1, [&](engine::Resident& resident) {
    if (resident.kind != static_cast<uint8_t>(ref_.space)) return false;
    EndResident(thread, resident);
    return true;
  });
}

void EndLockIdentity(Thread& thread, SyncObject& object) {
  if (object.holders != 0) {
    std::erase_if(thread.held, [&](const HeldLock& held) { return held.use.id == object.id; });
    thread.LocksChanged();
  }
  if (object.in_lock_graph) EndLockInGraph(object.id);
  object.in_lock_graph = false;
  object.id = {};
  object.holders = 0;
}

void EndOverwrittenObjects(Thread& thread, engine::Site site, engine::Page& page,
                           uintptr_t page_address, uint32_t begin, uint32_t end) {
  page.SweepResidents(begin, end, [&](engine::Resident& resident) {
    if (!resident.watched) return false;
    auto& object = static_cast<SyncObject&>(resident);
    if (object.holders > 0) NoteWriteToHeldLock(thread, object, page_address + object.offset, site);
    if (resident.kind == static_cast<uint8_t>(Space::kAnnotation)) {
      OverwriteAnnotated(thread, object);
      return false;
    }
    EndResident(thread, resident);
    return true;
  });
}

void EndResidents(Thread& thread, engine::Page& page, uint32_t begin, uint32_t end) {
  std::ranges::fill(page.Tags(begin, end), 0);
  page.SweepResidents(begin, end, [&](engine::Resident& resident) {
    EndResident(thread, resident);
    return true;
  });
}

}  // namespace racegate::runtime
