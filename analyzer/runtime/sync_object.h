// What lives at an address besides its history: sync objects and heap blocks. Each is a resident of
// its shadow page, whose lock guards it. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_OBJECT_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_OBJECT_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/barrier.h"
#include "analyzer/engine/clock.h"
#include "analyzer/engine/launch_tree.h"
#include "analyzer/engine/lock_graph.h"
#include "analyzer/engine/page_table.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

extern constinit engine::PageTable shadow;

// A resident's kind is this, or the Space of a SyncObject.
inline constexpr uint8_t kBlockKind = 0xff;

struct Block : engine::Resident {
  uint32_t worker_tree;  // The serial of a launch tree in which it is known to be a worker's.
  uint64_t size;
  engine::Site allocation;
  bool is_mapping;
  bool made_in_window;
};

// An atomic's latest write, if it was relaxed, followed a release fence and has not been read.
struct FencedWrite {
  engine::Stamp stamp;
  engine::Epoch fence;
  uint32_t size;  // 0 if there is none.
};

// Aligned, so that it is two cache lines and never three.
struct alignas(64) SyncObject : engine::Resident {
  // What most objects never need.
  struct Extras {
    engine::Clock shared_releases;
    engine::VectorClock fork_join;
    base::Owned<engine::Barrier> barrier;
    engine::Channel channel{};
    FencedWrite fenced_write{};
  };

  Extras& GetExtras() {
    if (extras == nullptr) extras = base::MakeOwned<Extras>();
    return *extras;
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
  engine::LockId id{};
  engine::Clock clock;
  engine::Epoch holder{};  // The latest, or whoever destroyed it, at that time.
  engine::Epoch first_taken{};
  uint32_t holder_stack = 0;
  uint32_t holders = 0;
  TextId name{};
  base::Owned<Extras> extras;
};

// Holds the lock of an object's page.
class LockedObject {
 public:
  explicit LockedObject(SyncRef ref)
      : ref_(ref), page_(shadow.Lock(ref.address % engine::kAddressLimit)) {}
  ~LockedObject() { page_.lock.unlock(); }
  LockedObject(const LockedObject&) = delete;
  LockedObject& operator=(const LockedObject&) = delete;

  engine::Page& GetPage() const { return page_; }
  SyncObject* Find() const { return FindIn(page_, ref_); }
  SyncObject& Get() const {
    SyncObject* object = Find();
    return object != nullptr ? *object : MakeIn(page_, ref_);
  }
  // Ends the object, if there is one.
  void End(Thread& thread) const;

  static SyncObject* FindIn(const engine::Page& page, SyncRef ref) {
    return static_cast<SyncObject*>(
        page.Find(engine::OffsetOf(ref.address), static_cast<uint8_t>(ref.space)));
  }
  static SyncObject& MakeIn(engine::Page& page, SyncRef ref);

 private:
  SyncRef ref_;
  engine::Page& page_;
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

// The object stays, with its clock, but is another lock from now on.
void EndLockIdentity(Thread& thread, SyncObject& object);

// Both take a locked page, and offsets in it.
void EndOverwrittenObjects(Thread& thread, engine::Site site, engine::Page& page,
                           uintptr_t page_address, uint32_t begin, uint32_t end);
void EndResidents(Thread& thread, engine::Page& page, uint32_t begin, uint32_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_OBJECT_H_
