
#include "analyzer/runtime/shadow/object_endings.h"

#include "analyzer/base/allocator.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/shadow/fenced_writes.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/shadow/shadow.h"

namespace racegate::runtime {

namespace {

// Calls ends(object) for each object that starts in the mask, and ends those for which it is true.
template <typename Ends>
void EndObjectsIf(Thread& thread, engine::Attachments& attachments, uint64_t mask,
                  const Ends& ends) {
  bool has_fenced_writes = false;
  attachments.RemoveIf([&](engine::Attachment& attachment) {
    has_fenced_writes |= attachment.kind == engine::kFencedWritesKind;
    if (attachment.kind == engine::kFencedWritesKind || (mask >> attachment.offset & 1) == 0)
      return false;
    auto& object = static_cast<SyncObject&>(attachment);
    if (!ends(object)) return false;
    EndLockIdentity(thread, object);
    base::Delete(&object);
    return true;
  });
  if (has_fenced_writes) engine::EndFencedWrites(attachments, mask);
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

void EndObject(Thread& thread, const LockedObject& locked) {
  engine::Attachments* attachments = locked.GetLine().FindAttachments();
  if (attachments == nullptr) return;
  EndObjectsIf(thread, *attachments, locked.Mask(), [&](const SyncObject& object) {
    return object.kind == static_cast<uint8_t>(locked.Ref().space);
  });
}

void EndLockIdentity(Thread& thread, SyncObject& object) {
  if (object.holders != 0) {
    std::erase_if(thread.held, [&](const HeldLock& held) { return held.use.id == object.id; });
    thread.LocksChanged();
  }
  if (object.in_lock_graph) events::LockEnded(object.id);
  object.in_lock_graph = false;
  object.id = {};
  object.holders = 0;
}

void EndOverwrittenObjects(Thread& thread, engine::Site site, engine::Attachments& attachments,
                           uintptr_t line, uint64_t mask) {
  EndObjectsIf(thread, attachments, mask, [&](SyncObject& object) {
    const auto space = static_cast<Space>(object.kind);
    if (space == Space::kModel) return false;
    if (object.holders > 0) NoteWriteToHeldLock(thread, object, line + object.offset, site);
    if (space == Space::kAnnotation) OverwriteAnnotated(thread, object);
    return space != Space::kAnnotation;
  });
}

void EndObjects(Thread& thread, uintptr_t begin, uintptr_t end) {
  shadow.ForEachAttachedLine(begin, end, [&](const engine::LockedLine& line, uint64_t mask) {
    EndObjectsIf(thread, line.MakeAttachments(), mask, [](const SyncObject&) { return true; });
  });
}

}  // namespace racegate::runtime
