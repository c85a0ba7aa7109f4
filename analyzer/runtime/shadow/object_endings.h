// The end of sync objects. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_SHADOW_OBJECT_ENDINGS_H_
#define RACEGATE_ANALYZER_RUNTIME_SHADOW_OBJECT_ENDINGS_H_

#include <cstdint>

#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Ends the object, if there is one.
void EndObject(Thread& thread, const LockedObject& locked);

// The object stays, with its clock, but is another lock from now on.
void EndLockIdentity(Thread& thread, SyncObject& object);

// For the attachments of a locked line, and the bytes that a write from `site` covers.
void EndOverwrittenObjects(Thread& thread, engine::Site site, engine::Attachments& attachments,
                           uintptr_t line, uint64_t mask);
// Ends those that start in [begin, end). No line may be locked.
void EndObjects(Thread& thread, uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SHADOW_OBJECT_ENDINGS_H_
