#include "analyzer/runtime/memory/shared_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>

#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

struct View {
  uintptr_t begin;
  uintptr_t end;
  Backing backing;
  uint32_t stack;
  bool had_twin = false;  // Another view of some of its bytes.

  uint64_t OffsetAt(uintptr_t address) const { return backing.offset + (address - begin); }
};

// A stretch of one process between its forks and waits.
struct Stretch {
  pid_t process;
  uint32_t number;
};

// A use of shared bytes, or a wait. It never changes once it is ready.
struct LedgerEntry {
  std::atomic<bool> ready;
  Stretch stretch;
  pid_t reaped;  // For a wait.
  engine::AccessKind access;
  Backing bytes;
  uint64_t size;
  uintptr_t address;
};

struct Ledger {
  static constexpr uint32_t kCapacity = 16'384;

  std::atomic<uint64_t> anonymous_mappings;
  std::atomic<uint64_t> size;
  LedgerEntry entries[kCapacity];
};

struct Sharing {
  base::Vector<View> views;
  Ledger* ledger = nullptr;
  base::Vector<Stretch> lineage;  // Its ancestors, each at the fork, and last this process now.
  uint32_t unreaped_children = 0;
  // The records that need no entry or have one, but for the epochs that were still going on.
  engine::VectorClock entered;
  base::Vector<engine::Epoch> open_epochs;
};

constinit base::SpinLock sharing_lock;  // Comes before a page's. A stopped world needs none.
constinit base::Lazy<Sharing> sharing;

pid_t ThisProcess() { return static_cast<pid_t>(base::SystemCall(SYS_getpid)); }

Ledger& TheLedger() {
  if (sharing->ledger == nullptr) {
    const long mapped = base::SystemCall(SYS_mmap, nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (mapped < 0) GiveUp("there is no memory for the ledger of shared mappings");
    sharing->ledger = std::bit_cast<Ledger*>(mapped);
    sharing->lineage.push_back({ThisProcess(), 0});
  }
  return *sharing->ledger;
}

std::span<LedgerEntry> LedgerEntries() {
  return {TheLedger().entries, std::min<uint64_t>(TheLedger().size, Ledger::kCapacity)};
}

// Null if the ledger is full.
LedgerEntry* NewEntry() {
  const uint64_t index = TheLedger().size++;
  if (index >= Ledger::kCapacity) return nullptr;
  TheLedger().entries[index].stretch = sharing->lineage.back();
  return &TheLedger().entries[index];
}

// Whether forks and waits put the stretch before this process's present one.
bool HasPassed(Stretch stretch) {
  for (const Stretch& own : sharing->lineage) {
    if (own.process == stretch.process) return stretch.number <= own.number;
  }
  return std::ranges::any_of(LedgerEntries(), [&](const LedgerEntry& wait) {
    return wait.ready && wait.reaped == stretch.process && HasPassed(wait.stretch);
  });
}

bool Overlap(const Backing& a, uint64_t a_size, const Backing& b, uint64_t b_size) {
  return a.kind == b.kind && a.device == b.device && a.number == b.number &&
         a.offset < b.offset + b_size && b.offset < a.offset + a_size;
}

bool MayRace(const LedgerEntry& own, const LedgerEntry& other) {
  if (!other.ready || !Overlap(own.bytes, own.size, other.bytes, other.size) ||
      !engine::Conflict(engine::MakeSite(0, own.access), engine::MakeSite(0, other.access))) {
    return false;
  }
  if (own.stretch.process != other.stretch.process) return !HasPassed(other.stretch);
  return own.address - own.bytes.offset != other.address - other.bytes.offset && ThreadsSoFar() > 1;
}

bool HasPartner(const View& view) {
  return sharing->lineage.size() > 1 || sharing->unreaped_children > 0 || view.had_twin;
}

void EnterUse(const View& view, engine::AccessKind access, uintptr_t begin, uintptr_t end) {
  LedgerEntry* entry = NewEntry();
  if (entry == nullptr) {
    return Remark(records::Type::kLoss, view.stack,
                  "shared memory is used in more than 16,384 pieces; the rest are not checked");
  }
  entry->access = access;
  entry->bytes = view.backing;
  entry->bytes.offset = view.OffsetAt(begin);
  entry->size = end - begin;
  entry->address = begin;
  // Of two processes that enter a use at once, one sees the other's.
  entry->ready = true;
  if (std::ranges::any_of(LedgerEntries(),
                          [&](const LedgerEntry& other) { return MayRace(*entry, other); })) {
    Remark(
        records::Type::kLoss, view.stack,
        "bytes of this shared mapping are written, and used by another process or through "
        "another mapping, with no fork or wait between; racegate cannot tell whether that races");
  }
}

// Enters what the shadow has recorded in the view lately. Adds its epochs to `seen`.
void EnterUses(const View& view, engine::VectorClock& seen) {
  engine::ByteSet used[(engine::kWriteBit | engine::kAtomicBit) + 1];
  const auto is_new = [](const engine::Stamp& stamp) {
    return DescribeSite(stamp.site).kind <= records::AccessKind::kAtomicWrite &&
           (!sharing->entered.Knows(stamp.epoch) ||
            std::ranges::count(sharing->open_epochs, stamp.epoch) != 0);
  };
  shadow.ForEachRecord(view.begin, view.end, is_new,
                       [&](const engine::Stamp& stamp, uintptr_t begin, uintptr_t end) {
                         if (!seen.Knows(stamp.epoch))
                           seen.Set(engine::SlotOf(stamp.epoch), engine::TimeOf(stamp.epoch));
                         used[static_cast<uint32_t>(engine::KindOf(stamp.site))].Add(begin,
                                                                                     end - begin);
                       });
  const bool has_partner = HasPartner(view);
  for (uint32_t kind = 0; kind < std::size(used); ++kind) {
    if (used[kind].Empty()) continue;
    if ((kind & engine::kWriteBit) != 0 && view.backing.kind != Backing::Kind::kAnonymous) {
      Remark(records::Type::kNote, view.stack,
             "this shared mapping is written; if another program maps it too, races with that "
             "program are not checked");
    }
    if (!has_partner) continue;
    used[kind].ForEachRun([&](uintptr_t begin, uintptr_t end) {
      EnterUse(view, engine::AccessKind{kind}, begin, end);
    });
  }
}

bool IsSharing(uintptr_t begin, uintptr_t end) {
  const std::lock_guard hold(sharing_lock);
  return std::ranges::any_of(
      sharing->views, [&](const View& view) { return view.begin < end && begin < view.end; });
}

}  // namespace

Backing NewAnonymousBacking() {
  const std::lock_guard hold(sharing_lock);
  return {Backing::Kind::kAnonymous, 0, ++TheLedger().anonymous_mappings, 0};
}

std::optional<Backing> BackingAt(uintptr_t address) {
  const std::lock_guard hold(sharing_lock);
  for (const View& view : sharing->views) {
    if (address < view.begin || address >= view.end) continue;
    Backing backing = view.backing;
    backing.offset = view.OffsetAt(address);
    return backing;
  }
  return std::nullopt;
}

uintptr_t SharedMappingEnd(uintptr_t begin) {
  const std::lock_guard hold(sharing_lock);
  const auto found = std::ranges::find(sharing->views, begin, &View::begin);
  return found != sharing->views.end() ? found->end : begin;
}

void NoteSharedMapping(uintptr_t begin, uintptr_t end, const Backing& backing, uint32_t stack) {
  const std::lock_guard hold(sharing_lock);
  TheLedger();
  View view{begin, end, backing, stack};
  for (View& other : sharing->views) {
    if (Overlap(backing, end - begin, other.backing, other.end - other.begin))
      view.had_twin = other.had_twin = true;
  }
  sharing->views.push_back(view);
}

void EndSharedMappings(uintptr_t begin, uintptr_t end) {
  if (!IsSharing(begin, end)) return;
  CheckAllPending(StopWorld());
  base::Vector<View> kept;
  for (const View& view : sharing->views) {
    if (view.begin < end && begin < view.end) {
      engine::VectorClock unused;
      EnterUses(view, unused);
    }
    if (view.begin < begin) kept.push_back(view), kept.back().end = std::min(view.end, begin);
    if (view.end <= end) continue;
    View& tail = kept.emplace_back(view);
    tail.begin = std::max(view.begin, end);
    tail.backing.offset = view.OffsetAt(tail.begin);
  }
  sharing->views = std::move(kept);
  ResumeWorld();
}

void CheckSharedMemory(const base::Vector<OsThread*>& os_threads) {
  if (sharing->views.empty()) return;
  Thread& thread = *this_os_thread.thread;
  Flush(thread);
  CheckAllPending(os_threads);
  engine::VectorClock seen = sharing->entered;
  for (const View& view : sharing->views) EnterUses(view, seen);
  sharing->entered = seen;
  thread.timeline.Tick();
  sharing->open_epochs.clear();
  for (const OsThread* os_thread : os_threads)
    sharing->open_epochs.push_back(os_thread->thread->timeline.Now());
}

void ShareWithChild(const base::Vector<OsThread*>& os_threads) {
  TheLedger();
  CheckSharedMemory(os_threads);
  ++sharing->unreaped_children;
  ++sharing->lineage.back().number;
}

void InheritSharedMemory() {
  --sharing->lineage.back().number;
  sharing->lineage.push_back({ThisProcess(), 0});
  sharing->unreaped_children = 0;
  sharing->open_epochs.clear();
}

void NoteReaped(pid_t child) {
  const base::Vector<OsThread*> os_threads = StopWorld();
  CheckSharedMemory(os_threads);
  // A child that has used nothing needs no entry, and may be no fork's.
  const bool has_entries = sharing->ledger != nullptr &&
                           std::ranges::any_of(LedgerEntries(), [&](const LedgerEntry& entry) {
                             return entry.ready && entry.stretch.process == child;
                           });
  if (has_entries) {
    sharing->unreaped_children -= std::min(sharing->unreaped_children, 1U);
    ++sharing->lineage.back().number;
    if (LedgerEntry* wait = NewEntry()) wait->reaped = child, wait->ready = true;
  }
  ResumeWorld();
}

}  // namespace racegate::runtime
