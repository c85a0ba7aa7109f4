// The state of a lock, an atomic variable or another sync object. Each is attached to its line of
// the shadow, whose lock guards it. So it ends when its bytes are freed or overwritten, and two
// objects contend only if they share a cache line in the program too. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_SHADOW_SYNC_OBJECT_H_
#define RACEGATE_ANALYZER_RUNTIME_SHADOW_SYNC_OBJECT_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/barrier.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/shadow/shadow.h"

namespace racegate::runtime {

// Its kind is its Space. Aligned, so that it is two cache lines and never three.
struct alignas(64) SyncObject : engine::Attachment {
  // What most objects never need.
  struct Extras {
    engine::Clock shared_releases;
    engine::VectorClock fork_join;
    base::Owned<engine::Barrier> barrier;
    engine::Channel channel{};
  };

  Extras& GetExtras() {
    if (extras == nullptr) extras = base::MakeOwned<Extras>();
    return *extras;
  }

  engine::Channel GetChannel() const {
    return extras != nullptr ? extras->channel : engine::Channel{};
  }

  engine::LockId Id() {
    if (id == engine::LockId{}) [[unlikely]]
      id = NewLockId();
    return id;
  }
  static engine::LockId NewLockId();

  Role role = Role::kUnknown;
  bool is_signal : 1 = false;  // Of unknown role, and used as no lock is.
  bool ever_released : 1 = false;
  bool held_shared : 1 = false;
  bool destroyed : 1 = false;
  bool in_lock_graph : 1 = false;
  bool abandoned : 1 = false;  // Held at the end of its holder, or at a fork.
  bool is_static : 1 = false;
  bool made_by_first_taker : 1 = false;  // With nothing released in between.
  engine::LockId id{};
  engine::Clock clock;
  engine::Epoch holder{};  // The latest, or whoever destroyed it, at that time.
  engine::Epoch first_taken{};
  uint32_t holder_stack = 0;
  uint32_t holders = 0;
  TextId name{};
  TextId numbered_name{};
  uint32_t number = 0;  // NumberLock's, for `numbered_name`. 0 until it is first taken.
  base::Owned<Extras> extras;
};
static_assert(sizeof(SyncObject) == 128);

// Holds the lock of an object's line.
class LockedObject {
 public:
  explicit LockedObject(SyncRef ref)
      : ref_(ref), line_(shadow.LockLine(ref.address % engine::kAddressLimit)) {}
  ~LockedObject() { line_.Unlock(); }
  LockedObject(const LockedObject&) = delete;
  LockedObject& operator=(const LockedObject&) = delete;

  SyncRef Ref() const { return ref_; }
  const engine::LockedLine& GetLine() const { return line_; }
  // The object's first byte, in its line.
  uint64_t Mask() const { return uint64_t{1} << ref_.address % engine::kLineBytes; }

  SyncObject* Find() const { return FindIn(line_, ref_); }
  SyncObject& Get() const {
    SyncObject* object = Find();
    return object != nullptr ? *object : MakeIn(line_, ref_);
  }

  static SyncObject* FindIn(const engine::LockedLine& line, SyncRef ref) {
    const engine::Attachments* attachments = line.FindAttachments();
    if (attachments == nullptr) return nullptr;
    return static_cast<SyncObject*>(
        attachments->Find(ref.address % engine::kLineBytes, static_cast<uint8_t>(ref.space)));
  }
  static SyncObject& MakeIn(const engine::LockedLine& line, SyncRef ref);

 private:
  SyncRef ref_;
  engine::LockedLine line_;
};

// Its id is the object's, if that has ever been locked.
inline engine::LockUse UseOf(const SyncObject& object, SyncRef ref, uint32_t stack,
                             Mode mode = Mode::kExclusive) {
  return {.id = object.id,
          .shared = mode == Mode::kShared,
          .presumed = false,
          .annotated = ref.space == Space::kAnnotation,
          .stack = stack,
          .name = static_cast<uint32_t>(object.name),
          .address = ref.address};
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SHADOW_SYNC_OBJECT_H_
