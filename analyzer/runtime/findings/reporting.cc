// Decides when a thread's findings become records.

#include <string_view>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/findings/race_report.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

void ReportEndedLocks(Thread& thread) {
  using records::Misuse;
  // In the order of EndedLock::By.
  constexpr std::pair<Misuse, std::string_view> kMisuses[] = {
      {Misuse::kDestroyedWhileHeld, "destroyed"},
      {Misuse::kDestroyedWhileHeld, "freed"},
      {Misuse::kInitializedWhileHeld, "initialized"},
      {Misuse::kInitializedWhileHeld, "overwritten"}};
  for (const EndedLock& ended : std::exchange(thread.findings->ended_locks, {})) {
    const auto [misuse, what] = kMisuses[static_cast<size_t>(ended.by)];
    ReportMisuse(
        misuse, ended.lock,
        {{what, thread.Id(), ended.stack}, {"acquired", ended.holder, ended.holder_stack}});
  }
}

}  // namespace

void RaceReports::Checked(Thread& thread) {
  thread.has_findings = false;
  ReportHits(thread);
  ReportEndedLocks(thread);
}

// Overlaps of windows on other bytes wait for the next flush: a container that frees its old array
// has not yet stored the new one, so the blocks that it owns cannot be reached.
void RaceReports::CheckedBeforeFree(Thread& thread, uintptr_t begin, uintptr_t end) {
  // Each free looks at all that are waiting.
  constexpr size_t kMostWaiting = 256;
  base::HashMap<uint64_t, Hit>& hits = thread.findings->hits;
  base::HashMap<uint64_t, Hit> waiting;
  for (auto next = hits.begin(); next != hits.end() && waiting.size() < kMostWaiting;) {
    const auto entry = next++;
    bool waits = entry->second.relation == records::Relation::kOrderedBySchedule;
    entry->second.bytes.ForEachRun([&](uintptr_t, uintptr_t) { waits = false; }, begin, end);
    if (waits) waiting.insert(hits.extract(entry));
  }
  if (!hits.empty() || !thread.findings->ended_locks.empty()) Checked(thread);
  hits.merge(waiting);
  thread.has_findings = !hits.empty();
}

}  // namespace racegate::runtime
