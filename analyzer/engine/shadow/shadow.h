// The history of the program's memory, against which each access is checked.
//
// A record is a stamp and a set of bytes. Records may overlap. Each is an access that really
// happened, so keeping one too long is harmless; all that matters is that none is dropped while it
// could be the only witness of a race. stamp.h has the rule for that.
//
// A byte's records are in exactly one place, the coarsest that its use allows:
//
//   its chunk's spans   for 256 KiB, as long as only accesses of many pages have touched its page
//   its page's spans    for 4 KiB, once the page has been detached from its chunk
//   its line            for 64 bytes, while its page is used a few bytes at a time
//
// Any thread may use the shadow. Addresses must be below kAddressLimit.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_SHADOW_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_SHADOW_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>

#include "analyzer/base/address_map.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/page.h"
#include "analyzer/engine/shadow/reservations.h"

namespace racegate::engine {

// A line whose lock is held. Whoever asked for it unlocks it.
struct LockedLine {
  template <Ordering Order>
  __attribute__((always_inline)) void Check(uint64_t mask, const Stamp& stamp, Order& order) const {
    if (KindOf(stamp.site) == AccessKind::kWrite) {
      if (Attachments* attached = FindAttachments()) [[unlikely]]
        order.Overwritten(stamp.site, *attached, address, mask);
    }
    line->Check(address, mask, stamp, order);
  }

  // As Line::CheckAll.
  template <Ordering Order>
  void CheckAll(std::span<const LineAccess> accesses, const Stamp& stamp, Order& order) const {
    for (const auto [mask, site] : accesses) {
      Attachments* attached = FindAttachments();
      if (attached == nullptr) [[likely]]
        break;
      if (Writes(site)) order.Overwritten(site, *attached, address, mask);
    }
    line->CheckAll(address, accesses, stamp, order);
    page->NoteSmallUse();
  }

  Attachments* FindAttachments() const { return page->FindAttachments(LineIndex(address)); }
  Attachments& MakeAttachments() const { return page->MakeAttachments(LineIndex(address)); }
  void Unlock() const { line->lock.unlock(); }

  Page* page = nullptr;
  Line* line = nullptr;
  uintptr_t address = 0;
};

class Shadow {
 public:
  // Checks an access against the records, and records it.
  template <Ordering Order>
  __attribute__((always_inline)) void Check(const Region& bytes, const Stamp& stamp, Order& order) {
    if (bytes.count == 1 && bytes.begin % kLineBytes + bytes.size <= kLineBytes) {
      if (const LockedLine locked = TryLockLine(bytes.begin); locked.line != nullptr) {
        locked.Check(BitRange(0, bytes.size) << bytes.begin % kLineBytes, stamp, order);
        locked.Unlock();
        locked.page->NoteSmallUse();
        return;
      }
    }
    CheckPieces(bytes, stamp, order);
  }

  // The same for bytes [begin, end), in those of their chunks that have been used. That is enough
  // if Replace or Erase follows, and takes no time for a huge range that is mostly untouched.
  template <Ordering Order>
  void CheckUsedChunks(uintptr_t begin, uintptr_t end, const Stamp& stamp, Order& order) {
    chunks_.ForEach(begin, end, [&](const Chunk&, uintptr_t low, uintptr_t high) {
      CheckPieces({low, high - low}, stamp, order);
    });
  }

  // Removes bytes [begin, end) from every record.
  void Erase(uintptr_t begin, uintptr_t end);

  // The same, and then as Check. It calls last_chance(), with no lock held, before it removes any
  // record that may not precede the access.
  template <Ordering Order, typename LastChance = void (*)()>
  void Replace(
      uintptr_t begin, uintptr_t end, const Stamp& stamp, Order& order,
      const LastChance& last_chance = [] {}) {
    for (const bool small = end - begin < kPageBytes; small && begin < end;) {
      const LockedLine locked = TryLockLine(begin);
      if (locked.line == nullptr) break;
      const bool erased = locked.line->EraseIfPreceding(LineMask(begin, end), order);
      if (erased) locked.line->Add(stamp, LineMask(begin, end));
      locked.Unlock();
      if (!erased) break;
      begin = locked.address + kLineBytes;
    }
    if (begin >= end) return;
    last_chance();
    Erase(begin, end);
    if (end - begin < kLeastReserved) return CheckPieces({begin, end - begin}, stamp, order);
    Reserve(begin, end, stamp);
    CheckUsedChunks(begin, end, stamp, order);
  }

  // Turns the address's page to lines if need be.
  __attribute__((always_inline)) LockedLine LockLine(uintptr_t address) {
    LockedLine locked = TryLockLine(address);
    if (locked.line == nullptr) [[unlikely]]
      std::tie(locked.page, locked.line) = MakeAndLockLine(address);
    return locked;
  }

  // Calls visit(locked line, mask of the bytes) for the lines of [begin, end) with attachments.
  template <typename Visitor>
  void ForEachAttachedLine(uintptr_t begin, uintptr_t end, const Visitor& visit) {
    ForEachDetachedPage(begin, end, [&](Page& page, uintptr_t low, uintptr_t high) {
      if (!page.HasEverHadAttachments()) return;
      for (; low < high; low = RoundDown(low, kLineBytes) + kLineBytes) {
        if (page.FindAttachments(LineIndex(low)) == nullptr) continue;
        const LockedLine locked = LockLine(low);
        visit(locked, LineMask(low, high));
        locked.Unlock();
      }
    });
  }

  // Calls visit(stamp, begin, end) for each run in [begin, end) of each record that is `wanted`.
  // Both run under locks of the shadow.
  template <typename Wanted, typename Visitor>
  void ForEachRecord(uintptr_t begin, uintptr_t end, const Wanted& wanted, const Visitor& visit) {
    const auto visit_spans = [&](const SpanList& spans, uintptr_t low, uintptr_t high) {
      for (const Span& span : spans.All()) {
        if (!wanted(span.stamp)) continue;
        ForEachPieceIn(span.Bytes(low), low, high, [&](const Region& piece) {
          ForEachRun(piece, [&](uintptr_t from, uintptr_t to) { visit(span.stamp, from, to); });
        });
      }
    };
    chunks_.ForEach(begin, end, [&](Chunk& chunk, uintptr_t low, uintptr_t high) {
      const std::lock_guard hold(chunk.lock);
      ForEachPiece<kPageBytes>({low, high - low}, [&](const Region& part) {
        Page& page = chunk.pages[PageIndex(part.begin)];
        const std::lock_guard hold_page(page.lock);
        if (!page.HasLines())
          return visit_spans(page.detached ? page.spans : chunk.spans, part.begin, part.End());
        ForEachLine(part, [&](uintptr_t address, uint64_t part_mask) {
          Line& line = *page.LockLine(LineIndex(address));
          const std::lock_guard hold_line(line.lock, std::adopt_lock);
          line.SettleLeases(part_mask);
          line.ForEach([&](const Stamp& other, uint64_t mask) {
            if (!wanted(other)) return;
            ForEachBitRun(mask & part_mask, [&](uint32_t first, uint32_t last) {
              visit(other, address + first, address + last);
            });
          });
          return true;
        });
      });
    });
  }

  // These take no lock, so they are exact only for a thread that is ordered after the last change.

  bool MayHaveRecords(uintptr_t begin, uintptr_t end) const;
  bool HasLines(uintptr_t address) const {
    const Page* page = FindPage(address);
    return page != nullptr && page->HasLines();
  }
  // As Page::StaysInLines.
  bool WouldStayInLines(uintptr_t address) {
    Page* page = FindPage(address);
    return page != nullptr && page->StaysInLines();
  }
  bool HasAttachments(uintptr_t address) const {
    const Page* page = FindPage(address);
    return page != nullptr && page->FindAttachments(LineIndex(address)) != nullptr;
  }
  void Prefetch(uintptr_t address) const {
    if (const Page* page = FindPage(address)) page->Prefetch(LineIndex(address));
  }
  void PrefetchOverflow(uintptr_t address) const {
    if (const Page* page = FindPage(address)) page->PrefetchOverflow(LineIndex(address));
  }
  // With the line's first attachment.
  void PrefetchAttached(uintptr_t address) const {
    const Page* page = FindPage(address);
    if (page == nullptr) return;
    page->Prefetch(LineIndex(address));
    const Attachments* attachments = page->FindAttachments(LineIndex(address));
    if (attachments == nullptr) return;
    const uintptr_t first = std::bit_cast<uintptr_t>(attachments->First());
    __builtin_prefetch(std::bit_cast<const void*>(first), 1);
    __builtin_prefetch(std::bit_cast<const void*>(first + 64), 1);
  }

 private:
  // Ready when it is zero bytes. What its spans say of a detached page does not count.
  struct Chunk {
    base::SpinLock lock;
    std::atomic<bool> used;          // Whether it has had spans since it was last erased whole.
    std::atomic<uint64_t> detached;  // One bit for each page. Written under the lock.
    SpanList spans;
    alignas(64) Page pages[kPagesPerChunk];

    // Relaxed: a page's own flag decides.
    uint64_t Detached() const { return detached.load(std::memory_order_relaxed); }
  };

  // An access over fewer bytes than this goes to its pages. A larger one does once the chunk has so
  // many spans, for each page of the access, that searching them would take longer.
  static constexpr uint64_t kLeastChunkExtent = 4 * kPageBytes;
  static constexpr uint32_t kMostChunkSpansPerPage = 16;

  static constexpr uint64_t kLeastReserved = 64 * kChunkBytes;

  Chunk& ChunkAt(uintptr_t address) {
    Chunk* chunk = chunks_.Find(address);
    return chunk != nullptr ? *chunk : MakeChunk(address);
  }
  Chunk& MakeChunk(uintptr_t address);
  // Makes the chunks that [begin, end) covers only in part, and reserves the rest.
  void Reserve(uintptr_t begin, uintptr_t end, const Stamp& stamp);
  void EndReservations(uintptr_t begin, uintptr_t end);

  Page* FindPage(uintptr_t address) const {
    Chunk* chunk = chunks_.Find(address);
    return chunk != nullptr ? &chunk->pages[PageIndex(address)] : nullptr;
  }

  __attribute__((always_inline)) LockedLine TryLockLine(uintptr_t address) const {
    Page* page = FindPage(address);
    return {page, page != nullptr ? page->LockLine(LineIndex(address)) : nullptr,
            RoundDown(address, kLineBytes)};
  }
  // A pair comes back in registers.
  std::pair<Page*, Line*> MakeAndLockLine(uintptr_t address);

  // Detaches the page if need be. The caller unlocks it.
  static Page& LockPage(Chunk& chunk, uintptr_t address);
  static void EraseInPage(Chunk& chunk, uintptr_t begin, uintptr_t end);
  static void EraseWholePages(Chunk& chunk, uintptr_t begin, uintptr_t end);

  // Calls visit(page, low, high) for each part of [begin, end), with no lock held.
  template <typename Visitor>
  void ForEachDetachedPage(uintptr_t begin, uintptr_t end, const Visitor& visit) const {
    chunks_.ForEach(begin, end, [&](Chunk& chunk, uintptr_t low, uintptr_t high) {
      for (uint64_t rest = chunk.Detached() & PageMask(low, high); rest != 0; rest &= rest - 1) {
        const uint32_t index = std::countr_zero(rest);
        const uintptr_t page = RoundDown(low, kChunkBytes) + index * kPageBytes;
        visit(chunk.pages[index], std::max(low, page), std::min(high, page + kPageBytes));
      }
    });
  }

  template <Ordering Order>
  __attribute__((noinline)) void CheckPieces(const Region& bytes, const Stamp& stamp,
                                             Order& order) {
    const bool large = bytes.End() - bytes.begin >= kLeastChunkExtent &&
                       (bytes.count >= 8 || bytes.size >= kPageBytes / 2);
    const bool small = bytes.size <= 2 * kLineBytes && bytes.count <= 64;
    ForEachPiece<kChunkBytes>(bytes, [&](const Region& piece) {
      Chunk& chunk = ChunkAt(piece.begin);
      const uint64_t pages = large ? CheckInChunk(chunk, piece, stamp, order) : ~uint64_t{0};
      if (pages == 0) return;
      ForEachPiece<kPageBytes>(piece, [&](const Region& part) {
        if ((pages >> PageIndex(part.begin) & 1) != 0)
          CheckInPage(chunk, part, small, stamp, order);
      });
    });
  }

  // Returns the pages that are left to check.
  template <Ordering Order>
  static uint64_t CheckInChunk(Chunk& chunk, const Region& bytes, const Stamp& stamp,
                               Order& order) {
    const uint64_t touched = PageMask(bytes.begin, bytes.End());
    if ((touched & ~chunk.Detached()) == 0) return touched;
    const std::lock_guard hold(chunk.lock);
    const uint64_t pages = touched & ~chunk.Detached();
    if (chunk.spans.Size() > kMostChunkSpansPerPage * std::max(std::popcount(touched), 4))
      return touched;
    RACEGATE_COUNT("shadow: check on a chunk's spans");
    chunk.used.store(true, std::memory_order_relaxed);
    chunk.spans.Check(bytes, pages, stamp, order);
    return touched & ~pages;
  }

  // `small` is said of the whole access, since even a large one may have only a few bytes here.
  static bool NoteUse(Page& page, const Region& bytes, bool small) {
    if (small) return page.NoteSmallUse();
    return bytes.End() - bytes.begin >= kPageBytes / 2 && page.NoteLargeUse();
  }

  // A check that is interrupted by a change of form starts again, which records nothing twice.
  template <Ordering Order>
  __attribute__((always_inline)) static void CheckInPage(Chunk& chunk, const Region& bytes,
                                                         bool small, const Stamp& stamp,
                                                         Order& order) {
    const uintptr_t address = RoundDown(bytes.begin, kPageBytes);
    Page& page = chunk.pages[PageIndex(address)];
    const auto check_line = [&](uintptr_t line, uint64_t mask) __attribute__((always_inline)) {
      const LockedLine locked{&page, page.LockLine(LineIndex(line)), line};
      if (locked.line == nullptr) return false;
      locked.Check(mask, stamp, order);
      locked.Unlock();
      return true;
    };
    if (page.HasLines()) page.PrefetchWithOverflows(LinesOf(bytes));
    while (!page.HasLines() || !ForEachLine(bytes, check_line)) {
      if (CheckInPageSpans(chunk, bytes, small, stamp, order)) return;
    }
    if (NoteUse(page, bytes, small)) [[unlikely]] {
      const std::lock_guard hold(page.lock);
      page.TurnToSpans(address);
    }
  }

  // Returns false if the page has lines.
  template <Ordering Order>
  __attribute__((noinline)) static bool CheckInPageSpans(Chunk& chunk, const Region& bytes,
                                                         bool small, const Stamp& stamp,
                                                         Order& order) {
    Page& page = LockPage(chunk, bytes.begin);
    const std::lock_guard hold(page.lock, std::adopt_lock);
    if (page.HasLines()) return false;
    if (NoteUse(page, bytes, small) || page.HasTooManySpans(SlotOf(stamp.epoch))) {
      page.TurnToLines(RoundDown(bytes.begin, kPageBytes));
      return false;
    }
    RACEGATE_COUNT("shadow: check on a page's spans");
    page.spans.Check(bytes, uint64_t{1} << PageIndex(bytes.begin), stamp, order);
    return true;
  }

  base::AddressMap<Chunk> chunks_;
  Reservations reservations_;  // They count only for chunks that have not been made.
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_SHADOW_H_
