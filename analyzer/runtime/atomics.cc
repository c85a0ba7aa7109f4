#include "analyzer/runtime/atomics.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "analyzer/engine/prefetch.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/claims.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/window_check.h"
#include "analyzer/runtime/windows.h"

namespace racegate::runtime {

namespace {

using abi::AtomicOp;
using abi::Order;
using engine::Page;

bool Acquires(Order order) { return order != Order::kRelaxed && order != Order::kRelease; }
bool Releases(Order order) { return order >= Order::kRelease; }

bool Publishes(const Thread& thread, AtomicOp op, Order order) {
  return op != AtomicOp::kLoad && (Releases(order) || thread.timeline.HasReleaseFence());
}

bool MayHaveObject(uintptr_t address) {
  const Page* page = shadow.Find(address);
  return page != nullptr &&
         (page->WatchedLines() >> engine::OffsetOf(address) / engine::kLineBytes & 1) != 0;
}

engine::Channel ChannelOf(const SyncObject& object) {
  return object.extras != nullptr ? object.extras->channel : engine::Channel{};
}

// A wide load reads what narrower stores released, as libstdc++'s does of a shared_ptr's two
// counts.
template <typename Visitor>
void ForEachVariable(const Page& page, uintptr_t address, uint32_t size, const Visitor& visit) {
  if (page.residents == nullptr) return;
  const uint32_t offset = engine::OffsetOf(address);
  for (engine::Resident* resident = page.residents[offset / engine::kLineBytes];
       resident != nullptr; resident = resident->next) {
    if (resident->kind == static_cast<uint8_t>(Space::kAtomic) &&
        resident->offset - offset < size) {
      visit(static_cast<SyncObject&>(*resident));
    }
  }
}

// An acquire that teaches the thread nothing need not interrupt what is pending.
bool WouldLearn(const Thread& thread, const Page& page, uintptr_t address, uint32_t size) {
  bool learns = false;
  ForEachVariable(page, address, size, [&](const SyncObject& object) {
    learns |= !thread.timeline.Knowledge().Knows(object.clock) ||
              (IsInWindow(thread) && ChannelOf(object) != engine::Channel{});
  });
  return learns;
}

// Replaces one thread's atomic accesses, up to a write, and judges nothing.
struct Redating {
  static constexpr bool kMayUseCells = true;
  bool Precedes(const engine::Stamp& earlier) const {
    return engine::SlotOf(earlier.epoch) == engine::SlotOf(write) && earlier.epoch <= write;
  }
  static bool Represents(const engine::Stamp&, const engine::Stamp&) { return false; }
  static void Race(const engine::Stamp&, const engine::Stamp&, uintptr_t, uint64_t) {}
  static void Overwritten(engine::Site, Page&, uintptr_t, uint32_t, uint32_t) {}

  engine::Epoch write;
};

// A relaxed write after a release fence counts as part of what the fence publishes once another
// thread has read it: that is how a reference count is dropped before another thread frees it.
void ObserveFencedWrite(const Thread& thread, Page& page, uintptr_t page_address,
                        SyncObject& object) {
  FencedWrite& write = object.extras->fenced_write;
  if (write.size == 0 || engine::SlotOf(write.stamp.epoch) == engine::SlotOf(thread.Id())) return;
  Redating judge{write.stamp.epoch};
  const uint32_t end = std::min(object.offset + std::exchange(write.size, 0), engine::kPageBytes);
  engine::PageCheck(page, page_address, {write.fence, write.stamp.site, write.stamp.situation},
                    judge, engine::History::kDrop)
      .CheckShape(engine::Shape::Run(object.offset, end));
}

void Load(Thread& thread, Page& page, uintptr_t address, uint32_t size, bool acquire,
          bool has_result) {
  ForEachVariable(page, address, size, [&](SyncObject& object) {
    if (object.extras != nullptr)
      ObserveFencedWrite(thread, page, address - engine::OffsetOf(address), object);
    if (!has_result) return thread.timeline.AtomicLoadWithoutResult(object.clock);
    thread.timeline.AtomicLoad(object.clock, acquire);
    if (IsInWindow(thread)) AcquireInWindow(thread, ChannelOf(object), !acquire);
  });
}

void Write(Thread& thread, SyncObject& object, AtomicOp op, Order order) {
  const bool continues_sequence = op == AtomicOp::kUpdate;
  if (IsInWindow(thread) && Publishes(thread, op, order)) {
    WriteAtomicInWindow(thread, object.GetExtras().channel, Releases(order), continues_sequence);
  } else if (!continues_sequence && object.extras != nullptr) {
    object.extras->channel = {};
  }
  thread.timeline.AtomicWrite(object.clock, Releases(order), continues_sequence);
}

}  // namespace

void BeginAtomic(Caller caller, uintptr_t address, uint32_t size, AtomicOp op, Order order) {
  address = Untagged(address);
  if (!IsCheckable(address, size) || size == 0 || !Enter()) return;
  engine::PrefetchResident(shadow, address);
  __builtin_prefetch(std::bit_cast<const void*>(address));
  this_carrier.in_atomic = true;
  Thread& thread = *this_carrier.thread;
  thread.atomic = {caller, address, size, nullptr};
  if (thread.ignoring_sync != 0) return;
  if (op != AtomicOp::kLoad && thread.claims.just_released != 0) [[unlikely]]
    NoteHandover(thread, address);
  if (Publishes(thread, op, order)) {
    Flush(thread);
  } else if (order == Order::kRelaxed && !MayHaveObject(address)) {
    return;
  }
  Page& page = shadow.Lock(address);
  if (thread.has_pending && Acquires(order) && WouldLearn(thread, page, address, size)) {
    page.lock.unlock();
    Flush(thread);
    page.lock.lock();
  }
  thread.atomic.locked_page = &page;
  if (Publishes(thread, op, order) &&
      LockedObject::FindIn(page, {Space::kAtomic, address}) == nullptr) {
    // A relaxed load that sees the new value must also see that the line has an object.
    LockedObject::MakeIn(page, {Space::kAtomic, address});
    std::atomic_thread_fence(std::memory_order_release);
  }
}

void EndAtomic(AtomicOp op, Order order, bool has_result) {
  if (!std::exchange(this_carrier.in_atomic, false)) return;
  Thread& thread = *this_carrier.thread;
  auto [caller, address, size, page] = thread.atomic;
  const SyncRef ref{Space::kAtomic, address};
  const bool writes = op != AtomicOp::kLoad;
  if (op != AtomicOp::kStore) thread.claims.last_atomic_read = address;
  // The first release may have come while the instruction ran, and a later fence needs it.
  if (page == nullptr) std::atomic_thread_fence(std::memory_order_acquire);
  if (page == nullptr && op != AtomicOp::kStore && thread.ignoring_sync == 0 &&
      MayHaveObject(address)) {
    page = &shadow.Lock(address);
  }
  engine::Site site{};
  if (!IsIgnoring(thread, writes ? abi::Access::kWrite : abi::Access::kRead)) {
    site = SiteAt(*thread.carrier, caller,
                  writes ? records::AccessKind::kAtomicWrite : records::AccessKind::kAtomicRead,
                  size <= abi::kMaxProbeSize ? size : 0);
  }
  if (page != nullptr) {
    ++thread.totals.syncs;
    if (op != AtomicOp::kStore) Load(thread, *page, address, size, Acquires(order), has_result);
    SyncObject* object = writes ? LockedObject::FindIn(*page, ref) : nullptr;
    if (Publishes(thread, op, order) && site != engine::Site{}) {
      const engine::Stamp stamp = StampFor(thread, std::exchange(site, {}));
      CheckUnderLock(thread, *page, stamp, address, size);
      if (object != nullptr && !Releases(order)) {
        object->GetExtras().fenced_write = {stamp, thread.timeline.FenceEpoch(), size};
      } else if (object != nullptr && object->extras != nullptr) {
        object->extras->fenced_write.size = 0;
      }
    }
    if (object != nullptr && writes) Write(thread, *object, op, order);
    page->lock.unlock();
  }
  if (site != engine::Site{}) {
    AddPending(thread, site, {address, size});
  } else if (!thread.hits.empty()) {
    Flush(thread);
  }
  Leave();
}

void AbandonAtomic() {
  if (!std::exchange(this_carrier.in_atomic, false)) return;
  if (Page* page = this_carrier.thread->atomic.locked_page) page->lock.unlock();
  Leave();
}

void Fence(Order order) {
  const Scope thread;
  if (!thread || thread->ignoring_sync != 0 || order == Order::kRelaxed) return;
  Flush(*thread);
  ++thread->totals.syncs;
  if (IsInWindow(*thread)) FenceInWindow(*thread, Acquires(order), Releases(order));
  thread->timeline.Fence(Acquires(order), Releases(order));
}

void StoreFence() {
  const Scope thread;
  if (!thread || thread->ignoring_sync != 0) return;
  Flush(*thread);
  ++thread->totals.syncs;
  if (IsInWindow(*thread)) FenceInWindow(*thread, /*acquire=*/false, /*release=*/true);
  thread->timeline.StoreFence();
}

}  // namespace racegate::runtime
