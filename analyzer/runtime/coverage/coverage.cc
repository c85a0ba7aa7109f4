// Credits each call in the stack of a checked access to the thread and the window that made it.
//
// A thread does that once for each site in each of its stretches, so an access costs one
// comparison.

#include <cstdint>
#include <iterator>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/coverage/spots.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

template <size_t kSize>
uint64_t& EntryFor(uint64_t (&table)[kSize], uint32_t number) {
  return table[number % kSize];
}

// Calls that were made outside windows. Those that were noted under this key have had their callers
// noted too.
void NoteCalls(Thread& thread, uint32_t stack, uint64_t key) {
  auto& callers = thread.GetWorkspace().covered.callers;
  while (stack != 0 && std::exchange(EntryFor(callers, stack), key + stack) != key + stack) {
    const StackNode call = NodeOf(stack);
    NoteSpot(thread, call, nullptr, 0);
    stack = call.caller;
  }
}

// An unwound stack has frames that the shadow call stack lacks, so the two cannot be compared.
bool IsUnwound(const StackNode& innermost) {
  using records::Coverage;
  const Coverage coverage =
      innermost.module != nullptr ? innermost.module->coverage.load() : Coverage::kNone;
  return coverage != Coverage::kInstrumented && coverage != Coverage::kGccInstrumented;
}

// The calls that the window's beginning shares with the access were made before it, and perhaps
// only once for the whole launch. Returns whether all the others are parallel.
bool NoteCallsInWindow(Thread& thread, uint32_t stack, uint64_t launch_key) {
  const WindowContext& window = *thread.window;
  if (const StackNode innermost = NodeOf(stack); IsUnwound(innermost)) {
    NoteCalls(thread, innermost.caller, launch_key);
    return NoteSpot(thread, innermost, &window, 0);
  }
  // A caller's number is the lower.
  uint32_t shared = stack;
  auto mark = static_cast<uintptr_t>(window.mark);
  for (uint32_t beginning = window.opened_in.value_or(0); beginning != shared;) {
    if (shared > beginning) {
      shared = NodeOf(shared).caller;
    } else {
      mark = NodeOf(beginning).return_address;
      beginning = NodeOf(beginning).caller;
    }
  }
  bool settled = true;
  while (stack != shared) {
    const StackNode call = NodeOf(stack);
    settled &= NoteSpot(thread, call, &window, call.caller == shared ? mark : 0);
    stack = call.caller;
  }
  NoteCalls(thread, shared, launch_key);
  return settled;
}

}  // namespace

void ParallelCoverage::FirstAccessed(Thread& thread, engine::Site site) {
  auto& covered = thread.GetWorkspace().covered;
  const uint32_t place = engine::PlaceOf(site);
  EntryFor(covered.places, place) = StretchOf(thread) + place;
  const uint32_t stack = place != 0 ? DescribeSite(site).stack : 0;
  if (stack == 0) return;
  if (thread.window == nullptr) return NoteCalls(thread, stack, StretchOf(thread));

  // Windows may be many and tiny, so a site that is parallel is visited once for each launch.
  const WindowContext& window = *thread.window;
  const uint64_t launch_key = base::Mix(static_cast<uint64_t>(thread.Id()) * base::kHashMultiplier,
                                        uint64_t{window.place.tree} << 32 | window.place.launch);
  uint64_t& settled = EntryFor(covered.settled_places, place);
  if (settled != launch_key + place && NoteCallsInWindow(thread, stack, launch_key))
    settled = launch_key + place;
}

void ParallelCoverage::WindowSwitched(Thread& thread) {
  ++thread.window_switches;
  if (thread.window == nullptr || thread.window->opened_in) return;
  abi::StackContext* stack_context = thread.os_thread->stack_context;
  thread.window->opened_in = stack_context != nullptr ? ResolveStack(*stack_context) : 0;
}

void ParallelCoverage::ProcessEnding() {
  // A process that runs by itself keeps no results.
  if (!SupervisorFolder().empty()) WriteSpots();
}

void ParallelCoverage::RecordsRestarting() {
  RestartSpots();
  ++this_os_thread.thread->window_switches;
}

}  // namespace racegate::runtime
