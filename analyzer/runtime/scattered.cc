#include "analyzer/runtime/scattered.h"

#include <bit>
#include <span>

#include "analyzer/engine/prefetch.h"

namespace racegate::runtime {

void CheckQueue(Thread& thread, Strand& strand) {
  const std::span queue(strand.queue, std::exchange(strand.queued, 0));
  // Early accesses have been fetched one by one.
  if (queue.size() > strand.early_accesses || strand.early_accesses == Strand::kEarlyAccesses)
    engine::PrefetchLines(shadow, queue);
  CheckNow(thread, queue);
}

__attribute__((noinline)) void DrainBitmaps(Thread& thread, Strand& strand) {
  strand.bitmaps->Drain([&](engine::Site site, uintptr_t page, const PageBitmaps::Masks& masks) {
    if (std::ranges::all_of(masks, [](uint64_t mask) { return mask == ~uint64_t{0}; })) {
      return CheckNow(thread, site, {page, engine::kPageBytes});
    }
    uint64_t lines = 0;
    for (uint32_t line = 0; line < engine::kLines; ++line)
      lines |= uint64_t{masks[line] != 0} << line;
    for (; lines != 0; lines &= lines - 1) {
      const uintptr_t line = std::countr_zero(lines);
      EnqueueLine(thread, strand, site, page + line * engine::kLineBytes, masks[line]);
    }
  });
}

__attribute__((noinline)) void OpenLease(Thread& thread, const engine::LineAccess& access) {
  CheckNow(thread, {&access, 1});
  thread.GetWorkspace().leases.Open(shadow, StampFor(thread, access.site));
}

}  // namespace racegate::runtime
