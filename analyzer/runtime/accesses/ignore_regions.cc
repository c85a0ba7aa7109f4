#include "analyzer/runtime/accesses/ignore_regions.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

// An ignore region that the program has begun `depth` times at one place, and not ended.
struct OpenRegion {
  Ignored what;
  uint32_t stack;
  uint64_t depth;
};

struct IgnoreRegions : base::Vector<OpenRegion> {};

namespace {

void ApplyTo(Ignored what, void (*to_accesses)(abi::Access), void (*to_sync)()) {
  if (what == Ignored::kSync) return to_sync();
  if (what != Ignored::kWrites) to_accesses(abi::Access::kRead);
  if (what != Ignored::kReads) to_accesses(abi::Access::kWrite);
}

// Null if none is open.
OpenRegion* Innermost(Thread& thread, Ignored what) {
  auto& regions = *thread.ignore_regions;
  const auto found = std::ranges::find(regions.rbegin(), regions.rend(), what, &OpenRegion::what);
  return found != regions.rend() ? &*found : nullptr;
}

}  // namespace

void BeginIgnoreRegion(Caller caller, Ignored what) {
  if (const Scope thread; thread) {
    const uint32_t stack = StackAt(*thread->os_thread, caller);
    if (OpenRegion* open = Innermost(*thread, what); open != nullptr && open->stack == stack) {
      ++open->depth;
    } else {
      thread->ignore_regions->push_back({what, stack, 1});
    }
  }
  ApplyTo(what, BeginIgnoring, BeginIgnoringSync);
}

void EndIgnoreRegion(Ignored what) {
  ApplyTo(what, EndIgnoring, EndIgnoringSync);
  const Scope thread;
  OpenRegion* open = thread ? Innermost(*thread, what) : nullptr;
  if (open != nullptr && --open->depth == 0)
    thread->ignore_regions->erase(thread->ignore_regions->begin() +
                                  (open - thread->ignore_regions->data()));
}

void CheckRegionsAtThreadEnd(Thread& thread) {
  for (const OpenRegion& open : std::exchange(*thread.ignore_regions, {}))
    ReportMisuse(records::Misuse::kRegionNeverEnded, {}, {{"begun", thread.Id(), open.stack}});
}

void CheckRegionsAtExit(const base::Vector<OsThread*>& os_threads) {
  CheckRegionsAtThreadEnd(*this_os_thread.thread);
  // Any other thread may have been about to end its own.
  for (const OsThread* os_thread : os_threads) {
    for (const OpenRegion& open : *os_thread->thread->ignore_regions) {
      if (open.what == Ignored::kLockCode) continue;
      Remark(records::Type::kNote, open.stack,
             "a thread was still inside this ignore region when the process exited");
    }
  }
}

void ForgetRegions(Thread& thread) { thread.ignore_regions->clear(); }

}  // namespace racegate::runtime
