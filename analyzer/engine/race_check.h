// Checks an access against the shadow, and records it there.
//
// FastTrack's rule (Flanagan and Freund, 2009), for ranges: a record may go once a later access
// covers its bytes, is ordered after it and is at least as strong, because whatever would race
// with the record then races with that access. So no racing byte is ever missed, and a record is
// never displaced by an access that races with it.
//
// Beyond that rule, a record of another site stays while its list has room. Then every pair of
// statements that races is found, whichever ran first, and a known race hides no new one.

#ifndef RACEGATE_ANALYZER_ENGINE_RACE_CHECK_H_
#define RACEGATE_ANALYZER_ENGINE_RACE_CHECK_H_

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>

#include "analyzer/engine/epoch.h"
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
  // A plain write covers these offsets, and a watched resident may be there.
  judge.Overwritten(page, uint32_t{}, uint32_t{});
};

// Whether records of other sites are kept while there is room.
enum class History : uint8_t { kKeep, kDrop };

// One access in one page, whose lock the caller holds.
template <Judge JudgeType>
class PageCheck {
 public:
  PageCheck(Page& page, uintptr_t page_address, const Stamp& stamp, JudgeType& judge,
            History history = History::kKeep)
      : page_(page), address_(page_address), stamp_(stamp), judge_(judge), history_(history) {}

  __attribute__((always_inline)) void CheckLine(uint32_t line, uint64_t mask) {
    CheckLineAgainstSpans(line, mask);
    AnnounceOverwrite(line, mask);
    RecordList<LineRecord>& list = page_.Line(line);
    const uint64_t unrecorded = CheckAgainstLine(list, line, mask, list.Size(), /*extend=*/true);
    if (unrecorded != 0) list.Add({stamp_, unrecorded});
  }

  __attribute__((always_inline)) void CheckShape(const Shape& shape) {
    if (IsSmall(shape) && (page_.lines != nullptr || page_.spans.Size() >= kRoom)) {
      if (page_.lines == nullptr) [[unlikely]]
        SpillSpans(IsSmall);
      for (uint64_t rest = shape.Lines(); rest != 0; rest &= rest - 1) {
        const int line = std::countr_zero(rest);
        if (const uint64_t mask = shape.Mask(line)) CheckLine(line, mask);
      }
    } else {
      CheckSpan(shape);
    }
  }

 private:
  // These fill blocks of 256, 512 and 1,024 bytes.
  static constexpr uint32_t kRoom = 10;
  static constexpr uint32_t kRoomForOneEpoch = 21;
  static constexpr uint32_t kMostSpans = 42;

  static bool IsSmall(const Shape& shape) { return shape.High() - shape.Low() <= 2 * kLineBytes; }

  // For a record that precedes the access, in a list of `size`.
  bool Displaces(const Stamp& earlier, uint32_t size) const {
    if (earlier.site == stamp_.site) return true;
    if (!AtLeastAsStrong(stamp_.site, earlier.site)) return false;
    return history_ == History::kDrop ||
           size >= (earlier.epoch == stamp_.epoch ? kRoomForOneEpoch : kRoom);
  }

  bool Represents(const Stamp& earlier) const {
    return earlier.site == stamp_.site && judge_.Represents(earlier, stamp_);
  }

  __attribute__((noinline, cold)) void Report(const Stamp& earlier, uint32_t line, uint64_t mask) {
    const uintptr_t first = address_ + uintptr_t{line} * kLineBytes;
    ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
      judge_.Race(earlier, stamp_, first + begin, end - begin);
    });
  }

  void AnnounceOverwrite(uint32_t line, uint64_t mask) {
    if (KindOf(stamp_.site) != AccessKind::kWrite || (page_.WatchedLines() >> line & 1) == 0)
      return;
    ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
      judge_.Overwritten(page_, line * kLineBytes + begin, line * kLineBytes + end);
    });
  }

  // Returns the bytes that still need a record.
  __attribute__((always_inline)) uint64_t CheckAgainstLine(RecordList<LineRecord>& list,
                                                           uint32_t line, uint64_t mask,
                                                           uint32_t crowd, bool extend) {
    uint64_t unrecorded = mask;
    list.Filter([&](LineRecord& record) {
      if (extend && record.stamp == stamp_) {
        record.mask |= mask;
        unrecorded = 0;
        return true;
      }
      if ((record.mask & mask) == 0) return true;
      if (judge_.Precedes(record.stamp)) {
        return !Displaces(record.stamp, crowd) || (record.mask &= ~mask) != 0;
      }
      if (Conflict(record.stamp.site, stamp_.site)) [[unlikely]] {
        Report(record.stamp, line, record.mask & mask);
      }
      if (Represents(record.stamp)) unrecorded &= ~record.mask;
      return true;
    });
    return unrecorded;
  }

  void CheckLineAgainstSpans(uint32_t line, uint64_t mask) {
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
    if ((page_.used_lines | page_.WatchedLines()) != 0) recorded |= CheckSpanAgainstLines(shape);
    if (recorded) return;
    if (page_.spans.Size() >= kMostSpans) SpillSpans([](const Shape&) { return true; });
    page_.spans.Add({stamp_, shape});
  }

  // Returns whether line records represent all of it.
  bool CheckSpanAgainstLines(const Shape& shape) {
    uint64_t unrecorded = shape.Lines() & ~page_.used_lines;
    // A long span finds every line crowded, so that the page can become cheap again.
    const uint32_t least_crowd = shape.High() - shape.Low() >= kPageBytes / 4 ? kRoom : 0;
    for (uint64_t rest = (page_.used_lines | page_.WatchedLines()) & shape.Lines(); rest != 0;
         rest &= rest - 1) {
      const int line = std::countr_zero(rest);
      const uint64_t mask = shape.Mask(line);
      AnnounceOverwrite(line, mask);
      if ((page_.used_lines >> line & 1) == 0) continue;
      RecordList<LineRecord>& list = page_.lines[line];
      unrecorded |=
          CheckAgainstLine(list, line, mask, std::max(list.Size(), least_crowd), /*extend=*/false);
      if (list.Size() > 0) continue;
      list.Clear();
      page_.used_lines &= ~(uint64_t{1} << line);
    }
    return unrecorded == 0;
  }

  __attribute__((noinline)) void SpillSpans(bool (*chosen)(const Shape&)) {
    page_.spans.Filter([&](const SpanRecord& span) {
      if (!chosen(span.shape)) return true;
      page_.Spill(span);
      return false;
    });
    if (page_.spans.Size() == 0) page_.spans.Clear();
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

// Scattered elements: `size` bytes at base + (i << shift), for each set bit i.
struct Scatter {
  uintptr_t base;
  uint64_t elements;
  uint32_t shift;
  uint32_t size;

  // Calls visit(begin, end) for each run. They ascend, and overlap if elements do.
  template <typename Visitor>
  __attribute__((always_inline)) void ForEachRun(const Visitor& visit) const {
    const bool touching = size >= uint32_t{1} << shift;
    for (uint64_t rest = elements; rest != 0;) {
      const uint64_t lowest = rest & -rest;
      const uint64_t past_run = touching ? rest + lowest : (rest ^ lowest) | lowest << 1;
      const uintptr_t first = std::countr_zero(rest);
      const uintptr_t last = std::countr_zero(past_run) - 1;
      visit(base + (first << shift), base + (last << shift) + size);
      rest = touching ? rest & past_run : rest ^ lowest;
    }
  }
};

template <Judge JudgeType>
inline void CheckScatter(PageTable& shadow, const Scatter& scatter, const Stamp& stamp,
                         JudgeType& judge) {
  // Enough for 64 elements of up to 256 bytes, at any alignment.
  constexpr uint32_t kMostLines = 64 * 256 / kLineBytes + 5;
  const uintptr_t first_line =
      (scatter.base + (uintptr_t{1} << scatter.shift) * std::countr_zero(scatter.elements)) /
      kLineBytes;
  uint64_t masks[kMostLines];
  uint32_t lines = 0;
  scatter.ForEachRun([&](uintptr_t begin, uintptr_t end) {
    for (uintptr_t line = begin / kLineBytes; begin < end; begin = ++line * kLineBytes) {
      while (lines <= line - first_line) masks[lines++] = 0;
      masks[line - first_line] |=
          BitRange(begin % kLineBytes, std::min<uintptr_t>(end - line * kLineBytes, kLineBytes));
    }
  });
  for (uint32_t i = 0; i < lines;) {
    const uintptr_t address = (first_line + i) / kLines * kPageBytes;
    Page& page = shadow.Lock(address);
    PageCheck check(page, address, stamp, judge);
    do {
      if (masks[i] != 0) check.CheckLine((first_line + i) % kLines, masks[i]);
    } while (++i < lines && (first_line + i) % kLines != 0);
    page.lock.unlock();
  }
}

// Adds to `bytes` what is recorded in [begin, end) with the epoch and site of `stamp`.
void CollectFootprint(PageTable& shadow, uintptr_t begin, uintptr_t end, const Stamp& stamp,
                      ByteSet& bytes);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_RACE_CHECK_H_
