#include "analyzer/runtime/heap.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdlib>

#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/real.h"
#include "analyzer/runtime/reservations.h"
#include "analyzer/runtime/reuse.h"
#include "analyzer/runtime/window_check.h"
#include "analyzer/runtime/windows.h"
#include "analyzer/runtime/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::Page;
using engine::Shape;
using engine::Site;
using records::AccessKind;

// Up to this size, allocating and freeing write to every page. A larger block may be mostly
// untouched, so they visit only the pages in use, once every thread's pending accesses are there.
constexpr uint64_t kLargestDense = uint64_t{16} << 20;

constinit std::atomic<uint64_t> largest_block{0};

void AttachBlock(const Thread& thread, Page& page, uintptr_t address, uint64_t size,
                 Site allocation, Origin origin) {
  if (size <= kLargestTagged && address % engine::kTagBytes == 0 && origin == Origin::kHeap &&
      !IsInWindow(thread)) {
    return page.SetTag(engine::OffsetOf(address),
                       std::bit_cast<uint64_t>(BlockTag{allocation, static_cast<uint32_t>(size)}));
  }
  Block& block = *base::New<Block>();
  block.offset = engine::OffsetOf(address);
  block.kind = kBlockKind;
  block.size = size;
  block.allocation = allocation;
  block.is_mapping = origin == Origin::kMapping;
  block.made_in_window = IsInWindow(thread);
  block.worker_tree = 0;
  page.Attach(block);
}

// Calls visit(offset, size, allocation, origin) for each block that starts in [low, high).
template <typename Visitor>
void ForEachBlock(Page& page, uint32_t low, uint32_t high, const Visitor& visit) {
  for (const uint64_t& word : page.Tags(low, high)) {
    if (const auto tag = std::bit_cast<BlockTag>(word); word != 0)
      visit((&word - page.tags) * engine::kTagBytes, tag.size, tag.allocation, Origin::kHeap);
  }
  page.SweepResidents(low, high, [&](const engine::Resident& resident) {
    if (resident.kind != kBlockKind) return false;
    const auto& block = static_cast<const Block&>(resident);
    visit(block.offset, block.size, block.allocation,
          block.is_mapping ? Origin::kMapping : Origin::kHeap);
    return false;
  });
}

template <typename Visitor>
__attribute__((always_inline)) inline void ForEachPage(uintptr_t begin, uint64_t size,
                                                       const Visitor& visit) {
  engine::ForEachShape({begin, size}, [&](uintptr_t address, const Shape& shape) {
    Page& page = shadow.Lock(address);
    visit(page, address, shape.Low(), shape.High());
    page.lock.unlock();
  });
}

// A program's claim is too small if, say, it deletes through a base that has no virtual destructor.
uint64_t ExtentOf(uintptr_t address, FreedSize size) {
  if (!size.is_claimed || !IsCheckable(address, 1)) return size.bytes;
  if (std::bit_cast<BlockTag>(shadow.PeekTag(address)).size != size.bytes) [[unlikely]] {
    size.bytes = std::max(size.bytes, RecordedSize(address));
  }
  // Every allocator rounds up at least this far.
  return (size.bytes + 7) / 8 * 8;
}

void CheckRelease(Thread& thread, uintptr_t begin, uint64_t size, Site site) {
  const auto end_residents = [&](Page& page, uintptr_t, uint32_t low, uint32_t high) {
    EndResidents(thread, page, low, high);
    if (page.HasRecords()) NoteUnsettledFree(page, low, high);
  };
  if (site != Site{}) {
    HappensBefore judge(thread);
    const engine::Stamp stamp = StampFor(thread, site);
    // The residents must outlast a race's report, which names the block.
    const bool one_page = engine::OffsetOf(begin) + size <= engine::kPageBytes;
    const auto write = [&](Page& page, uintptr_t address, uint32_t low, uint32_t high) {
      engine::PageCheck(page, address, stamp, judge, engine::History::kDrop)
          .CheckShape(Shape::Run(low, high));
      if (one_page && !thread.HasFindings()) end_residents(page, address, low, high);
    };
    if (size <= kLargestDense) {
      if (IsInWindow(thread)) CheckInWindow(thread, stamp, engine::Region{begin, size});
      ForEachPage(begin, size, write);
    } else {
      shadow.Sweep(begin, begin + size, write);
    }
    if (one_page && !thread.HasFindings()) return ForgetDeclarations(begin, begin + size);
  }
  if (thread.HasFindings()) ReportFindings(thread);
  shadow.Sweep(begin, begin + size, end_residents);
  ForgetDeclarations(begin, begin + size);
}

Site SiteOfRelease(Thread& thread, Caller caller, bool as_write) {
  if (!as_write || IsIgnoring(thread, abi::Access::kWrite)) return Site{};
  return SiteAt(*thread.carrier, caller, AccessKind::kFree, 0);
}

// Few enough to stay in the cache, unless there is so much pending that a flush is dear.
uint32_t QuarantineRoom(const Carrier& carrier) {
  constexpr uint32_t kLeast = 256;
  const uint32_t slots = carrier.strand != nullptr ? carrier.strand->used_slot_count : 0;
  return std::min(kLeast + slots, Quarantine::kCapacity);
}

void ReallyFree(void* block) {
  const Muted muted;
  RACEGATE_REAL(free)(block);
}

}  // namespace

uint64_t RecordedSize(uintptr_t address) {
  uint64_t size = 0;
  ForEachPage(address, 1, [&](Page& page, uintptr_t, uint32_t offset, uint32_t) {
    ForEachBlock(page, offset, offset + 1,
                 [&](uint32_t, uint64_t found, auto...) { size = found; });
  });
  return size;
}

void ReleaseChecked() {
  constexpr uint32_t kBatch = 32;
  for (uint32_t count = kBatch; count == kBatch;) {
    uintptr_t batch[kBatch];
    count = 0;
    if (const Scope thread; thread) {
      Quarantine& quarantine = thread->GetWorkspace().quarantine;
      for (; count < kBatch && quarantine.checked > 0; ++count) {
        Quarantine::Block& block = quarantine.blocks[--quarantine.checked];
        batch[count] = block.address;
        quarantine.bytes -= block.size;
        block = quarantine.blocks[--quarantine.size];
      }
      while (count < kBatch && HasSettledBlocks(*thread)) {
        batch[count++] = quarantine.declined[--quarantine.declined_count];
        quarantine.declined_bytes = 0;
      }
    }
    for (uint32_t i = 0; i < count; ++i) ReallyFree(std::bit_cast<void*>(batch[i]));
  }
}

void Free(Caller caller, void* block, FreedSize size) {
  bool held = false;
  bool any_checked = false;
  if (const Scope thread; thread) {
    const uintptr_t address = Untagged(Address(block));
    Quarantine& quarantine = thread->GetWorkspace().quarantine;
    DropDeadFrames(*thread->carrier);
    const bool as_write = TakeFreeingMark(*thread->carrier, caller, Address(block));
    held = (!IsInWindow(*thread) || NoteFreeInWindow(*thread, address)) && thread->has_pending &&
           quarantine.size < QuarantineRoom(*thread->carrier) &&
           quarantine.bytes + size.bytes <= Quarantine::kMostBytes && address == Address(block);
    if (held) {
      quarantine.blocks[quarantine.size++] = {address, static_cast<uint32_t>(size.bytes),
                                              size.is_claimed,
                                              SiteOfRelease(*thread, caller, as_write)};
      quarantine.bytes += size.bytes;
    } else {
      NoteRelease(*thread, caller, address, ExtentOf(address, size), as_write);
    }
    any_checked = quarantine.checked > 0 || HasSettledBlocks(*thread);
  }
  if (any_checked) ReleaseChecked();
  if (!held) ReallyFree(block);
}

void EmptyQuarantine() {
  if (const Scope thread; thread) Flush(*thread);
  ReleaseChecked();
}

void CheckQuarantine(Thread& thread) {
  Quarantine& quarantine = thread.GetWorkspace().quarantine;
  for (; quarantine.checked < quarantine.size; ++quarantine.checked) {
    const Quarantine::Block& block = quarantine.blocks[quarantine.checked];
    if (block.size != 0)
      CheckRelease(thread, block.address,
                   ExtentOf(block.address, {block.size, block.size_is_claimed}), block.site);
  }
}

bool TakeFreeingMark(const Carrier& carrier, Caller caller, uintptr_t address) {
  if (carrier.strand != nullptr && std::exchange(carrier.strand->freeing, 0) == address)
    return true;
  return CoverageOf(caller) == records::Coverage::kGccInstrumented;
}

bool NoteAllocation(Thread& thread, Caller caller, uintptr_t address, uint64_t size,
                    uint64_t usable, Origin origin, bool may_decline) {
  may_decline &= address == Untagged(address);
  address = Untagged(address);
  if (usable == 0 || !IsCheckable(address, usable)) return true;
  // Relaxed: it only bounds a search for a block that the program has since shared.
  for (uint64_t largest = largest_block.load(std::memory_order_relaxed);
       largest < size && !largest_block.compare_exchange_weak(largest, size);) {
  }
  const Site site = SiteAt(*thread.carrier, caller, AccessKind::kAllocate, 0);
  const bool as_write =
      (origin == Origin::kMapping ? IsInstrumented(caller)
                                  : TakeFreeingMark(*thread.carrier, caller, abi::kAllocating)) &&
      !IsIgnoring(thread, abi::Access::kWrite);
  if (usable > kLargestDense || origin == Origin::kMapping || !as_write) {
    if (!SettleOrDecline(thread, address, usable, may_decline)) return false;
    ForgetBytes(thread, address, address + usable);
    if (as_write) Reserve(address, address + usable, StampFor(thread, site));
    ForEachPage(address, 1, [&](Page& page, auto...) {
      AttachBlock(thread, page, address, size, site, origin);
    });
    if (thread.allocating_scratch) NoteScratch(address, size, /*owns_pointees=*/false);
    return true;
  }
  if (thread.allocating_scratch) NoteScratch(address, size, /*owns_pointees=*/false);
  ForgetInWindows(address, address + usable);
  const engine::Stamp stamp = StampFor(thread, site);
  ForEachPage(address, usable,
              [&](Page& page, uintptr_t page_address, uint32_t low, uint32_t high) {
                EndResidents(thread, page, low, high);
                page.Replace(page_address, low, high, stamp);
                if (page.packing == Page::Packing::kSheet) thread.allocated_on_sheet = stamp.epoch;
                if (page_address + low == address)
                  AttachBlock(thread, page, address, size, site, origin);
              });
  return true;
}

void NoteRelease(Thread& thread, Caller caller, uintptr_t address, uint64_t size, bool as_write) {
  Flush(thread);
  if (size == 0 || !IsCheckable(address, size)) return;
  if (size > kLargestDense) {
    CheckEveryonesPending();
  }
  CheckRelease(thread, address, size, SiteOfRelease(thread, caller, as_write));
  if (size > kLargestDense) ForgetBytes(thread, address, address + size);
}

void ForgetBytes(Thread& thread, uintptr_t begin, uintptr_t end) {
  if (!IsCheckable(begin, end - begin)) return;
  EndReservations(begin, end);
  shadow.Sweep(begin, end, [&](Page& page, uintptr_t, uint32_t low, uint32_t high) {
    EndResidents(thread, page, low, high);
    page.Erase(low, high);
  });
  ForgetInWindows(begin, end);
  ForgetDeclarations(begin, end);
}

std::optional<BlockInfo> FindBlock(uintptr_t address) {
  std::optional<BlockInfo> found;
  const uintptr_t lowest = address - std::min<uintptr_t>(address, largest_block);
  uintptr_t end = address + 1;
  for (uint64_t reach = engine::kPageBytes; !found && end > lowest; reach *= 2) {
    const uintptr_t begin = end - std::min(reach, end - lowest);
    shadow.Sweep(begin, end, [&](Page& page, uintptr_t page_address, uint32_t low, uint32_t high) {
      ForEachBlock(page, low, high,
                   [&](uint32_t offset, uint64_t size, Site allocation, Origin origin) {
                     const uintptr_t start = page_address + offset;
                     if (address - start < size && (!found || start > found->address)) {
                       found = {start, size, DescribeSite(allocation).stack, origin};
                     }
                   });
    });
    end = begin;
  }
  return found;
}

void BlockAllocated(Caller caller, uintptr_t address, uint64_t size) {
  if (const Scope thread; thread) {
    // Its allocator may have used the bytes itself, or its pool's block may start here.
    Flush(*thread);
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
    Flush(*thread);
    ForgetBytes(*thread, Untagged(address), Untagged(address) + size);
  }
}

}  // namespace racegate::runtime
