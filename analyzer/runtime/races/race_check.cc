// Checks accesses against the shadow by this run's order. Races become the thread's hits.

#include <span>

#include "analyzer/engine/clocks/vector_clock.h"
#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/memory/reuse.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/shadow/object_endings.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/sync/claims.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

// This run's order. An access that only an annotation orders counts as unordered, and is told apart
// when it is reported.
class HappensBefore {
 public:
  explicit HappensBefore(Thread& thread)
      : thread_(thread), real_(thread.timeline.Knowledge().Real().GetView()) {}

  static void BeginSpans(const engine::Region&) {}
  static void BeginLine(uintptr_t, uint64_t) {}
  bool Precedes(const engine::Stamp& earlier) const { return real_.Knows(earlier.epoch); }
  static bool Represents(const engine::Stamp&, const engine::Stamp&) { return false; }
  void Race(const engine::Stamp& earlier, const engine::Stamp& later, uintptr_t begin,
            uint64_t size);
  void Overwritten(engine::Site site, engine::Attachments& attachments, uintptr_t line,
                   uint64_t mask) {
    EndOverwrittenObjects(thread_, site, attachments, line, mask);
  }

 private:
  Thread& thread_;
  const engine::VectorClock::View real_;  // No clock changes during a check.
};

void HappensBefore::Race(const engine::Stamp& earlier, const engine::Stamp& later, uintptr_t begin,
                         uint64_t size) {
  if (engine::Writes(earlier.site) && thread_.timeline.Knowledge().KnowsWrites(earlier.epoch))
    return;
  const bool claimed = thread_.timeline.Knowledge().All().Knows(earlier.epoch);
  AddHit(thread_, earlier, later, claimed ? ClassifyClaim(thread_) : records::Relation::kUnordered,
         begin, size);
}

}  // namespace

void RaceCheck::Accessed(Thread& thread, engine::Stamp stamp, const engine::Region& bytes) {
  HappensBefore order(thread);
  shadow.Check(bytes, stamp, order);
}

void RaceCheck::AccessedLine(Thread& thread, engine::Stamp stamp, uintptr_t line,
                             std::span<const engine::LineAccess> accesses) {
  HappensBefore order(thread);
  const engine::LockedLine locked = shadow.LockLine(line);
  locked.CheckAll(accesses, stamp, order);
  locked.Unlock();
}

void RaceCheck::AccessedLockedLine(Thread& thread, engine::Stamp stamp,
                                   const engine::LockedLine& line, uint64_t mask) {
  // A thread that spins repeats its access. Whatever has raced with that since has met its record.
  if (engine::IsAtomic(stamp.site) && line.line->IsCostlyRepeat(stamp, mask)) return;
  HappensBefore order(thread);
  line.Check(mask, stamp, order);
}

void RaceCheck::AccessedWhereUsed(Thread& thread, const engine::Stamp& stamp, uintptr_t begin,
                                  uintptr_t end) {
  HappensBefore order(thread);
  shadow.CheckUsedChunks(begin, end, stamp, order);
}

void RaceCheck::Replaced(Thread& thread, const engine::Stamp& stamp, uintptr_t begin,
                         uintptr_t end) {
  HappensBefore order(thread);
  // Another thread's pending access races with this write, if it raced with a free before it. One
  // of this thread's own would not.
  shadow.Replace(begin, end, stamp, order, [&] {
    if (HasMark(begin, end, UnsettledMark())) CheckPendingIn(thread, begin, end);
  });
}

}  // namespace racegate::runtime
