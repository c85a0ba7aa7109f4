#include "analyzer/runtime/accesses.h"

#include <algorithm>
#include <array>
#include <span>

#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/remarks.h"
#include "analyzer/runtime/unchecked_calls.h"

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
  // An emptied table makes every probe call the runtime.
  uint32_t& depth = thread.ignoring[static_cast<uint32_t>(access)];
  if (depth == 0) Flush(thread);
  return depth;
}

uint32_t& SyncCounter(Thread& thread, abi::Access) { return thread.ignoring_sync; }

}  // namespace

void Access(Caller caller, uintptr_t address, uint64_t size, abi::Access access) {
  const Scope thread;
  if (!thread || size == 0 || IsIgnoring(*thread, access)) return;
  address = Untagged(address);
  if (!IsCheckable(address, size)) [[unlikely]]
    return ReportUncheckable(*thread, caller, address);
  if (size <= abi::kMaxProbeSize && AlreadyChecked(*thread, address, size, access)) return;
  AddPending(*thread, SiteAt(*thread->carrier, caller, KindOf(access), 0), {address, size});
}

void AtomicRead(Caller caller, uintptr_t address) {
  const Scope thread;
  address = Untagged(address);
  if (!thread || IsIgnoring(*thread, abi::Access::kRead) || !IsCheckable(address, 1)) return;
  AddPending(*thread, SiteAt(*thread->carrier, caller, records::AccessKind::kAtomicRead, 1),
             {address, 1});
}

void StridedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access,
                   std::span<const abi::Dimension> dimensions) {
  const Scope thread;
  if (!thread || size == 0 || IsIgnoring(*thread, access)) return;
  const engine::Site site =
      SiteAt(*thread->carrier, caller, KindOf(access), size <= abi::kMaxProbeSize ? size : 0);
  uint64_t hash = base::Mix(address * abi::kStackHashMultiplier, size);
  for (const auto [stride, count] : dimensions)
    hash = base::Mix(hash + stride * abi::kStackHashMultiplier, count);
  if (IsRepeat(*thread, site, hash)) return;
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
  const engine::Region region = engine::Flatten(Untagged(address), size, loops);
  if (!IsCheckable(region.begin, extent)) [[unlikely]]
    return ReportUncheckable(*thread, caller, region.begin);
  if (loops.empty()) return AddPending(*thread, site, region);
  engine::ForEachRegion(region, loops,
                        [&](const engine::Region& part) { AddPending(*thread, site, part); });
}

void NotifiedAccess(Caller caller, uintptr_t address, uint64_t size, abi::Access access) {
  const Scope thread;
  if (!thread) return;
  Carrier& carrier = *thread->carrier;
  address = Untagged(address);
  if (size != 0 && (address == 0 || !IsCheckable(address, size))) [[unlikely]] {
    engine::LockUse range{};
    range.address = address;
    return ReportMisuse(records::Misuse::kBadRange, range,
                        {{"notified", thread->Id(), StackAt(carrier, caller)}});
  }
  if (size == 0 || IsIgnoring(*thread, access)) return;
  const engine::Site site =
      SiteAt(carrier, caller, KindOf(access), size <= abi::kMaxProbeSize ? size : 0);
  const uint64_t key = base::Mix(0, static_cast<uint32_t>(site));
  if (std::exchange(carrier.workspace->dependencies.At(key).key, key) != key &&
      CheckNotifier(*thread, caller)) {
    Remark(records::Type::kNotifiedSite, DescribeSite(site).stack, {});
  }
  // Not deferred: uninstrumented code may reuse or hand over the bytes in ways that we cannot see.
  CheckNow(*thread, site, engine::Region{address, size});
  if (!thread->hits.empty()) Flush(*thread);
}

void BeginIgnoring(abi::Access access) { ChangeIgnoring(AccessCounter, access, true); }
void EndIgnoring(abi::Access access) { ChangeIgnoring(AccessCounter, access, false); }
void BeginIgnoringSync() { ChangeIgnoring(SyncCounter, {}, true); }
void EndIgnoringSync() { ChangeIgnoring(SyncCounter, {}, false); }

void SetPaused(bool paused) {
  const Scope thread;
  if (!thread || accesses_are_paused == paused) return;
  CheckAllPending(StopWorld(), Drain::kCloseSlots);
  accesses_are_paused = paused;
  ResumeWorld();
}

}  // namespace racegate::runtime
