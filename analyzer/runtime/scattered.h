// Gathers accesses of a few bytes as masks of lines: in a queue, or, once the probes' table
// overflows, in bitmaps. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCATTERED_H_
#define RACEGATE_ANALYZER_RUNTIME_SCATTERED_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analyzer/engine/prefetch.h"
#include "analyzer/engine/race_check.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/strand.h"
#include "analyzer/runtime/thread.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

void CheckQueue(Thread& thread, Strand& strand);
void DrainBitmaps(Thread& thread, Strand& strand);
void OpenLease(Thread& thread, const engine::LineAccess& access);

// Whether slots have kept being evicted before they were of use, since the last flush.
inline bool IsOverflowing(const Strand& strand) { return strand.waste > Strand::kMostWaste; }

__attribute__((always_inline)) inline void EnqueueLine(Thread& thread, Strand& strand,
                                                       engine::Site site, uintptr_t line,
                                                       uint64_t mask) {
  engine::LineAccess& last = strand.queue[(strand.queued - 1) % Strand::kQueueLength];
  if (last.address == line && last.site == site && strand.queued > 0) {
    last.mask |= mask;
    return;
  }
  if (strand.queued == Strand::kQueueLength) CheckQueue(thread, strand);
  strand.queue[strand.queued++] = {line, mask, site};
}

__attribute__((always_inline)) inline void EnqueueMask(Thread& thread, Strand& strand,
                                                       engine::Site site, uintptr_t line,
                                                       uint64_t mask) {
  if (!IsOverflowing(strand)) return EnqueueLine(thread, strand, site, line, mask);
  if (strand.bitmaps->Full()) DrainBitmaps(thread, strand);
  strand.bitmaps->Add(site, line, mask);
}

__attribute__((always_inline)) inline void Enqueue(Thread& thread, Strand& strand,
                                                   engine::Site site, uintptr_t begin,
                                                   uintptr_t end) {
  uintptr_t line = begin & -uintptr_t{engine::kLineBytes};
  do {
    const uint64_t mask =
        engine::BitRange(begin - line, std::min<uintptr_t>(end - line, engine::kLineBytes));
    EnqueueMask(thread, strand, site, line, mask);
    begin = line += engine::kLineBytes;
  } while (begin < end);
}

// Whether a lease takes care of this read.
__attribute__((always_inline)) inline bool IsLeased(Thread& thread, Strand& strand,
                                                    const engine::LineAccess& access) {
  using Answer = engine::ReadLeases::Answer;
  const Answer answer =
      thread.GetWorkspace().leases.Renew(shadow, access, thread.timeline.Now(),
                                         [&] { return StampFor(thread, access.site).situation; });
  if (answer == Answer::kRepeated) ++strand.early_accesses;
  if (answer == Answer::kEarned) OpenLease(thread, access);
  return answer != Answer::kNone;
}

inline bool IsEarly(const Strand& strand) { return strand.early_accesses < Strand::kEarlyAccesses; }

// The first few accesses after a flush skip the tables, which a short critical section would only
// fill and empty again. Their records are fetched meanwhile; those in lists take two steps, which
// come one access apart.
__attribute__((always_inline)) inline void AddEarly(Thread& thread, Strand& strand,
                                                    engine::Site site, uintptr_t address,
                                                    uint32_t size) {
  const uint32_t offset = address % engine::kLineBytes;
  if (offset + size > engine::kLineBytes) [[unlikely]] {
    Enqueue(thread, strand, site, address, address + size);
  } else {
    const engine::LineAccess access{address - offset, engine::BitRange(0, size) << offset, site};
    if (engine::KindOf(site) == engine::AccessKind::kRead && thread.window == nullptr &&
        IsLeased(thread, strand, access)) {
      return;
    }
    EnqueueLine(thread, strand, site, access.address, access.mask);
  }
  thread.has_pending = true;
  ++strand.early_accesses;
  if (const engine::Line* line = engine::PrefetchRecords(shadow, address)) {
    if (const engine::Line* previous = std::exchange(strand.previous_line, line))
      previous->Prefetch();
  }
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCATTERED_H_
