#include "analyzer/runtime/sync/atomics.h"

#include <atomic>
#include <bit>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/base/debug.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/fenced_writes.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/asymmetric_fences.h"
#include "analyzer/runtime/sync/atomic_observers.h"
#include "analyzer/runtime/sync/claims.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Between BeginAtomic and EndAtomic.
struct AtomicInFlight : AtomicOperation {
  engine::LockedLine locked;  // Its line is null if nothing is locked.
};

namespace {

using abi::Acquires;
using abi::AtomicOp;
using abi::Order;
using engine::LoadKind;
using engine::LockedLine;

bool Releases(AtomicOp op, Order order) {
  return op != AtomicOp::kLoad && order >= Order::kRelease;
}

bool IsFencedWrite(const Thread& thread, AtomicOp op, Order order) {
  return op != AtomicOp::kLoad && !Releases(op, order) && thread.timeline.HasReleaseFence();
}

// Whether the variable needs an object, to hold what the operation publishes.
bool PublishesInObject(const Thread& thread, AtomicOp op, Order order) {
  return Releases(op, order) || (IsFencedWrite(thread, op, order) && thread.IsInWindow() &&
                                 thread.window->release_fence != engine::Epoch{});
}

// A wide load reads what narrower stores released, as libstdc++'s does of a shared_ptr's two
// counts.
template <typename Visitor>
void ForEachVariable(const engine::Attachments& attachments, uint64_t mask, const Visitor& visit) {
  attachments.ForEach([&](const engine::Attachment& attachment) {
    if (attachment.kind == static_cast<uint8_t>(Space::kAtomic) &&
        (mask >> attachment.offset & 1) != 0) {
      visit(static_cast<const SyncObject&>(attachment));
    }
  });
}

bool WouldLearn(const Thread& thread, const LockedLine& line, uint64_t mask) {
  const engine::Attachments* attachments = line.FindAttachments();
  if (attachments == nullptr) return false;
  bool learns = engine::FencedWritesAreNews(*attachments, thread.timeline, mask);
  ForEachVariable(*attachments, mask, [&](const SyncObject& object) {
    learns |= !thread.timeline.Knowledge().Knows(object.clock) ||
              (thread.IsInWindow() && object.GetChannel() != engine::Channel{});
  });
  return learns;
}

// What is pending must be checked before an acquire, unless that teaches the thread nothing. It is
// worth finding out in a long epoch, whose streams should not be cut at every turn of a loop.
// Returns whether it has left the variable's line locked, in `line`.
bool PrepareAcquire(Thread& thread, uintptr_t address, uint32_t size, LockedLine& line) {
  const StackContext* stack_context = FindStackContext(*thread.os_thread);
  if (stack_context == nullptr ||
      (stack_context->streams.Empty() && stack_context->logs.Empty() && !stack_context->HasQueue()))
    return false;
  if (IsInLongEpoch(*stack_context)) {
    line = shadow.LockLine(address);
    if (!WouldLearn(thread, line, engine::LineMask(address, address + size))) return true;
    std::exchange(line, {}).Unlock();
  }
  CheckPending(thread);
  return false;
}

void Load(Thread& thread, const LockedLine& line, uint64_t mask, LoadKind kind) {
  const engine::Attachments* attachments = line.FindAttachments();
  if (attachments == nullptr) return;
  engine::ReadFencedWrites(line, thread.timeline, mask, kind);
  ForEachVariable(*attachments, mask, [&](const SyncObject& object) {
    thread.timeline.AtomicLoad(object.clock, kind);
    events::AtomicRead(thread, object, kind);
  });
}

void Write(Thread& thread, const LockedLine& line, uintptr_t address, uint64_t mask, AtomicOp op,
           Order order) {
  const bool continues_sequence = op == AtomicOp::kUpdate;
  if (engine::Attachments* attachments = line.FindAttachments();
      attachments != nullptr && !continues_sequence) {
    engine::EndFencedWrites(*attachments, mask);
  }
  if (IsFencedWrite(thread, op, order)) engine::AddFencedWrite(line, thread.timeline, mask);
  SyncObject* object = LockedObject::FindIn(line, {Space::kAtomic, address});
  if (object == nullptr) return;
  events::AtomicWritten(
      thread, *object,
      {address, Releases(op, order), continues_sequence, PublishesInObject(thread, op, order)});
  thread.timeline.AtomicWrite(object->clock, Releases(op, order), continues_sequence);
}

records::Operation OperationOf(AtomicOp op) {
  if (op == AtomicOp::kUpdate) return records::Operation::kAtomicUpdate;
  return op == AtomicOp::kLoad ? records::Operation::kAtomicLoad : records::Operation::kAtomicStore;
}

// Locks the variable's line, if the operation may move a clock.
__attribute__((always_inline)) inline void PrepareVariable(Thread& thread, uintptr_t address,
                                                           uint32_t size, AtomicOp op,
                                                           Order order) {
  if (op != AtomicOp::kLoad && thread.claims->just_released != 0) [[unlikely]]
    NoteHandover(thread, address);
  if (order == Order::kRelaxed && !thread.timeline.HasReleaseFence() &&
      !shadow.HasAttachments(address)) {
    return;
  }
  shadow.PrefetchAttached(address);
  if (Releases(op, order)) Flush(thread);
  LockedLine& line = thread.atomic->locked;
  if (!Acquires(order) || !PrepareAcquire(thread, address, size, line))
    line = shadow.LockLine(address);
  line.line->PrefetchOverflow();
  const SyncRef ref{Space::kAtomic, address};
  if (PublishesInObject(thread, op, order)) {
    if (LockedObject::FindIn(line, ref) == nullptr) LockedObject::MakeIn(line, ref);
  } else if (IsFencedWrite(thread, op, order) && line.FindAttachments() == nullptr) {
    engine::AddFencedWrite(line, thread.timeline, /*mask=*/0);
  }
  // A relaxed load that sees the new value must also see that the line has an attachment.
  std::atomic_thread_fence(std::memory_order_release);
}

__attribute__((always_inline)) inline void LeaveAtomic(uintptr_t address, AtomicOp op,
                                                       LoadKind kind) {
  Leave();
  ForEachAtomicObserver([&](const AtomicObserver& observer) {
    if (op != AtomicOp::kStore) observer.after_read(address, kind);
  });
}

}  // namespace

bool BeginAtomic(Caller caller, uintptr_t address, uint32_t size, AtomicOp op, Order order,
                 AtomicModel model) {
  address = Untagged(address);
  if (!IsCheckable(address, size) || size == 0) return false;
  events::AboutTo({OperationOf(op), caller, address});
  ForEachAtomicObserver([&](const AtomicObserver& observer) {
    if (op != AtomicOp::kLoad) observer.before_write(address, Releases(op, order));
  });
  if (!Enter()) return false;
  __builtin_prefetch(std::bit_cast<const void*>(address));
  this_os_thread.in_atomic = true;
  Thread& thread = *this_os_thread.thread;
  AtomicInFlight& atomic = *thread.atomic = {{caller, address, size, model}, {}};
  events::AtomicBeginning(thread, atomic, op, order);
  // An older store may teach the thread what the newest would not.
  if (atomic.stale != nullptr) [[unlikely]]
    CheckPending(thread);
  if (thread.ignoring_sync != 0) return atomic.must_fail;
  events::AtomicBegun(thread, caller, address, op != AtomicOp::kLoad,
                      op != AtomicOp::kLoad ? Releases(op, order) : Acquires(order));
  PrepareVariable(thread, address, size, op, order);
  return atomic.must_fail;
}

void EndAtomic(AtomicOp op, Order order, bool has_result) {
  if (!std::exchange(this_os_thread.in_atomic, false)) return;
  Thread& thread = *this_os_thread.thread;
  AtomicInFlight& atomic = *thread.atomic;
  events::AtomicEnding(thread, atomic, op, order);
  const Caller caller = atomic.caller;
  const uintptr_t address = atomic.address;
  const uint32_t size = atomic.size;
  LockedLine line = atomic.locked;
  const LoadKind kind = Acquires(order) ? LoadKind::kAcquire : LoadKind::kRelaxed;
  if (atomic.stale != nullptr) [[unlikely]]
    thread.timeline.AtomicLoad(*atomic.stale, kind);
  const bool writes = op != AtomicOp::kLoad;
  if (op != AtomicOp::kStore) thread.claims->last_atomic_read = address;
  if (line.line == nullptr && op != AtomicOp::kStore && thread.ignoring_sync == 0) {
    // The first release may have come while the instruction ran, and a later fence needs it.
    std::atomic_thread_fence(std::memory_order_acquire);
    if (shadow.HasAttachments(address)) line = shadow.LockLine(address);
  }
  const Source source{caller,
                      writes ? records::AccessKind::kAtomicWrite : records::AccessKind::kAtomicRead,
                      size <= abi::kMaxProbeSize ? size : 0};
  const bool checked = !IsIgnoring(thread, writes ? abi::Access::kWrite : abi::Access::kRead);
  if (line.line == nullptr) {
    RACEGATE_COUNT("atomic: with no lock");
    if (checked) GatherRun(thread, source, address, size);
    return LeaveAtomic(address, op, kind);
  }
  RACEGATE_COUNT("atomic: under its line's lock");
  ++thread.totals.syncs;
  const uint64_t mask = engine::LineMask(address, address + size);
  if (op != AtomicOp::kStore && atomic.stale == nullptr)
    Load(thread, line, mask, has_result ? kind : LoadKind::kWithoutResult);
  const engine::Site site =
      checked ? SiteAt(*thread.os_thread, caller, source.kind, source.size) : engine::Site{};
  if (checked) CheckUnderLock(thread, line, site, mask);
  const engine::Epoch epoch = thread.timeline.Now();
  if (atomic.is_overtaken) [[unlikely]] {
    if (Releases(op, order)) thread.timeline.Tick();
  } else if (writes) {
    Write(thread, line, address, mask, op, order);
  }
  line.Unlock();
  // A variable that libatomic guards may go on into further lines.
  if (const uintptr_t next = line.address + engine::kLineBytes; checked && address + size > next)
      [[unlikely]] {
    events::Accessed(thread, {epoch, site, AccessContextOf(thread)}, {next, address + size - next});
  }
  events::Checked(thread);
  LeaveAtomic(address, op, kind);
}

void AbandonAtomic() {
  if (!std::exchange(this_os_thread.in_atomic, false)) return;
  if (const LockedLine& line = this_os_thread.thread->atomic->locked; line.line != nullptr)
    line.Unlock();
  Leave();
}

void Fence(Order order, Caller caller) {
  if (order == Order::kRelaxed) return LightFence();
  if (order == Order::kSeqCst) events::AboutTo({records::Operation::kFence, caller});
  const Scope thread;
  if (!thread) return;
  if (thread->ignoring_sync != 0) return events::SynchronizedUnseen();
  Flush(*thread);
  ++thread->totals.syncs;
  const bool releases = order >= Order::kRelease;
  events::Fenced(*thread, Acquires(order), releases);
  thread->timeline.Fence(Acquires(order), releases);
  if (order == Order::kSeqCst) events::FencedInTotalOrder(*thread);
}

void StoreFence() {
  const Scope thread;
  if (!thread || thread->ignoring_sync != 0) return;
  Flush(*thread);
  ++thread->totals.syncs;
  events::Fenced(*thread, /*acquire=*/false, /*release=*/true);
  thread->timeline.StoreFence();
}

engine::Clock ReleasedThrough(const LockedLine& line, uint64_t mask) {
  engine::Clock released;
  const engine::Attachments* attachments = line.FindAttachments();
  if (attachments == nullptr) return released;
  engine::JoinFencedWrites(*attachments, mask, released);
  ForEachVariable(*attachments, mask,
                  [&](const SyncObject& object) { released.Join(object.clock); });
  return released;
}

}  // namespace racegate::runtime
