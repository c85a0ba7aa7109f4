#include "analyzer/runtime/shadow/sync_object.h"

#include <atomic>

#include "analyzer/base/allocator.h"

namespace racegate::runtime {

engine::LockId SyncObject::NewLockId() {
  static constinit std::atomic<uint64_t> last{0};
  return engine::LockId{++last};
}

SyncObject& LockedObject::MakeIn(const engine::LockedLine& line, SyncRef ref) {
  SyncObject& object = *base::New<SyncObject>();
  object.offset = ref.address % engine::kLineBytes;
  object.kind = static_cast<uint8_t>(ref.space);
  line.MakeAttachments().Add(object);
  return object;
}

}  // namespace racegate::runtime
