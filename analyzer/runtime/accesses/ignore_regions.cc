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

// What the code that a signal handler has interrupted ignores.
struct SuspendedIgnoring {
  uint32_t handler_depth;
  size_t regions;  // So many of the open regions are that code's, or of code further out.
  uint32_t accesses[2];
  uint32_t sync;
};

struct IgnoreRegions : base::Vector<OpenRegion> {
  base::Vector<SuspendedIgnoring> suspended;  // The outermost first.
};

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

// A handler may end a region of the code that it has interrupted, as before it jumps out of that.
// Returns false if the region is the running code's own.
bool EndIfSuspended(IgnoreRegions& regions, size_t index) {
  const auto owner = std::ranges::find_if(
      regions.suspended, [index](const SuspendedIgnoring& each) { return index < each.regions; });
  if (owner == regions.suspended.end()) return false;
  const auto lower = [](uint32_t& depth) { depth -= std::min(depth, 1U); };
  const Ignored what = regions[index].what;
  if (what == Ignored::kSync) {
    lower(owner->sync);
  } else {
    if (what != Ignored::kWrites) lower(owner->accesses[static_cast<int>(abi::Access::kRead)]);
    if (what != Ignored::kReads) lower(owner->accesses[static_cast<int>(abi::Access::kWrite)]);
  }
  return true;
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
  if (const Scope thread; const OpenRegion* open = thread ? Innermost(*thread, what) : nullptr) {
    IgnoreRegions& regions = *thread->ignore_regions;
    const size_t index = open - regions.data();
    const bool was_suspended = EndIfSuspended(regions, index);
    if (--regions[index].depth == 0) {
      regions.erase(regions.begin() + static_cast<ptrdiff_t>(index));
      for (SuspendedIgnoring& each : regions.suspended)
        each.regions -= index < each.regions ? 1 : 0;
    }
    if (was_suspended) return;
  }
  ApplyTo(what, EndIgnoring, EndIgnoringSync);
}

void SuspendIgnoring(Thread& thread, uint32_t handler_depth) {
  if ((thread.ignoring[0] | thread.ignoring[1] | thread.ignoring_sync) == 0) return;
  thread.ignore_regions->suspended.push_back(
      {handler_depth,
       thread.ignore_regions->size(),
       {std::exchange(thread.ignoring[0], 0), std::exchange(thread.ignoring[1], 0)},
       std::exchange(thread.ignoring_sync, 0)});
}

void ResumeIgnoring(Thread& thread, uint32_t handler_depth) {
  if (thread.ignore_regions.Find() == nullptr) return;
  for (auto& suspended = thread.ignore_regions->suspended;
       !suspended.empty() && suspended.back().handler_depth >= handler_depth;
       suspended.pop_back()) {
    thread.ignoring[0] += suspended.back().accesses[0];
    thread.ignoring[1] += suspended.back().accesses[1];
    thread.ignoring_sync += suspended.back().sync;
  }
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

void ForgetRegions(Thread& thread) {
  thread.ignore_regions->clear();
  for (SuspendedIgnoring& each : thread.ignore_regions->suspended) each.regions = 0;
}

}  // namespace racegate::runtime
