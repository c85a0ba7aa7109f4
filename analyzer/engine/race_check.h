// Checks an access against the shadow, and records it there.
//
// FastTrack's rule (Flanagan and Freund, 2009), for ranges: a record may go once a later access
// covers its bytes, is ordered after it and is at least as strong, because whatever would race
// with the record then races with that access. So no racing byte is ever missed, and a record is
// never displaced by an access that races with it.
//
// Beyond that rule, a record of another site stays while its list has room. Then every pair of
// statements that races is found, whichever ran first, and a known race hides no new one.
//
// That history is too dear for bulk data that is used piecemeal, such as the nodes of a large tree.
// A page of that kind becomes lean: it keeps only what the rule needs, and lets an
// epoch's first access to a byte stand for its later ones. It stops being lean at its first race.

#ifndef RACEGATE_ANALYZER_ENGINE_RACE_CHECK_H_
#define RACEGATE_ANALYZER_ENGINE_RACE_CHECK_H_

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <span>

#include "analyzer/engine/epoch.h"
#include "analyzer/engine/lease.h"
#include "analyzer/engine/page.h"
#include "analyzer/engine/page_table.h"
#include "analyzer/engine/region.h"

namespace racegate::engine {

// The order by which an access is judged. Its functions run under a page's lock.
template <typename T>
concept Judge = requires(T judge, const Stamp& earlier, const Stamp& later, Page& page) {
  // Whether `earlier` happens before the access.
  { judge.Precedes(earlier) } -> std::same_as<bool>;
  // Whether an unordered record of the same site makes it needless to record the access.
  { judge.Represents(earlier, later) } -> std::same_as<bool>;
  // The two conflict on these bytes, and Precedes was false.
  judge.Race(earlier, later, uintptr_t{}, uint64_t{});
  // Packing into cells drops each record that another of its epoch covers, and asks nobody.
  { T::kMayUseCells } -> std::convertible_to<bool>;
  // A plain write covers these offsets of the page at this address, and a watched resident may be
  // there.
  judge.Overwritten(later.site, page, uintptr_t{}, uint32_t{}, uint32_t{});
};

// One access in one page, whose lock the caller holds.
template <Judge JudgeType>
class PageCheck {
 public:
  PageCheck(Page& page, uintptr_t page_address, Stamp stamp, JudgeType& judge,
            History history = History::kKeep)
      : page_(page),
        address_(page_address),
        stamp_{stamp.epoch, stamp.site, stamp.situation},
        judge_(judge),
        history_(history) {}

  // What is rare runs out of line, on a copy, so that the common case can stay in registers.
  __attribute__((always_inline)) void CheckShape(const Shape& shape) {
    const uint32_t offset = shape.begin % kLineBytes;
    if (page_.packing == Page::Packing::kCells && shape.count == 1 &&
        offset + shape.size <= kLineBytes) {
      return CheckOnCells(shape.begin / kLineBytes, BitRange(0, shape.size) << offset);
    }
    Copy().CheckAnyShape(shape);
  }

  __attribute__((always_inline)) void CheckMask(uint32_t index, uint64_t mask) {
    if (page_.packing == Page::Packing::kCells) return CheckOnCells(index, mask);
    Copy().CheckAnyMask(index, mask);
  }

 private:
  static constexpr uint32_t kRoom = 10;
  static constexpr uint32_t kRoomForOneEpoch = 21;

  static constexpr uint32_t kLongList = 128;

  struct LineOutcome {
    uint64_t unrecorded;
    uint32_t vacant;
    bool live;
  };

  __attribute__((always_inline)) PageCheck Copy() const {
    return PageCheck(page_, address_, {stamp_.epoch, stamp_.site, stamp_.situation}, judge_,
                     history_);
  }

  __attribute__((noinline)) void CheckAnyShape(const Shape& shape) {
    if (page_.packing == Page::Packing::kSheet && shape.count == 1 && CheckRunOnSheet(shape))
      return;
    if (!page_.WantsLines(shape)) return CheckSpan(shape);
    shape.ForEachMask([&](uint32_t line, uint64_t mask) { CheckLine(line, mask); });
  }

  __attribute__((noinline)) void CheckAnyMask(uint32_t index, uint64_t mask) {
    if (page_.lines == nullptr && !page_.lean && (mask & (mask + (mask & -mask))) == 0) {
      const uint32_t first = index * kLineBytes;
      const Shape run = Shape::Run(first + std::countr_zero(mask), first + std::bit_width(mask));
      if (!page_.WantsLines(run)) return CheckSpan(run);
    }
    CheckLine(index, mask);
  }

  __attribute__((noinline)) void CheckLine(uint32_t index, uint64_t mask) {
    if (page_.packing == Page::Packing::kCells) return CheckOnCells(index, mask);
    AnnounceOverwrite(index, mask);
    if (page_.packing == Page::Packing::kSheet) {
      bool races = false;
      const bool recorded = page_.sheet.RecordMask(index, mask, stamp_, history_, Displacer(races));
      if (!recorded || races || HasList(index))
        CheckBesidePacked(index, mask, recorded ? 0 : mask, races);
    } else {
      CheckInLists(index, mask);
    }
    page_.NoteUse(address_, JudgeType::kMayUseCells);
  }

  bool HasList(uint32_t line) const { return (page_.used_lines >> line & 1) != 0; }

  // For a sheet or cells. They cannot describe a race, so the check is then made again in lists.
  __attribute__((always_inline)) auto Displacer(bool& races) {
    return [this, &races](const Stamp& earlier) __attribute__((always_inline)) {
      if (judge_.Precedes(earlier)) return AtLeastAsStrong(stamp_.site, earlier.site);
      races |= Conflict(earlier.site, stamp_.site);
      return false;
    };
  }

  __attribute__((always_inline)) void CheckOnCells(uint32_t index, uint64_t mask) {
    AnnounceOverwrite(index, mask);
    bool races = false;
    const uint64_t unrecorded =
        page_.GetCells()->Record(index, mask, stamp_, history_, Displacer(races));
    if (unrecorded != 0 || races || HasList(index)) [[unlikely]]
      Copy().CheckBesidePacked(index, mask, unrecorded, races);
    page_.NoteUse(address_, JudgeType::kMayUseCells);
  }

  // The page must not be packed again before the race is reported: the access may be recorded by
  // now, and would then stand for itself.
  void UnpackForRace() {
    page_.NoteRace();
    page_.Unpack();
  }

  // Returns false if it takes more than the sheet.
  bool CheckRunOnSheet(const Shape& run) {
    if (((page_.used_lines | page_.WatchedLines()) & run.Lines()) != 0) return false;
    bool races = false;
    const bool recorded =
        page_.sheet.Record(run.Low(), run.High(), stamp_, history_, Displacer(races));
    // A page that is written whole is cheapest as a span, until it is used piecemeal again.
    if (!races && (run.size < kPageBytes || !Writes(stamp_.site))) return recorded;
    races ? UnpackForRace() : page_.Unpack();
    return false;
  }

  __attribute__((noinline)) void CheckBesidePacked(uint32_t index, uint64_t mask,
                                                   uint64_t unrecorded, bool races) {
    if (races) {
      UnpackForRace();
      return CheckInLists(index, mask);
    }
    Line& line = page_.UseLine(index);
    const LineOutcome outcome = CheckAgainstLine(line, index, mask, /*least_crowd=*/0);
    unrecorded &= outcome.unrecorded;
    if (unrecorded != 0) Record(line, unrecorded, outcome.vacant);
    if (unrecorded == 0 && !outcome.live) page_.DropLine(index);
    if (page_.raced) page_.Unpack();
  }

  void CheckInLists(uint32_t index, uint64_t mask) {
    Line& line = page_.UseLine(index);
    if (page_.lean && history_ == History::kKeep && line.Saw(stamp_, mask)) return;
    if (page_.spans.Size() != 0) CheckLineAgainstSpans(index, mask);
    const auto [unrecorded, vacant, live] = CheckAgainstLine(line, index, mask, /*least_crowd=*/0);
    if (unrecorded != 0) Record(line, unrecorded, vacant);
  }

  __attribute__((always_inline)) void Record(Line& line, uint64_t mask, uint32_t vacant) {
    // A full line is searched for a record to extend too, or threads that take turns would each
    // leave a record for every byte. The list of many readers is not worth that while it has room.
    (line.Revisit(stamp_.epoch) && line.Capacity() <= kLongList) || vacant == line.Capacity()
        ? line.Add(stamp_, mask)
        : line.Put(vacant, stamp_, mask);
  }

  // For a record that precedes the access, in a list of `size`.
  bool Displaces(const Stamp& earlier, uint32_t size) const {
    if (earlier.site == stamp_.site) return true;
    if (!AtLeastAsStrong(stamp_.site, earlier.site)) return false;
    return history_ == History::kDrop || page_.lean ||
           size >= (earlier.epoch == stamp_.epoch ? kRoomForOneEpoch : kRoom);
  }

  // No clock knows a leased record, and a write must end its lease.
  bool PrecedesOnceSettled(Stamp& earlier) {
    Lease* lease = page_.has_leases && Writes(stamp_.site) ? Lease::Of(earlier) : nullptr;
    if (lease == nullptr) return false;
    lease->Settle(earlier);
    return judge_.Precedes(earlier);
  }

  bool Represents(const Stamp& earlier) const {
    return earlier.site == stamp_.site && judge_.Represents(earlier, stamp_);
  }

  __attribute__((noinline, cold)) void Report(const Stamp& earlier, uint32_t line, uint64_t mask) {
    page_.NoteRace();
    const uintptr_t first = address_ + uintptr_t{line} * kLineBytes;
    ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
      judge_.Race(earlier, stamp_, first + begin, end - begin);
    });
  }

  __attribute__((always_inline)) void AnnounceOverwrite(uint32_t line, uint64_t mask) {
    if (KindOf(stamp_.site) != AccessKind::kWrite || !page_.Watches(line, mask)) [[likely]]
      return;
    ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
      judge_.Overwritten(stamp_.site, page_, address_, line * kLineBytes + begin,
                         line * kLineBytes + end);
    });
  }

  __attribute__((always_inline)) LineOutcome CheckAgainstLine(Line& line, uint32_t index,
                                                              uint64_t mask, uint32_t least_crowd) {
    const uint32_t capacity = line.Capacity();
    uint64_t* masks = line.Masks();
    Stamp* stamps = line.Stamps();
    LineOutcome outcome{mask, capacity, false};
    for (uint32_t first = 0; first < capacity; first += 64) {
      const uint32_t count = std::min(capacity - first, 64U);
      auto [meeting, vacant] = line.Find(first, count, mask);
      const uint32_t crowd =
          page_.lean ? 0 : std::max(least_crowd, capacity - std::popcount(vacant));
      for (; meeting != 0; meeting &= meeting - 1) {
        const uint32_t i = first + std::countr_zero(meeting);
        if (judge_.Precedes(stamps[i]) || PrecedesOnceSettled(stamps[i])) {
          masks[i] &= Displaces(stamps[i], crowd) ? ~mask : ~uint64_t{0};
          vacant |= masks[i] == 0 ? meeting & -meeting : 0;
          continue;
        }
        if (Conflict(stamps[i].site, stamp_.site)) [[unlikely]]
          Report(stamps[i], index, masks[i] & mask);
        if (Represents(stamps[i])) outcome.unrecorded &= ~masks[i];
      }
      if (vacant != 0) outcome.vacant = first + std::countr_zero(vacant);
      outcome.live |= vacant != BitRange(0, count);
    }
    return outcome;
  }

  __attribute__((noinline)) void CheckLineAgainstSpans(uint32_t line, uint64_t mask) {
    for (const SpanRecord& span : page_.spans) {
      if (Conflict(span.stamp.site, stamp_.site) && !judge_.Precedes(span.stamp) &&
          (span.shape.Lines() >> line & 1) != 0) {
        if (const uint64_t common = span.shape.Mask(line) & mask) Report(span.stamp, line, common);
      }
    }
  }

  // Returns whether anything is left of the span.
  static bool Subtract(Shape& span, const Shape& shape) {
    if (span == shape) return false;
    if (shape.count > 1) return !Covers(shape.AsRegion(), span.AsRegion());
    const bool covers_low = shape.Low() <= span.Low();
    const bool covers_high = shape.High() >= span.High();
    if (covers_low && covers_high) return false;
    if (span.count == 1 && covers_low) span = Shape::Run(shape.High(), span.High());
    if (span.count == 1 && covers_high) span = Shape::Run(span.Low(), shape.Low());
    return true;
  }

  __attribute__((noinline)) void CheckSpan(const Shape& shape) {
    if (page_.packing != Page::Packing::kNone) page_.Unpack();
    bool recorded = false;
    const uint32_t crowd = page_.spans.Size();
    page_.spans.Filter([&](SpanRecord& span) {
      if (span.stamp == stamp_ && !recorded) {
        Region merged = span.shape.AsRegion();
        recorded = Merge(merged, shape.AsRegion());
        if (recorded) {
          span.shape = Shape::Of(merged);
          return true;
        }
      }
      if (!span.shape.Near(shape)) return true;
      if (judge_.Precedes(span.stamp)) {
        return !Displaces(span.stamp, crowd) || Subtract(span.shape, shape);
      }
      if (Conflict(span.stamp.site, stamp_.site) && span.shape.MayMeet(shape)) {
        for (uint64_t rest = span.shape.Lines() & shape.Lines(); rest != 0; rest &= rest - 1) {
          const int line = std::countr_zero(rest);
          const uint64_t common = span.shape.Mask(line) & shape.Mask(line);
          if (common != 0) Report(span.stamp, line, common);
        }
      }
      recorded |= Represents(span.stamp) && Covers(span.shape.AsRegion(), shape.AsRegion());
      return true;
    });
    if ((page_.used_lines | page_.occupied_lines) != 0) recorded |= CheckSpanAgainstLines(shape);
    if (!recorded) page_.AddSpan({stamp_, shape});
    if (page_.used_lines == 0) page_.lean = false;
  }

  // Returns whether line records represent all of it.
  bool CheckSpanAgainstLines(const Shape& shape) {
    uint64_t unrecorded = shape.Lines() & ~page_.used_lines;
    // A long span finds every line crowded, so that the page can become cheap again.
    const uint32_t least_crowd = shape.High() - shape.Low() >= kPageBytes / 4 ? kRoom : 0;
    for (uint64_t rest = (page_.used_lines | page_.WatchedLines()) & shape.Lines(); rest != 0;
         rest &= rest - 1) {
      const int index = std::countr_zero(rest);
      const uint64_t mask = shape.Mask(index);
      AnnounceOverwrite(index, mask);
      if ((page_.used_lines >> index & 1) == 0) continue;
      Line& line = page_.lines[index];
      const LineOutcome outcome = CheckAgainstLine(line, index, mask, least_crowd);
      unrecorded |= outcome.unrecorded;
      if (!outcome.live) page_.DropLine(index);
    }
    return unrecorded == 0;
  }

  Page& page_;
  const uintptr_t address_;
  const Stamp stamp_;
  JudgeType& judge_;
  const History history_;
};

// Calls visit(page's address, shape) for each part of a region, in ascending order.
template <typename Visitor>
__attribute__((always_inline)) inline void ForEachShape(const Region& region,
                                                        const Visitor& visit) {
  if (region.count == 1 || region.stride >= kPageBytes) {
    uintptr_t run = region.begin;
    for (uint64_t i = 0; i < region.count; ++i, run += region.stride) {
      const uintptr_t end = run + region.size;
      for (uintptr_t at = run, page = run - OffsetOf(run); at < end; at = page += kPageBytes) {
        visit(page, Shape::Run(at - page, std::min<uintptr_t>(end - page, kPageBytes)));
      }
    }
    return;
  }
  const uintptr_t end = region.End();
  uintptr_t run = region.begin;  // The first that reaches into the page.
  for (uintptr_t page = run - OffsetOf(run); page < end; page += kPageBytes) {
    const auto reach =
        static_cast<uint32_t>(std::min(page + kPageBytes - 1, end - region.size) - run);
    const uint32_t count = reach / static_cast<uint32_t>(region.stride) + 1;
    visit(page, Shape::Of({run - page + kPageBytes, region.size, region.stride, count}));
    run += (count - 1) * region.stride;
    if (run + region.size <= page + kPageBytes) run += region.stride;
  }
}

template <Judge JudgeType>
inline void CheckRegion(PageTable& shadow, const Region& region, const Stamp& stamp,
                        JudgeType& judge, History history = History::kKeep) {
  ForEachShape(region, [&](uintptr_t address, const Shape& shape) {
    Page& page = shadow.Lock(address);
    PageCheck(page, address, stamp, judge, history).CheckShape(shape);
    page.lock.unlock();
  });
}

// `stamp` gives all but the site.
template <Judge JudgeType>
inline void CheckLines(PageTable& shadow, std::span<const LineAccess> accesses, Stamp stamp,
                       JudgeType& judge) {
  for (const LineAccess& access : accesses.subspan(1))
    __builtin_prefetch(shadow.Find(access.address), 1);
  for (auto access = accesses.begin(); access != accesses.end();) {
    const uintptr_t address = access->address - OffsetOf(access->address);
    Page& page = shadow.Lock(address);
    do {
      stamp.site = access->site;
      PageCheck(page, address, stamp, judge)
          .CheckMask(OffsetOf(access->address) / kLineBytes, access->mask);
      ++access;
    } while (access != accesses.end() && access->address - address < kPageBytes);
    page.lock.unlock();
  }
}

// Adds to `bytes` what is recorded in [begin, end) with this stamp.
void CollectFootprint(PageTable& shadow, uintptr_t begin, uintptr_t end, const Stamp& stamp,
                      ByteSet& bytes);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_RACE_CHECK_H_
