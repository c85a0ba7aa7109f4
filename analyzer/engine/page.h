// The history of 4 KiB of the program's memory.
//
// A record is a stamp and the bytes that it applies to. Records may overlap. Each is an access that
// really happened, so keeping one too long is harmless; all that matters is that none is dropped
// while it could be the only witness of a race.
//
// Long runs are kept as spans, and the rest in a list for each 64-byte line. Those lists are too
// dear for bulk data that is used piecemeal, so such a page becomes lean (see race_check.h) and is
// packed, into a sheet or into cells. A packed page has no spans, and its lists hold only leases
// and what did not fit.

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
#include "analyzer/engine/cells.h"
#include "analyzer/engine/epoch.h"
#include "analyzer/engine/line.h"
#include "analyzer/engine/shape.h"
#include "analyzer/engine/sheet.h"
#include "analyzer/engine/span_list.h"

namespace racegate::engine {

inline constexpr uint32_t kTagBytes = 16;

// Something that lives at an address, such as a sync object. Its owner derives from this.
struct Resident {
  Resident* next = nullptr;
  uint16_t offset = 0;
  uint8_t kind = 0;
  bool watched = false;  // Whether plain writes to its first byte are announced.
};

// Ready when it is zero bytes. `lock` guards everything in it, residents included.
struct alignas(64) Page {
  enum class Packing : uint8_t { kNone, kSheet, kCells };

  base::SpinLock lock;
  bool listed : 1;  // In its table's bitmap of the pages in use.
  bool raced : 1;
  bool has_leases : 1;  // Or had, since it was last erased whole.
  uint8_t reviews : 2;
  bool lean;
  Packing packing;
  uint16_t checks_to_review;
  SpanList spans;
  uint64_t used_lines;
  uint64_t occupied_lines;
  uint32_t untagged_free;  // The owner's, for a page that has no tags.

  // What is read with no lock lies apart from it, so as not to wait for whoever held it last.
  alignas(64) Line* lines;  // Null, or all of them.
  Resident** residents;     // Null, or one chain for each line.
  uint64_t* tags;  // Null, or a word of the owner's for every kTagBytes; zero unless it sets one.
  std::atomic<Cells*> cells;
  // Written under the lock. It may be read without, as a hint.
  std::atomic<uint64_t> watched_lines;
  Sheet sheet;

  // Relaxed: exact under the lock, and only for prefetching without it.
  Cells* GetCells() const { return cells.load(std::memory_order_relaxed); }

  // Relaxed, as is IsLean: a neighbour asks with no lock, to guess how it will be used itself.
  bool IsDense() const {
    return std::popcount(__atomic_load_n(&used_lines, __ATOMIC_RELAXED)) >= int{kLines / 2};
  }
  bool IsLean() const { return __atomic_load_n(&lean, __ATOMIC_RELAXED); }

  void NoteRace() {
    raced = true;
    lean = false;
  }

  bool HasRecords() const {
    return spans.Size() != 0 || used_lines != 0 || packing != Packing::kNone;
  }

  // Counts one small access, after it is recorded. Now and then that decides whether the page is
  // lean, and how it is packed. `address` is the page's.
  void NoteUse(uintptr_t address, bool may_use_cells) {
    if (checks_to_review-- == 0 || (packing == Packing::kSheet && sheet.Full())) [[unlikely]]
      Review(address, may_use_cells);
  }
  // Returns false if so much is left in the lists that most accesses would have to search both.
  bool Pack(Packing wanted);
  void Unpack();

  // Calls visit_shape(stamp, shape) or visit(stamp, line, mask) for each part of each record.
  template <typename ShapeVisitor, typename MaskVisitor>
  void ForEachRecord(const ShapeVisitor& visit_shape, const MaskVisitor& visit) const {
    for (const SpanRecord& span : spans) visit_shape(span.stamp, span.shape);
    for (uint64_t rest = used_lines; rest != 0; rest &= rest - 1) {
      const uint32_t line = std::countr_zero(rest);
      lines[line].ForEach([&](const Stamp& stamp, uint64_t mask) { visit(stamp, line, mask); });
    }
    if (packing == Packing::kCells) GetCells()->ForEach(visit);
    if (packing != Packing::kSheet) return;
    sheet.ForEach([&](const Stamp& stamp, uint32_t begin, uint32_t end) {
      visit_shape(stamp, Shape::Run(begin, end));
    });
  }

  // May move small spans to the lines.
  Line& UseLine(uint32_t line) {
    if (lines == nullptr) [[unlikely]] {
      MakeLines();
      SpillSmallSpans();
    }
    used_lines |= uint64_t{1} << line;
    return lines[line];
  }

  void DropLine(uint32_t line) {
    lines[line].Clear();
    used_lines &= ~(uint64_t{1} << line);
  }

  const Line* PeekLine(uint32_t offset) const {
    const Line* all = __atomic_load_n(&lines, __ATOMIC_ACQUIRE);
    return all != nullptr ? all + offset / kLineBytes : nullptr;
  }

  // Whether a shape belongs in the lines. Until there are enough, small ones are spans too, which
  // spares a large buffer the cost of lines for the sake of a few odd bytes.
  bool WantsLines(const Shape& shape) const {
    const uint32_t extent = shape.High() - shape.Low();
    return lean ? extent < kPageBytes / 2 || (shape.count > 1 && shape.count <= kLines)
                : extent <= kSmallBytes && (lines != nullptr || spans.Size() >= kSmallSpans);
  }

  // Rewrites a span as line records.
  void Spill(const SpanRecord& span);
  // Removes bytes [begin, end) from every record.
  void Erase(uint32_t begin, uint32_t end);
  // The same, and leaves a record of `stamp` on them.
  void Replace(uintptr_t address, uint32_t begin, uint32_t end, const Stamp& stamp);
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

  // Whether a watched resident is at one of these bytes.
  bool Watches(uint32_t line, uint64_t mask) const {
    if ((WatchedLines() >> line & 1) == 0) return false;
    for (const Resident* resident = residents[line]; resident != nullptr;
         resident = resident->next) {
      if (resident->watched && (mask >> resident->offset % kLineBytes & 1) != 0) return true;
    }
    return false;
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
  void Review(uintptr_t address, bool may_use_cells);
  void SpillSmallSpans();
  void MakeLines();
  void DropLines();
  void DropPacked();
  Packing BestPacking() const;
  uint64_t AddPacked(uint32_t line, uint64_t mask, const Stamp& stamp);
  void MakeTags();
  void SettleLeases(const Shape& shape);
  void EraseSpans(const Shape& erased);
};
static_assert(sizeof(Page) == 3 * 64);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_PAGE_H_
