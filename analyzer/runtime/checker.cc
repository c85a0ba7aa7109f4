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

void ReportUncheckable(uint32_t stack, uintptr_t address) {
  // An address that is negative, or all but null, is about to fault.
  if (address < engine::kPageBytes * 4 || address >> 57 != 0) return;
  Remark(records::Type::kLoss, stack,
         "an access lies beyond the 48-bit address space, which is all that racegate checks");
}

void AddHit(Thread& thread, engine::Stamp earlier, engine::Stamp later, Relation relation,
            uintptr_t begin, uint64_t size) {
  const bool earlier_stands_in = engine::MayStandForOthers(earlier.site);
  const bool later_stands_in = engine::MayStandForOthers(later.site);
  auto key = static_cast<uint64_t>(relation);
  for (engine::Stamp* stamp : {&earlier, &later}) {
    stamp->site = engine::WithRetention(stamp->site, {});
    key = base::Mix(base::Mix(key * base::kHashMultiplier, static_cast<uint64_t>(stamp->epoch)),
                    static_cast<uint64_t>(stamp->site) << 32 | stamp->access_context);
  }
  Hit& hit = thread.hits.try_emplace(key, earlier, later, relation).first->second;
  hit.bytes.Add(begin, size);
  hit.earlier_stands_in |= earlier_stands_in;
  hit.later_stands_in |= later_stands_in;
  thread.has_pending = true;
}

void HappensBefore::Race(const engine::Stamp& earlier, const engine::Stamp& later, uintptr_t begin,
                         uint64_t size) {
  if (engine::Writes(earlier.site) && thread_.timeline.Knowledge().KnowsWrites(earlier.epoch))
    return;
  const bool claimed = thread_.timeline.Knowledge().All().Knows(earlier.epoch);
  AddHit(thread_, earlier, later, claimed ? ClassifyClaim(thread_) : Relation::kUnordered, begin,
         size);
}

void CheckNow(Thread& thread, const engine::Stamp& stamp, const engine::Region& region) {
  HappensBefore order(thread);
  shadow.Check(region, stamp, order);
  if (IsInWindow(thread)) [[unlikely]]
    CheckInWindow(thread, stamp, region);
}

void CheckNow(Thread& thread, uintptr_t line, std::span<const engine::LineAccess> accesses) {
  HappensBefore order(thread);
  const engine::Stamp stamp = StampFor(thread, engine::Site{});
  thread.totals.accesses += accesses.size() - 1;
  const engine::LockedLine locked = shadow.LockLine(line);
  locked.CheckAll(accesses, stamp, order);
  locked.Unlock();
  if (IsInWindow(thread)) [[unlikely]]
    CheckInWindow(thread, stamp, line, accesses);
}

void CheckUnderLock(Thread& thread, const engine::LockedLine& line, engine::Site site,
                    uint64_t mask) {
  HappensBefore order(thread);
  const engine::Stamp stamp = StampFor(thread, site);
  line.Check(mask, stamp, order);
  if (IsInWindow(thread)) [[unlikely]] {
    CheckInWindow(
        thread, stamp,
        {line.address + std::countr_zero(mask), static_cast<uint64_t>(std::popcount(mask))});
  }
}

void ReportFindings(Thread& thread) {
  ReportHits(thread);
  ReportEndedLocks(thread);
}

void CheckPending(Thread& thread, Drain how) {
  StackContext* stack_context = thread.os_thread->stack_context;
  if (stack_context != nullptr && !stack_context->streams.Empty())
    DrainStreams(thread, *stack_context, how);
  if (stack_context != nullptr && !stack_context->logs.Empty()) stack_context->logs.Drain(thread);
  if (thread.HasFindings()) ReportFindings(thread);
}

void CheckPendingIn(Thread& thread, uintptr_t begin, uintptr_t end) {
  StackContext* stack_context = thread.os_thread->stack_context;
  if (stack_context != nullptr && !stack_context->streams.Empty())
    DrainStreams(thread, *stack_context, Drain::kEmpty);
  if (stack_context != nullptr && !stack_context->logs.Empty())
    stack_context->logs.Drain(thread, begin, end);
  if (thread.HasFindings()) ReportBeforeFree(thread, begin, end);
}

void CheckEveryonesPending() {
  CheckAllPending(StopWorld());
  ResumeWorld();
}

void CheckAllPending(const base::Vector<OsThread*>& os_threads, Drain how) {
  for (const OsThread* os_thread : os_threads) CheckPending(*os_thread->thread, how);
  NoteFreesSettled();
}

}  // namespace racegate::runtime
