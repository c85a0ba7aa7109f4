// What a thread finds while lines of the shadow are locked, and reports afterwards. For use inside
// a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_SHADOW_FINDINGS_H_
#define RACEGATE_ANALYZER_RUNTIME_SHADOW_FINDINGS_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Racing bytes of one pair of stamps.
struct Hit {
  engine::Stamp earlier;
  engine::Stamp later;
  records::Relation relation;
  engine::ByteSet bytes;
  // Whether other statements may have made the same access unrecorded. See retention.h.
  bool earlier_stands_in = false;
  bool later_stands_in = false;
};

// A lock that ended while it was held.
struct EndedLock {
  enum class By : uint8_t { kDestroy, kFree, kInitialize, kWrite };

  By by;
  engine::LockUse lock;
  uint32_t stack;
  engine::Epoch holder;
  uint32_t holder_stack;
};

struct Findings {
  base::HashMap<uint64_t, Hit> hits;
  base::Vector<EndedLock> ended_locks;
};

void AddHit(Thread& thread, engine::Stamp earlier, engine::Stamp later, records::Relation relation,
            uintptr_t begin, uint64_t size);

// Returns whether the object is a lock that someone has yet to release.
bool NoteIfHeld(Thread& thread, const SyncObject& object, SyncRef ref, EndedLock::By by,
                uint32_t stack);

// A write or a free at `site` covers the first byte of a held object, whose line is locked.
void NoteWriteToHeldLock(Thread& thread, const SyncObject& object, uintptr_t address,
                         engine::Site site);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SHADOW_FINDINGS_H_
