// The records of a page that has few stamps, each on scattered words: one that a thread sorts, or
// fills with the nodes of a tree.
//
// Every granule of the page has a set of those stamps, as a word of bits. A granule is 8 bytes, or
// 4 once a record needs that. The epoch that recorded last owns the sheet, and can ask with no lock
// whether it has been at some bytes before.

#ifndef RACEGATE_ANALYZER_ENGINE_SHEET_H_
#define RACEGATE_ANALYZER_ENGINE_SHEET_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>

#include "analyzer/engine/epoch.h"
#include "analyzer/engine/shape.h"

namespace racegate::engine {

// Absent when it is zero bytes, and has no destructor. Bytes are offsets [begin, end) in the page.
// The page's lock guards it, but for Saw and IsFresh.
class Sheet {
 public:
  static constexpr uint32_t kStamps = 30;

  // Whether a record, or an erasure, can have these edges.
  static bool Fits(uint32_t begin, uint32_t end) { return (begin | end) % (1 << kFineShift) == 0; }

  bool Exists() const { return palette_ != nullptr; }
  // Whether the last new stamp found no room.
  bool Full() const { return palette_->full; }
  void Make();
  void Clear();

  // Whether this epoch has recorded all these bytes with plain accesses, which were writes if it
  // asks for that. Sets that have been freed meanwhile are still mapped, as are all the allocator's
  // small blocks.
  __attribute__((always_inline)) bool Saw(Epoch epoch, uint32_t begin, uint32_t end,
                                          bool writes) const {
    return AskAsOwner(epoch, [&] {
      if (AreFresh(begin, end)) return true;
      const Grid grid = grid_.load(std::memory_order_acquire);
      const Set wanted = Load(standing_in_[writes]);
      for (uint32_t at = begin >> grid.Shift(); at <= (end - 1) >> grid.Shift(); ++at) {
        if ((__atomic_load_n(grid.Sets() + at, __ATOMIC_RELAXED) & wanted) == 0) return false;
      }
      return true;
    });
  }

  // The quick part of Saw: whether the epoch has replaced these bytes. False unless they lie in one
  // piece.
  __attribute__((always_inline)) bool IsFresh(Epoch epoch, uint32_t begin, uint32_t size) const {
    const uint32_t piece = begin / kFreshBytes;
    return begin % kFreshBytes + size <= kFreshBytes &&
           AskAsOwner(epoch, [&] { return (Load(fresh_[piece / 64]) >> piece % 64 & 1) != 0; });
  }

  // From now on, only Saw answers for this byte.
  void Watch(uint32_t offset) { MarkFresh(offset / kFreshBytes, offset / kFreshBytes + 1, false); }

  // May be called with no lock: a prefetch of a stale address does no harm.
  void Prefetch(uint32_t offset) const {
    const Grid grid = Load(grid_);
    if (grid.word == 0) return;
    __builtin_prefetch(grid.Sets() + (offset >> grid.Shift()), 1);
    __builtin_prefetch(__atomic_load_n(&palette_, __ATOMIC_RELAXED));
  }

  // Calls displaces(stamp) for each record on these bytes, takes them from it if so, and records
  // `stamp` on them. Returns false if there is no room for it, or if it does not fit.
  template <typename Displaces>
  bool Record(uint32_t begin, uint32_t end, const Stamp& stamp, History history,
              const Displaces& displaces) {
    const Set seen = StandIns(stamp, history);
    Set present = 0;
    Set any_unseen = 0;
    for (const Set set : SetsTouching(begin, end)) {
      present |= set;
      any_unseen |= (set & seen) == 0 ? 1 : 0;
    }
    if (any_unseen == 0) return true;
    const Set kept = ~Displaced(present, displaces);
    if (!Fits(begin, end)) return false;
    const std::span<Set> sets = SetsOf(begin, end);
    const Set own = Enter(stamp);
    if (own == 0) return false;
    for (Set& set : sets) set = (set & kept) | own;
    return true;
  }

  // The same, for a mask of the bytes of one line.
  template <typename Displaces>
  __attribute__((always_inline)) bool RecordMask(uint32_t line, uint64_t mask, const Stamp& stamp,
                                                 History history, const Displaces& displaces) {
    const uint64_t granule_starts =
        Load(grid_).Shift() == kFineShift ? 0x1111'1111'1111'1111 : 0x0101'0101'0101'0101;
    if (((mask ^ mask << 1) & ~granule_starts) != 0) [[unlikely]] {
      bool recorded = true;
      ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
        const uint32_t first = line * kLineBytes;
        recorded &= Record(first + begin, first + end, stamp, history, displaces);
      });
      return recorded;
    }
    const Set seen = StandIns(stamp, history);
    Lanes present = {};
    Lanes any_unseen = {};
    ForEachLanes(line, mask, seen, [&](const Lanes& sets, const Lanes& unseen) {
      any_unseen |= unseen;
      present |= sets & unseen;
    });
    if (__builtin_reduce_or(any_unseen) == 0) return true;
    const Set displaced = Displaced(__builtin_reduce_or(present), displaces);
    const Set own = Enter(stamp);
    if (own == 0) return false;
    // Entering may have given a dead stamp's bit to this one, but no set has that bit yet.
    ForEachLanes(line, mask, seen, [&](Lanes& sets, const Lanes& unseen) {
      sets = (sets & ~(unseen & displaced)) | (unseen & own);
    });
    return true;
  }

  // Leaves only a plain write on the bytes. Returns false, and changes no record, if it cannot.
  bool Replace(uint32_t begin, uint32_t end, const Stamp& stamp) {
    if (!Fits(begin, end)) return false;
    const std::span<Set> sets = SetsOf(begin, end);
    const Set own = Enter(stamp);
    if (own == 0) return false;
    std::ranges::fill(sets, own);
    MarkFresh((begin + kFreshBytes - 1) / kFreshBytes, end / kFreshBytes, true);
    return true;
  }

  // The bytes must fit.
  void Erase(uint32_t begin, uint32_t end) {
    std::ranges::fill(SetsOf(begin, end), 0);
    MarkFresh(begin / kFreshBytes, (end + kFreshBytes - 1) / kFreshBytes, false);
  }

  // Calls visit(stamp, begin, end) for each run of each record.
  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    const Grid grid = Load(grid_);
    uint32_t begins[kStamps] = {};
    Set open = 0;
    for (uint32_t at = 0; at <= kPageBytes; at += 1U << grid.Shift()) {
      const Set set = at < kPageBytes ? grid.Sets()[at >> grid.Shift()] : 0;
      for (Set changed = set ^ open; changed != 0; changed &= changed - 1) {
        const int i = std::countr_zero(changed);
        if ((open >> i & 1) != 0) visit(palette_->stamps[i], begins[i], at);
        begins[i] = at;
      }
      open = set;
    }
  }

 private:
  using Set = uint32_t;
  using Lanes = Set __attribute__((vector_size(16)));

  static constexpr uint32_t kCoarseShift = 3;
  static constexpr uint32_t kFineShift = 2;
  static constexpr uint32_t kFreshBytes = 16;

  // One word, so that a reader with no lock never pairs the sets with another's size of granule.
  struct Grid {
    Set* Sets() const { return std::bit_cast<Set*>(word & ~uintptr_t{3}); }
    uint32_t Shift() const { return word & 3; }
    std::span<Set> All() const { return {Sets(), kPageBytes >> Shift()}; }

    uintptr_t word;
  };

  struct Palette {
    Set used;  // Some may have lost all their bytes.
    bool full;
    uint8_t guesses[27];  // By site: the index that it had last.
    Stamp stamps[kStamps];
  };

  template <typename T>
  static T Load(const std::atomic<T>& value) {
    return value.load(std::memory_order_relaxed);
  }

  // A sequence lock. While the owner stays, a bit keeps its meaning and the sets their place.
  template <typename Question>
  __attribute__((always_inline)) bool AskAsOwner(Epoch epoch, const Question& question) const {
    const uint64_t version = version_.load(std::memory_order_acquire);
    if (owner_.load(std::memory_order_acquire) != epoch || !question()) return false;
    std::atomic_thread_fence(std::memory_order_acquire);
    return Load(version_) == version;
  }

  Set StandIns(const Stamp& stamp, History history) const {
    const bool any = history == History::kKeep && Load(owner_) == stamp.epoch;
    return any ? Load(standing_in_[Writes(stamp.site)]) : 0;
  }

  std::span<Set> SetsTouching(uint32_t begin, uint32_t end) const {
    const Grid grid = Load(grid_);
    return {grid.Sets() + (begin >> grid.Shift()), grid.Sets() + ((end - 1) >> grid.Shift()) + 1};
  }

  // Those of exactly these bytes, which must fit.
  std::span<Set> SetsOf(uint32_t begin, uint32_t end) {
    if ((begin | end) % (1 << Load(grid_).Shift()) != 0) [[unlikely]]
      Refine();
    return SetsTouching(begin, end);
  }

  // Calls visit(sets, unseen) for the granules of a line, four at a time. A lane of `unseen` is all
  // ones if its granule is in the mask and has none of the stamps in `seen`.
  template <typename Visitor>
  __attribute__((always_inline)) void ForEachLanes(uint32_t line, uint64_t mask, Set seen,
                                                   const Visitor& visit) const {
    const Grid grid = Load(grid_);
    const Lanes bits = grid.Shift() == kFineShift ? Lanes{1, 1 << 4, 1 << 8, 1 << 12}
                                                  : Lanes{1, 1 << 8, 1 << 16, 1 << 24};
    auto* sets = reinterpret_cast<Lanes*>(grid.Sets() + (line * kLineBytes >> grid.Shift()));
    for (uint32_t byte = 0; byte < kLineBytes; byte += 4 << grid.Shift(), ++sets) {
      visit(*sets,
            Lanes((bits & static_cast<Set>(mask >> byte)) != 0) & Lanes((*sets & seen) == 0));
    }
  }

  template <typename Displaces>
  __attribute__((always_inline)) Set Displaced(Set present, const Displaces& displaces) const {
    Set displaced = 0;
    for (; present != 0; present &= present - 1) {
      if (displaces(palette_->stamps[std::countr_zero(present)])) displaced |= present & -present;
    }
    return displaced;
  }

  // Makes the stamp's epoch the owner, and returns its bit, or zero if there is no room.
  Set Enter(const Stamp& stamp) {
    if (Load(owner_) != stamp.epoch) TakeOver(stamp.epoch);
    const Set guess = palette_->guesses[PlaceOf(stamp.site) % std::size(palette_->guesses)];
    return (palette_->used >> guess & 1) != 0 && palette_->stamps[guess] == stamp ? Set{1} << guess
                                                                                  : Find(stamp);
  }

  // False for the few that need two words.
  __attribute__((always_inline)) bool AreFresh(uint32_t begin, uint32_t end) const {
    const uint32_t first = begin / kFreshBytes;
    return static_cast<uint32_t>(std::countr_one(Load(fresh_[first / 64]) >> first % 64)) >
           (end - 1) / kFreshBytes - first;
  }

  void MarkFresh(uint32_t first, uint32_t last, bool fresh) {
    for (; first < last; first = (first | 63) + 1) {
      std::atomic<uint64_t>& word = fresh_[first / 64];
      const uint64_t bits = BitRange(first % 64, std::min(last - first / 64 * 64, 64U));
      word.store(fresh ? Load(word) | bits : Load(word) & ~bits, std::memory_order_relaxed);
    }
  }

  void TakeOver(Epoch epoch);
  void FindStandIns(Epoch owner);
  Set Find(const Stamp& stamp);
  Set Admit(const Stamp& stamp);
  void Refine();

  Palette* palette_;
  std::atomic<Grid> grid_;
  std::atomic<Set> standing_in_[2];  // The owner's stamps that stand for a read, and for a write.

  // In its page, these fill one cache line, which is all that IsFresh reads.
  std::atomic<uint64_t> version_;  // Rises whenever the owner is set, even to the same.
  std::atomic<Epoch> owner_;
  // What the owner has replaced. It answers for a new heap block with no look at the sets.
  std::atomic<uint64_t> fresh_[kPageBytes / kFreshBytes / 64];
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHEET_H_
