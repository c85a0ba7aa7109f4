#include "analyzer/runtime/memory/heap.h"

#include <algorithm>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/base/debug.h"
#include "analyzer/engine/clocks/vector_clock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/memory/reuse.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/shadow/object_endings.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/frames.h"
#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

namespace {

using engine::Site;
using records::AccessKind;

// A larger block may be mostly untouched, and is not worth a mark on every page: see reuse.h.
constexpr uint64_t kLargestMarked = uint64_t{16} << 20;

// A program's claim is too small if, say, it deletes through a base that has no virtual destructor.
uint64_t ExtentOf(uintptr_t address, FreedSize size) {
  if (!size.is_claimed || !IsCheckable(address, 1)) return size.bytes;
  // Every allocator rounds up at least this far.
  return (std::max(size.bytes, RecordedSize(address)) + 7) / 8 * 8;
}

void CheckRelease(Thread& thread, Caller caller, uintptr_t begin, uint64_t size) {
  if (IsAnnounced({begin, size}, abi::Access::kWrite)) return;
  RACEGATE_COUNT("heap: a free is checked");
  const engine::Stamp stamp =
      StampFor(thread, SiteAt(*thread.os_thread, caller, AccessKind::kFree, 0));
  if (size <= kLargestMarked) {
    events::Accessed(thread, stamp, {begin, size});
  } else {
    events::AccessedWhereUsed(thread, stamp, begin, begin + size);
  }
  // A race's report names the block, and shows the footprints in it.
  events::CheckedBeforeFree(thread, begin, begin + size);
  if (size < engine::kPageBytes || MayBeHidden(stamp.site)) return;
  // The memory may never be used again, so its history shrinks to this one record.
  EndObjects(thread, begin, begin + size);
  events::Replaced(thread,
                   {stamp.epoch, engine::WithRetention(stamp.site, engine::Retention::kNone),
                    stamp.access_context},
                   begin, begin + size);
}

void EndContents(Thread& thread, uintptr_t begin, uintptr_t end, uint32_t mark = 0) {
  EndObjects(thread, begin, end);
  RemoveBlocks(begin, end, mark);
}

void ForgetAllButRecords(Thread& thread, uintptr_t begin, uintptr_t end) {
  EndContents(thread, begin, end);
  NoteReuse(thread, begin, end);
  ForgetDeclarations(begin, end);
}

}  // namespace

void Free(Caller caller, void* block, FreedSize size) {
  if (const Scope thread; thread) {
    const uintptr_t address = Untagged(Address(block));
    DropDeadFrames(*thread->os_thread);
    const bool as_write = TakeFreeingMark(*thread->os_thread, caller, Address(block));
    events::Freeing(*thread, address);
    NoteRelease(*thread, caller, address, ExtentOf(address, size), as_write);
  }
  const Muted muted;
  RACEGATE_REAL(free)(block);
}

bool TakeFreeingMark(const OsThread& os_thread, Caller caller, uintptr_t address) {
  if (os_thread.stack_context != nullptr &&
      std::exchange(os_thread.stack_context->freeing, 0) == address)
    return true;
  return CoverageOf(caller) == records::Coverage::kGccInstrumented && IsInstrumented(caller);
}

bool NoteAllocation(Thread& thread, Caller caller, uintptr_t address, uint64_t size,
                    uint64_t usable, Origin origin, bool may_decline) {
  may_decline &= address == Untagged(address);
  address = Untagged(address);
  if (usable == 0 || !IsCheckable(address, usable)) return true;
  const uintptr_t end = address + usable;
  const Site site = SiteAt(*thread.os_thread, caller, AccessKind::kAllocate, 0);
  const bool as_write =
      (origin == Origin::kMapping ? IsInstrumented(caller)
                                  : TakeFreeingMark(*thread.os_thread, caller, abi::kAllocating)) &&
      !IsIgnoring(thread, abi::Access::kWrite);
  if (as_write) {
    RACEGATE_COUNT("heap: an allocation that is a write");
    EndObjects(thread, address, end);
    events::Replaced(thread, StampFor(thread, site), address, end);
    RemoveBlocks(address, end);
    events::Reused(address, end);
    NoteFreshBytes(thread, site, address, end);
  } else {
    if (!SettleOrDecline(thread, address, usable, may_decline)) return false;
    ForgetBytes(thread, address, end);
  }
  AddBlock(address, size, site, origin, thread.IsInWindow());
  events::Allocated(thread, address, size);
  return true;
}

void NoteRelease(Thread& thread, Caller caller, uintptr_t address, uint64_t size, bool as_write) {
  if (size == 0 || !IsCheckable(address, size)) return;
  const uintptr_t end = address + size;
  // Once the bytes are reused, nothing that is pending on them could be checked.
  CheckPendingIn(thread, address, end);
  if (size > kLargestMarked) CheckEveryonesPending();
  if (as_write && !IsIgnoring(thread, abi::Access::kWrite)) {
    CheckRelease(thread, caller, address, size);
  } else if (size > kLargestMarked) {
    return ForgetBytes(thread, address, end);
  }
  // Another thread may allocate the bytes and hand them back before this epoch ends.
  ForgetAnnounced(thread, address, end);
  const bool unsettled =
      size <= kLargestMarked && !IsOnlyOsThread() && shadow.MayHaveRecords(address, end);
  EndContents(thread, address, end, unsettled ? UnsettledMark() : 0);
  ForgetDeclarations(address, end);
}

void NoteReuse(Thread& thread, uintptr_t begin, uintptr_t end) {
  events::Reused(begin, end);
  ForgetAnnounced(thread, begin, end);
}

void ForgetBytes(Thread& thread, uintptr_t begin, uintptr_t end) {
  if (!IsCheckable(begin, end - begin)) return;
  ForgetAllButRecords(thread, begin, end);
  shadow.Erase(begin, end);
}

// An access that raced with the last owner may still be pending in a third thread. Stopping the
// world for each new thread is too dear, so records that precede it, as after a join, just stay.
void TakeOverStack(Thread& thread, uintptr_t begin, uintptr_t end) {
  if (!IsCheckable(begin, end - begin)) return;
  const engine::VectorClock& known = thread.timeline.Knowledge().Real();
  bool all_precede = true;
  shadow.ForEachRecord(
      begin, end,
      [&](const engine::Stamp& stamp) { return all_precede && !known.Knows(stamp.epoch); },
      [&](const engine::Stamp&, uintptr_t, uintptr_t) { all_precede = false; });
  if (all_precede) return ForgetAllButRecords(thread, begin, end);
  CheckEveryonesPending();
  ForgetBytes(thread, begin, end);
}

void BlockAllocated(Caller caller, uintptr_t address, uint64_t size) {
  if (const Scope thread; thread) {
    // Its allocator may have used the bytes itself, or its pool's block may start here.
    CheckPending(*thread);
    NoteAllocation(*thread, caller, address, size, size, Origin::kHeap);
  }
}

void BlockFreed(Caller caller, uintptr_t address, bool as_write) {
  const Scope thread;
  if (!thread || !IsCheckable(address, 1)) return;
  NoteRelease(*thread, caller, address, RecordedSize(address), as_write);
}

void ForgetMemory(uintptr_t address, uint64_t size) {
  if (const Scope thread; thread) {
    CheckPending(*thread);
    ForgetBytes(*thread, Untagged(address), Untagged(address) + size);
  }
}

}  // namespace racegate::runtime
