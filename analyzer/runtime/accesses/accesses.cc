#include "analyzer/runtime/accesses/accesses.h"

#include <algorithm>
#include <array>

#include "analyzer/base/containers.h"
#include "analyzer/base/debug.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/accesses/streams.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/stacks/retention.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

records::AccessKind KindOf(abi::Access access) { return static_cast<records::AccessKind>(access); }

void ChangeIgnoring(uint32_t& (*counter)(Thread&, abi::Access), abi::Access access, bool begin) {
  const Scope thread;
  if (!thread) return;
  uint32_t& depth = counter(*thread, access);
  depth = begin ? depth + 1 : depth - std::min(depth, 1U);
}

uint32_t& AccessCounter(Thread& thread, abi::Access access) {
  // With no stream open, every access that is new enters the runtime.
  uint32_t& depth = thread.ignoring[static_cast<uint32_t>(access)];
  if (depth == 0) Flush(thread);
  return depth;
}

uint32_t& SyncCounter(Thread& thread, abi::Access) { return thread.ignoring_sync; }

__attribute__((always_inline)) inline bool ExtendsStream(StackContext& stack_context,
                                                         const Source& source, uintptr_t address,
                                                         uint64_t shape) {
  const uint64_t stack = stack_context.top->stack;
  return stack != 0 && stack_context.streams.Find(source.Where(), stack).Extend(address, shape);
}

__attribute__((always_inline)) inline bool ExtendsStream(const Source& source, uintptr_t address,
                                                         uint64_t shape) {
  StackContext* stack_context = FindStackContext(this_os_thread);
  return stack_context != nullptr && FindScatteredSite(*stack_context, source) == engine::Site{} &&
         ExtendsStream(*stack_context, source, address, shape);
}

Source SourceOfProbe(Caller caller, uintptr_t return_address, uint32_t shape) {
  return {caller, static_cast<records::AccessKind>(shape & 1), shape >> 1, return_address};
}

__attribute__((always_inline)) inline void AnnounceRun(const Source& source, uintptr_t address,
                                                       uint64_t size) {
  const Scope thread;
  if (thread && !IsIgnoring(*thread, static_cast<abi::Access>(source.kind)))
    GatherRun(*thread, source, address, size);
}

// Out of line, so that the paths which do not get this far need save few registers.
__attribute__((noinline)) void AnnounceRange(const Source& source, uintptr_t address,
                                             uint64_t size) {
  AnnounceRun(source, address, size);
}

__attribute__((noinline)) void AnnounceNest(const Source& source, uintptr_t address, uint64_t size,
                                            std::span<const abi::Dimension> dimensions,
                                            uint64_t shape) {
  const Scope thread;
  if (!thread || IsIgnoring(*thread, static_cast<abi::Access>(source.kind))) return;
  std::array<engine::Loop, abi::kMaxDimensions> storage;
  // A loop that would run this far is bound to fault first.
  uint64_t extent = size;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const auto [stride, count] = dimensions[i];
    if (count == 0) return;
    storage[i] = {stride, count};
    uint64_t reach = 0;
    const uint64_t step = stride < 0 ? -static_cast<uint64_t>(stride) : stride;
    if (__builtin_mul_overflow(step, count - 1, &reach) ||
        __builtin_add_overflow(extent, reach, &extent)) {
      extent = ~uint64_t{0};
    }
  }
  std::span<engine::Loop> loops(storage.data(), dimensions.size());
  Nest nest;
  nest.region = engine::Flatten(0, size, loops);
  nest.loop_count = loops.size();
  std::ranges::copy(loops, nest.loops);
  const uintptr_t lowest = Untagged(address) + nest.region.begin;
  if (!IsCheckable(lowest, extent)) [[unlikely]]
    return ReportUncheckable(StackAt(*thread->os_thread, source.caller), lowest);
  GatherNest(*thread, source, address, shape, nest);
}

__attribute__((preserve_most, noinline)) void AnnounceMiss(Caller caller, uintptr_t address,
                                                           uint32_t shape) {
  AnnounceRun(SourceOfProbe(caller, 0, shape), address, shape >> 1);
}

// Takes in most misses with no call, so that few registers are saved. Returns whether it did.
__attribute__((always_inline)) inline bool TakeMiss(const Source& source, uintptr_t address) {
  RACEGATE_COUNT("access: a probe misses");
  StackContext* stack_context = FindStackContext(this_os_thread);
  if (stack_context == nullptr) return false;
  const engine::Site site = FindScatteredSite(*stack_context, source);
  if (site == engine::Site{}) return ExtendsStream(*stack_context, source, address, source.size);
  // The program's own cache miss then overlaps the work here.
  __builtin_prefetch(std::bit_cast<const void*>(address));
  if (!TryEnter()) return false;
  const auto access = static_cast<abi::Access>(source.kind);
  const bool taken = !IsIgnoring(*this_os_thread.thread, access) &&
                     Filter::TryAddAndLog(stack_context->filter, site, address, source.size,
                                          access == abi::Access::kWrite);
  Leave();
  return taken;
}

}  // namespace

__attribute__((preserve_most, noinline)) void OnMiss(uintptr_t address, uint32_t shape) {
  const Caller caller = RACEGATE_CALLER();
  if (!TakeMiss(SourceOfProbe(caller, 0, shape), address)) AnnounceMiss(caller, address, shape);
}

void MissAt(Caller caller, uintptr_t return_address, uintptr_t address, uint32_t shape) {
  if (!TakeMiss(SourceOfProbe(caller, return_address, shape), address))
    AnnounceRange(SourceOfProbe(caller, return_address, shape), address, shape >> 1);
}

void Access(Caller caller, uintptr_t address, uint64_t size, abi::Access access) {
  RACEGATE_COUNT("access: a range");
  const Source source{caller, KindOf(access)};
  if (size == 0 || IsAnnounced({address, size}, access) || ExtendsStream(source, address, size))
    return;
  AnnounceRange(source, address, size);
}

void AtomicRead(Caller caller, uintptr_t address) {
  if (const Scope thread; thread && !IsIgnoring(*thread, abi::Access::kRead))
    GatherRun(*thread, {caller, records::AccessKind::kAtomicRead, 1}, address, 1);
}

void StridedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access,
                   std::span<const abi::Dimension> dimensions) {
  RACEGATE_COUNT("access: a loop summary");
  if (size == 0) return;
  if (const auto [stride, count] = dimensions.front();
      dimensions.size() == 1 && stride >= 0 && count - 1 < kMostFilteredBytes &&
      IsAnnounced(engine::MakeRegion(address, size, stride, count), access)) {
    return;
  }
  uint64_t shape = size;
  for (const auto [stride, count] : dimensions)
    shape = base::Mix(shape + stride * base::kHashMultiplier, count) | kIsNest;
  const Source source{caller, KindOf(access),
                      size <= abi::kMaxProbeSize ? static_cast<uint32_t>(size) : 0};
  if (!ExtendsStream(source, address, shape))
    AnnounceNest(source, address, size, dimensions, shape);
}

void NotifiedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access) {
  const Scope thread;
  if (!thread) return;
  OsThread& os_thread = *thread->os_thread;
  address = Untagged(address);
  if (size != 0 && (address == 0 || !IsCheckable(address, size))) [[unlikely]] {
    engine::LockUse range{};
    range.address = address;
    return ReportMisuse(records::Misuse::kBadRange, range,
                        {{"notified", thread->Id(), StackAt(os_thread, caller)}});
  }
  if (size == 0 || IsIgnoring(*thread, access)) return;
  const engine::Site site =
      SiteAt(os_thread, caller, KindOf(access), size <= abi::kMaxProbeSize ? size : 0);
  events::Notified(*thread, caller, site);
  // Not deferred: uninstrumented code may reuse or hand over the bytes in ways that we cannot see.
  CheckNow(*thread, site, engine::Region{address, size});
  if (thread->has_findings) Flush(*thread);
}

void BeginIgnoring(abi::Access access) { ChangeIgnoring(AccessCounter, access, true); }
void EndIgnoring(abi::Access access) { ChangeIgnoring(AccessCounter, access, false); }
void BeginIgnoringSync() { ChangeIgnoring(SyncCounter, {}, true); }
void EndIgnoringSync() { ChangeIgnoring(SyncCounter, {}, false); }

void SetPaused(bool paused) {
  const Scope thread;
  if (!thread || accesses_are_paused == paused) return;
  CheckAllPending(StopWorld(), Drain::kSealStreams);
  accesses_are_paused = paused;
  ResumeWorld();
}

}  // namespace racegate::runtime
