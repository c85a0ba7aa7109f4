#include "analyzer/runtime/context/access_context.h"

#include <algorithm>

#include "analyzer/base/intern_table.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/events/events.h"

namespace racegate::runtime {

constinit std::atomic<uint32_t> internal::access_context_version{1};

namespace {

constexpr int kSharedBit = 63;

// Thousands of locks make millions of lock sets, too many for an entry each. So an id from
// kFirstPacked on holds the low bits of the two innermost locks' numbers itself, and shares its
// entry with all the sets that differ only in those. Once such entries run out, sets are kept
// whole.
constexpr int kPackedBitsPerLock = 8;
constexpr int kPackedLocks = 2;
constexpr int kPackedBits = kPackedLocks * kPackedBitsPerLock;
constexpr uint32_t kPackedMask = (1 << kPackedBitsPerLock) - 1;
constexpr uint32_t kFirstPacked = kFirstSpareId + kSpareIds;
constexpr uint32_t kMostPackedEntries = (UINT32_MAX - kFirstPacked) >> kPackedBits;

constinit base::InternTable numbered_locks;
constinit base::InternTable whole_entries;
constinit base::InternTable packed_entries;
constinit std::atomic<TextId> current_test{};
constinit base::SpinLock process_labels_lock;
constinit base::Lazy<base::Vector<TextId>> process_labels;

uint64_t Pair(auto high, auto low) {
  return uint64_t{static_cast<uint32_t>(high)} << 32 | static_cast<uint32_t>(low);
}

void ProcessAccessContextChanged() {
  if (++internal::access_context_version == 0) ++internal::access_context_version;
}

// An entry is its test and kernel, its window, its labels, a zero, and a word for each lock.
template <typename Emit>
void EncodeSurroundings(const Thread& thread, bool with_process_labels, const Emit& emit) {
  TextId kernel{};
  for (const Label& label : thread.surroundings->labels) {
    if (label.kind == LabelKind::kTask) kernel = label.text;
  }
  WindowContext window = thread.window != nullptr ? *thread.window : WindowContext{};
  if (window.named_by_library && kernel != TextId{}) window.kernel = {};
  emit(Pair(current_test.load(), window.kernel != TextId{} ? window.kernel : kernel));
  emit(window.number);
  if (with_process_labels) {
    const std::lock_guard hold(process_labels_lock);
    for (const TextId text : *process_labels) emit(Pair(1, text));
  }
  for (const Label& label : thread.surroundings->labels) {
    if (label.kind != LabelKind::kTask || label.text != kernel || window.kernel != TextId{}) {
      emit(Pair(1, label.text));
    }
  }
  emit(0);
}

// Returns the bits that it has left out, if `packed`.
template <typename Emit>
uint32_t EncodeLocks(const Thread& thread, bool packed, const Emit& emit) {
  uint32_t bits = 0;
  const size_t count = std::min(thread.held.size(), kMostHeldLocks);
  for (size_t i = 0; i < count; ++i) {
    const HeldLock& held = thread.held[i];
    const uint32_t low = packed && i + kPackedLocks >= count ? held.number & kPackedMask : 0;
    bits = bits << kPackedBitsPerLock | low;
    emit(uint64_t{held.use.shared} << kSharedBit | Pair(held.number - low, held.use.stack));
  }
  return bits;
}

// Returns 0 if there is no room for a packed entry.
__attribute__((noinline)) uint32_t InternEntry(const Thread& thread, bool packed) {
  base::Vector<uint64_t> words;
  words.reserve(8);
  const auto emit = [&](uint64_t word) { words.push_back(word); };
  EncodeSurroundings(thread, /*with_process_labels=*/true, emit);
  EncodeLocks(thread, packed, emit);
  return packed ? packed_entries.Intern(words, kMostPackedEntries) : whole_entries.Intern(words);
}

// Returns 0 as InternEntry does.
__attribute__((always_inline)) inline uint32_t FindId(Thread& thread, bool packed) {
  uint64_t key = thread.surroundings->hash + uint64_t{packed};
  const uint32_t bits = EncodeLocks(
      thread, packed, [&](uint64_t word) { key = base::Mix(key * base::kHashMultiplier, word); });
  const uint32_t entry =
      thread.GetWorkspace().access_contexts.Get(key, [&] { return InternEntry(thread, packed); });
  return packed && entry != 0 ? kFirstPacked + (entry << kPackedBits | bits) : entry;
}

base::InternTable::Words EntryOf(uint32_t id) {
  return id < kFirstPacked ? whole_entries.Get(id)
                           : packed_entries.Get((id - kFirstPacked) >> kPackedBits);
}

// The locks held, outermost first.
class LockSet {
 public:
  explicit LockSet(uint32_t id) : bits_(id < kFirstPacked ? 0 : id) {
    const base::InternTable::Words words = EntryOf(id).subspan(2);
    words_ = {std::ranges::find(words, 0) + 1, words.end()};
  }

  size_t Size() const { return words_.size(); }
  bool IsShared(size_t i) const { return words_[i] >> kSharedBit != 0; }
  uint32_t Number(size_t i) const {
    const size_t depth = Size() - 1 - i;
    const uint32_t low = depth < kPackedLocks ? bits_ >> depth * kPackedBitsPerLock : 0;
    return static_cast<uint32_t>(words_[i] << 1 >> 33) | (low & kPackedMask);
  }
  engine::LockUse At(size_t i) const {
    const base::InternTable::Words lock = numbered_locks.Get(Number(i));
    return {.id = {},
            .shared = IsShared(i),
            .presumed = false,
            .annotated = lock[1] >> 32 != 0,
            .stack = static_cast<uint32_t>(words_[i]),
            .name = static_cast<uint32_t>(lock[1]),
            .address = lock[0]};
  }

  // Whether it has the other's lock `i`. By address in the end, since a lock may be renamed.
  bool Has(const LockSet& other, size_t i, bool may_be_shared) const {
    for (size_t j = 0; j < Size(); ++j) {
      if (Number(j) == other.Number(i) && (may_be_shared || !IsShared(j))) return true;
    }
    for (size_t j = 0; j < Size(); ++j) {
      if ((may_be_shared || !IsShared(j)) && At(j).address == other.At(i).address) return true;
    }
    return false;
  }

 private:
  base::InternTable::Words words_;
  uint32_t bits_;
};

}  // namespace

void internal::UpdateAccessContext(Thread& thread) {
  thread.access_context_version = access_context_version;
  if (thread.surroundings->version != thread.access_context_version) [[unlikely]] {
    uint64_t key = thread.surroundings->version = thread.access_context_version;
    EncodeSurroundings(thread, /*with_process_labels=*/false,
                       [&](uint64_t word) { key = base::Mix(key * base::kHashMultiplier, word); });
    thread.surroundings->hash = key;
    thread.surroundings->id = 0;
  }
  if (thread.held.empty()) {
    if (thread.surroundings->id == 0) thread.surroundings->id = FindId(thread, /*packed=*/false);
    thread.access_context = thread.surroundings->id;
    return;
  }
  // Windows are too many to have packed entries of their own.
  thread.access_context = thread.window == nullptr ? FindId(thread, /*packed=*/true) : 0;
  if (thread.access_context == 0) thread.access_context = FindId(thread, /*packed=*/false);
}

uint32_t NumberLock(const engine::LockUse& lock) {
  const uint64_t words[] = {lock.address, Pair(lock.annotated, lock.name)};
  return numbered_locks.Intern(words);
}

AccessContext DescribeAccessContext(uint32_t id) {
  const base::InternTable::Words words = EntryOf(id);
  AccessContext access_context{
      static_cast<TextId>(words[0] >> 32), static_cast<TextId>(words[0]), words[1], {}, {}};
  for (size_t i = 2; words[i] != 0; ++i)
    access_context.labels.push_back(static_cast<TextId>(words[i]));
  const LockSet locks(id);
  for (size_t i = 0; i < locks.Size(); ++i) access_context.locks.push_back(locks.At(i));
  return access_context;
}

bool HoldsAllLocksOf(uint32_t holder, uint32_t needed) {
  const LockSet wanted(needed);
  if (wanted.Size() == 0) return true;
  const LockSet held(holder);
  for (size_t i = 0; i < wanted.Size(); ++i) {
    if (!held.Has(wanted, i, /*may_be_shared=*/wanted.IsShared(i))) return false;
  }
  return true;
}

bool LocksExclude(uint32_t first, uint32_t second, std::span<const uintptr_t> ignored) {
  const LockSet mine(first);
  const LockSet theirs(second);
  for (size_t i = 0; i < mine.Size(); ++i) {
    if (theirs.Has(mine, i, /*may_be_shared=*/!mine.IsShared(i)) &&
        (ignored.empty() || std::ranges::count(ignored, mine.At(i).address) == 0)) {
      return true;
    }
  }
  return false;
}

TextId CurrentTest() { return current_test; }

void SetCurrentTest(TextId test) {
  current_test = test;
  ProcessAccessContextChanged();
  events::TestChanged();
}

void ChangeProcessLabels(const std::function<void(base::Vector<TextId>&)>& change) {
  const std::lock_guard hold(process_labels_lock);
  change(*process_labels);
  ProcessAccessContextChanged();
}

}  // namespace racegate::runtime
