#include "analyzer/runtime/findings/hand_overs.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

namespace {

constexpr int kAtomicSiteBits = 2;
constexpr size_t kSlotsWithAtomics = 256;

// One instruction's latest operation. It is kept by slot, since a race may be found after its
// thread has ended. Relaxed throughout: a torn entry can only spoil a hint.
struct LatestAtomic {
  std::atomic<Caller> caller;
  std::atomic<uintptr_t> address;
  std::atomic<engine::Epoch> epoch;
  std::atomic<uint32_t> callers;
  std::atomic<bool> orders;
};

struct alignas(64) LatestAtomics {
  LatestAtomic loads[1 << kAtomicSiteBits];
  LatestAtomic writes[1 << kAtomicSiteBits];
};

using Table = LatestAtomics[kSlotsWithAtomics];
constinit Table atomics;
// A wait is kept as an acquiring load and a signal as a releasing write, with a stack and no
// caller.
constinit Table conditions;

LatestAtomics& LatestOf(Table& table, engine::Epoch epoch) {
  return table[static_cast<size_t>(engine::SlotOf(epoch)) % kSlotsWithAtomics];
}

struct SeenAtomic {
  uintptr_t address;
  uint32_t callers;
  Caller caller;
  bool orders;
  engine::Time time = 0;
};

// If the thread of that access made it.
std::optional<SeenAtomic> MadeBy(engine::Epoch access, const LatestAtomic& entry) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const engine::Epoch epoch = entry.epoch.load(kRelaxed);
  const uintptr_t address = entry.address.load(kRelaxed);
  if (address == 0 || engine::SlotOf(epoch) != engine::SlotOf(access) ||
      IdentityOf(epoch).number != IdentityOf(access).number) {
    return std::nullopt;
  }
  return SeenAtomic{address, entry.callers.load(kRelaxed), entry.caller.load(kRelaxed),
                    entry.orders.load(kRelaxed), engine::TimeOf(epoch)};
}

struct HandOver {
  SeenAtomic write;
  SeenAtomic load;
};

void Note(Table& table, engine::Epoch now, uint64_t key, bool writes, const SeenAtomic& seen) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  LatestAtomics& all = LatestOf(table, now);
  LatestAtomic& entry =
      (writes ? all.writes : all.loads)[key * base::kHashMultiplier >> (64 - kAtomicSiteBits)];
  entry.caller.store(seen.caller, kRelaxed);
  entry.address.store(seen.address, kRelaxed);
  entry.epoch.store(now, kRelaxed);
  entry.orders.store(seen.orders, kRelaxed);
  entry.callers.store(seen.callers, kRelaxed);
}

std::optional<HandOver> FindHandOver(Table& table, engine::Epoch writer, engine::Epoch reader) {
  std::optional<HandOver> found;
  for (const LatestAtomic& written : LatestOf(table, writer).writes) {
    const std::optional<SeenAtomic> write = MadeBy(writer, written);
    for (const LatestAtomic& loaded : LatestOf(table, reader).loads) {
      const std::optional<SeenAtomic> load = MadeBy(reader, loaded);
      if (!write || !load || write->address != load->address) continue;
      // A stronger order would not help a write that came before the access.
      if (write->time < engine::TimeOf(writer) && !(write->orders && load->orders)) continue;
      if (!found || write->orders + load->orders > found->write.orders + found->load.orders)
        found = {*write, *load};
    }
  }
  return found;
}

}  // namespace

void RaceReports::AtomicBegun(Thread& thread, Caller caller, uintptr_t address, bool writes,
                              bool orders) {
  // The check of the access needs them too, and they are looked up once for each activation.
  abi::StackContext* calls = thread.os_thread->stack_context;
  const uint32_t callers = calls != nullptr ? ResolveStack(*calls) : 0;
  Note(atomics, thread.timeline.Now(), static_cast<uint64_t>(caller), writes,
       {address, callers, caller, orders});
}

void RaceReports::ConditionUsed(Thread& thread, uint32_t stack, uintptr_t address, bool signals) {
  Note(conditions, thread.timeline.Now(), stack, signals, {address, stack, Caller{}, true});
}

void DescribeHandOver(const Hit& hit, Fields& record) {
  using records::Tag;
  const engine::Epoch earlier = hit.earlier.epoch;
  const engine::Epoch later = hit.later.epoch;
  if (hit.relation != records::Relation::kUnordered) return;
  std::optional<HandOver> found;
  bool by_later = false;
  for (Table* table : {&atomics, &conditions}) {
    found = FindHandOver(*table, earlier, later);
    by_later = !found;
    if (by_later) found = FindHandOver(*table, later, earlier);
    if (found) break;
  }
  if (!found) return;
  const bool is_condition = found->load.caller == Caller{};
  Fields fields;
  fields.Address(found->write.address);
  if (is_condition) fields.Number(Tag::kOperation, records::Operation::kConditionWait);
  fields.Number(Tag::kByLater, by_later);
  for (const SeenAtomic& operation : {found->write, found->load}) {
    Fields one;
    one.Stack(is_condition
                  ? operation.callers
                  : PushFrame(operation.callers, static_cast<uintptr_t>(operation.caller)));
    one.Number(Tag::kOrders, operation.orders);
    fields.Nested(Tag::kAtomic, one);
  }
  record.Nested(Tag::kHandOver, fields);
}

}  // namespace racegate::runtime
