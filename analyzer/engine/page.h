// The history of 4 KiB of the program's memory.
//
// A record is a stamp and the bytes that it applies to: a span, which is a region and so costs the
// same for a page as for a word, or a mask over one 64-byte line. Records may overlap. Each is an
// access that really happened, so keeping one too long is harmless; all that matters is that none
// is dropped while it could be the only witness of a race.

#ifndef RACEGATE_ANALYZER_ENGINE_PAGE_H_
#define RACEGATE_ANALYZER_ENGINE_PAGE_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/epoch.h"
#include "analyzer/engine/line.h"
#include "analyzer/engine/region.h"

namespace racegate::engine {

inline constexpr uint32_t kPageBytes = 4096;
inline constexpr uint32_t kTagBytes = 16;
inline constexpr uint32_t kLines = kPageBytes / kLineBytes;

// Bits [begin, end) of a word, where begin < end <= 64.
constexpr uint64_t BitRange(uint32_t begin, uint32_t end) {
  return (~uint64_t{0} >> (64 - (end - begin))) << begin;
}

// Calls visit(begin, end) for each run of set bits, in ascending order.
template <typename Visitor>
inline void ForEachBitRun(uint64_t bits, const Visitor& visit) {
  while (bits != 0) {
    const uint64_t past_run = bits + (bits & -bits);
    visit(static_cast<uint32_t>(std::countr_zero(bits)),
          static_cast<uint32_t>(std::countr_zero(past_run)));
    bits &= past_run;
  }
}

// The part of a region that lies in one page. A single run lies wholly inside it; the first and
// last of several may stick out, and those bytes do not count.
struct Shape {
  int16_t begin;
  uint16_t size;
  uint16_t stride;
  uint16_t count;

  static Shape Run(uint32_t begin, uint32_t end) {
    return {static_cast<int16_t>(begin), static_cast<uint16_t>(end - begin), 0, 1};
  }
  // Regions here count from one page below, so that they are never negative.
  static Shape Of(const Region& region);
  Region AsRegion() const {
    return {static_cast<uintptr_t>(begin + int{kPageBytes}), size, stride, count};
  }

  uint32_t Low() const { return std::max<int>(begin, 0); }
  uint32_t High() const { return std::min<int>(begin + (count - 1) * stride + size, kPageBytes); }
  bool Near(const Shape& other) const { return Low() < other.High() && other.Low() < High(); }
  // The lines from its first byte to its last.
  uint64_t Lines() const { return BitRange(Low() / kLineBytes, (High() - 1) / kLineBytes + 1); }
  // Its bytes in a line that is one of Lines().
  uint64_t Mask(uint32_t line) const {
    if (count > 1) return StridedMask(line);
    const uint32_t first = line * kLineBytes;
    return BitRange(std::max<uint32_t>(begin, first) - first,
                    std::min<uint32_t>(begin + size - first, kLineBytes));
  }
  // False only if the two have no byte in common.
  bool MayMeet(const Shape& other) const;

  bool operator==(const Shape&) const = default;

 private:
  uint64_t StridedMask(uint32_t line) const;
};

struct SpanRecord {
  Stamp stamp;
  Shape shape;
};

// An unordered list in one block. It is empty when it is zero bytes, and has no destructor.
class SpanList {
 public:
  using Record = SpanRecord;

  uint32_t Size() const { return block_ != nullptr ? block_->size : 0; }
  // NOLINTBEGIN(readability-identifier-naming): the names that a range-for calls.
  Record* begin() const { return block_ != nullptr ? block_->Records() : nullptr; }
  Record* end() const { return begin() + Size(); }
  // NOLINTEND(readability-identifier-naming)

  void Add(const Record& record) {
    if (block_ == nullptr || block_->size == block_->capacity) [[unlikely]]
      Grow();
    block_->Records()[block_->size++] = record;
  }

  // Calls keep(record) once for each, and removes those for which it is false.
  template <typename Keep>
  __attribute__((always_inline)) void Filter(const Keep& keep) {
    if (block_ == nullptr) return;
    Record* first = block_->Records();
    Record* last = first + block_->size;
    for (Record* record = last; record != first;) {
      if (!keep(*--record)) *record = *--last;
    }
    block_->size = last - first;
  }

  void Clear() {
    if (block_ != nullptr) base::Deallocate(block_, BytesFor(block_->capacity));
    block_ = nullptr;
  }

 private:
  struct Block {
    uint32_t size;
    uint32_t capacity;
    Record* Records() { return reinterpret_cast<Record*>(this + 1); }
  };

  static size_t BytesFor(uint32_t capacity) {
    return base::RoundUpToBlock(sizeof(Block) + capacity * sizeof(Record));
  }

  __attribute__((noinline)) void Grow() {
    const uint32_t size = Size();
    const size_t bytes = BytesFor(std::max<uint32_t>(size + 1, 2));
    auto* grown = new (base::Allocate(bytes))
        Block{size, static_cast<uint32_t>((bytes - sizeof(Block)) / sizeof(Record))};
    std::copy(begin(), end(), grown->Records());
    Clear();
    block_ = grown;
  }

  Block* block_;
};

// Something that lives at an address, such as a sync object. Its owner derives from this.
struct Resident {
  Resident* next = nullptr;
  uint16_t offset = 0;
  uint8_t kind = 0;
  bool watched = false;  // Whether plain writes to its first byte are announced.
};

// Ready when it is zero bytes. `lock` guards everything in it, residents included.
struct alignas(64) Page {
  base::SpinLock lock;
  bool listed;  // In its table's bitmap of the pages in use.
  bool raced;
  bool has_leases;  // Or had, since it was last erased whole.
  bool lean;        // See race_check.h.
  uint16_t line_checks;
  SpanList spans;
  Line* lines;  // Null, or all of them.
  uint64_t used_lines;
  Resident** residents;  // Null, or one chain for each line.
  uint64_t occupied_lines;
  uint64_t* tags;  // Null, or a word of the owner's for every kTagBytes; zero unless it sets one.
  // Written under the lock. It may be read without, as a hint.
  std::atomic<uint64_t> watched_lines;

  // May move small spans to the lines.
  Line& UseLine(uint32_t line) {
    if (lines == nullptr) [[unlikely]] {
      MakeLines();
      SpillSpans(kSmallBytes);
    }
    used_lines |= uint64_t{1} << line;
    return lines[line];
  }

  const Line* PeekLine(uint32_t offset) const {
    const Line* all = __atomic_load_n(&lines, __ATOMIC_ACQUIRE);
    return all != nullptr ? all + offset / kLineBytes : nullptr;
  }

  // Whether a shape belongs in the lines. Until there are enough, small ones are spans too, which
  // spares a large buffer the cost of lines for the sake of a few odd bytes.
  bool WantsLines(const Shape& shape) const {
    const uint32_t extent = shape.High() - shape.Low();
    return lean ? extent < kPageBytes / 2
                : extent <= kSmallBytes && (lines != nullptr || spans.Size() >= kSmallSpans);
  }

  // Rewrites spans as line records: one, or those of up to this extent.
  void Spill(const SpanRecord& span);
  void SpillSpans(uint32_t extent);
  // Removes bytes [begin, end) from every record.
  void Erase(uint32_t begin, uint32_t end);
  // The same, and leaves a record of `stamp` on them.
  void Replace(uint32_t begin, uint32_t end, const Stamp& stamp);
  // Adds a span as it is, and moves others to the lines if there are many.
  void AddSpan(const SpanRecord& span);

  Resident* Find(uint32_t offset, uint8_t kind) const {
    if (residents == nullptr) return nullptr;
    Resident* resident = residents[offset / kLineBytes];
    while (resident != nullptr && (resident->offset != offset || resident->kind != kind)) {
      resident = resident->next;
    }
    return resident;
  }

  void Attach(Resident& resident);

  // Tags cost less than residents where most of a page needs one, and are written with no search.
  void SetTag(uint32_t offset, uint64_t tag) {
    if (tags == nullptr) [[unlikely]]
      MakeTags();
    tags[offset / kTagBytes] = tag;
  }
  // Those at multiples of kTagBytes in [begin, end).
  std::span<uint64_t> Tags(uint32_t begin, uint32_t end) const {
    if (tags == nullptr) return {};
    return {tags + (begin + kTagBytes - 1) / kTagBytes, tags + (end + kTagBytes - 1) / kTagBytes};
  }

  // Calls leaves(resident) for each in [begin, end). True detaches it, and it may be gone by then.
  template <typename Leaves>
  void SweepResidents(uint32_t begin, uint32_t end, const Leaves& leaves) {
    for (uint64_t rest = occupied_lines & Shape::Run(begin, end).Lines(); rest != 0;
         rest &= rest - 1) {
      const int line = std::countr_zero(rest);
      bool watched = false;
      for (Resident** link = &residents[line]; *link != nullptr;) {
        Resident& resident = **link;
        Resident* next = resident.next;
        if (resident.offset >= begin && resident.offset < end && leaves(resident)) {
          *link = next;
        } else {
          watched |= resident.watched;
          link = &resident.next;
        }
      }
      const uint64_t others = ~(uint64_t{1} << line);
      if (residents[line] == nullptr) occupied_lines &= others;
      if (!watched) watched_lines.store(WatchedLines() & others, std::memory_order_relaxed);
    }
  }

  // Relaxed: exact under the lock, and only a hint without it.
  uint64_t WatchedLines() const { return watched_lines.load(std::memory_order_relaxed); }

  // Whether the invariants in this file hold.
  bool SelfCheck() const;

 private:
  static constexpr uint32_t kSmallBytes = 2 * kLineBytes;
  static constexpr uint32_t kSmallSpans = 10;
  static constexpr uint32_t kManySpans = 42;

  template <typename Chosen>
  void SpillIf(const Chosen& chosen);
  void MakeLines();
  void MakeTags();
  void SettleLeases(const Shape& shape);
  void EraseSpans(const Shape& erased);
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_PAGE_H_
