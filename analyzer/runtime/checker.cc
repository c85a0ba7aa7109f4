#include "analyzer/runtime/checker.h"

#include "analyzer/runtime/claims.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/race_report.h"
#include "analyzer/runtime/remarks.h"
#include "analyzer/runtime/reuse.h"
#include "analyzer/runtime/sync_lifetime.h"
#include "analyzer/runtime/window_check.h"
#include "analyzer/runtime/windows.h"

namespace racegate::runtime {

using records::Relation;

void ReportUncheckable(Thread& thread, Caller caller, uintptr_t address) {
  // An address that is negative, or all but null, is about to fault.
  if (address < engine::kPageBytes * 4 || address >> 57 != 0) return;
  Remark(records::Type::kLoss, StackAt(*thread.carrier, caller),
         "an access lies beyond the 48-bit address space, which is all that racegate checks");
}

void AddHit(Thread& thread, const engine::Stamp& earlier, const engine::Stamp& later,
            Relation relation, uintptr_t begin, uint64_t size) {
  auto key = static_cast<uint64_t>(relation);
  for (const engine::Stamp& stamp : {earlier, later}) {
    key = base::Mix(base::Mix(key * abi::kStackHashMultiplier, static_cast<uint64_t>(stamp.epoch)),
                    static_cast<uint64_t>(stamp.site) << 32 | stamp.situation);
  }
  thread.hits.try_emplace(key, earlier, later, relation).first->second.bytes.Add(begin, size);
  thread.has_pending = true;
}

void HappensBefore::Race(const engine::Stamp& earlier, const engine::Stamp& later, uintptr_t begin,
                         uint64_t size) {
  if (engine::Writes(earlier.site) && thread_.timeline.Knowledge().KnowsWrites(earlier.epoch))
    return;
  const bool claimed = thread_.timeline.Knowledge().All().Knows(earlier.epoch);
  AddHit(thread_, earlier, later, claimed ? JudgeClaim(thread_) : Relation::kUnordered, begin,
         size);
}

void CheckNow(Thread& thread, engine::Site site, const engine::Region& region) {
  HappensBefore judge(thread);
  const engine::Stamp stamp = StampFor(thread, site);
  engine::CheckRegion(shadow, region, stamp, judge);
  if (IsInWindow(thread)) [[unlikely]]
    CheckInWindow(thread, stamp, region);
}

void CheckNow(Thread& thread, std::span<const engine::LineAccess> accesses) {
  HappensBefore judge(thread);
  const engine::Stamp stamp = StampFor(thread, engine::Site{});
  thread.totals.accesses += accesses.size() - 1;
  if (IsInWindow(thread)) [[unlikely]]
    CheckInWindow(thread, stamp, accesses);
  engine::CheckLines(shadow, accesses, stamp, judge);
}

__attribute__((always_inline)) void CheckUnderLock(Thread& thread, engine::Page& page,
                                                   engine::Stamp stamp, uintptr_t address,
                                                   uint32_t size) {
  const uint32_t offset = engine::OffsetOf(address);
  const auto shape = engine::Shape::Run(offset, std::min(offset + size, engine::kPageBytes));
  HappensBefore judge(thread);
  engine::PageCheck(page, address - offset, stamp, judge).CheckShape(shape);
  if (IsInWindow(thread)) [[unlikely]]
    CheckInWindow(thread, {stamp.epoch, stamp.site, stamp.situation},
                  engine::Region{address, shape.size});
}

void ReportFindings(Thread& thread) {
  ReportHits(thread);
  ReportEndedLocks(thread);
}

void CheckPending(Thread& thread, Drain how) {
  if (Strand* strand = thread.carrier->strand) DrainPending(thread, *strand, how);
  const Quarantine& quarantine = thread.GetWorkspace().quarantine;
  if (quarantine.checked < quarantine.size) CheckQuarantine(thread);
  if (thread.HasFindings()) ReportFindings(thread);
  thread.has_pending = how != Drain::kEmpty;
}

void CheckEveryonesPending() {
  CheckAllPending(StopWorld());
  ResumeWorld();
}

void CheckAllPending(const base::Vector<Carrier*>& carriers, Drain how) {
  for (const Carrier* carrier : carriers) CheckPending(*carrier->thread, how);
  NoteFreesSettled();
}

}  // namespace racegate::runtime
