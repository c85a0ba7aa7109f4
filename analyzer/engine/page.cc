#include "analyzer/engine/page.h"

#include <optional>

#include "analyzer/base/containers.h"

namespace racegate::engine {

Shape Shape::Of(const Region& region) {
  const int begin = static_cast<int>(region.begin) - int{kPageBytes};
  if (region.count == 1) {
    return Run(std::max(begin, 0),
               std::min<int>(begin + static_cast<int>(region.size), kPageBytes));
  }
  return {static_cast<int16_t>(begin), static_cast<uint16_t>(region.size),
          static_cast<uint16_t>(region.stride), static_cast<uint16_t>(region.count)};
}

uint64_t Shape::StridedMask(uint32_t line) const {
  const int start = begin - static_cast<int>(line * kLineBytes);
  int index = start + size > 0 ? 0 : -(start + size) / stride + 1;
  uint64_t mask = 0;
  for (int at = start + index * stride; index < count && at < int{kLineBytes};
       ++index, at += stride) {
    mask |= BitRange(std::max(at, 0), std::min<int>(at + size, kLineBytes));
  }
  return mask;
}

bool Shape::MayMeet(const Shape& other) const {
  const int period = std::max(stride, other.stride);
  if (period == 0 || (count > 1 && other.count > 1 && stride != other.stride)) return true;
  const int phase = ((other.begin - begin) % period + period) % period;
  return phase < size || phase + other.size > period;
}

void Page::MakeLines() {
  lines = new (base::Allocate(kLines * sizeof *lines)) RecordList<LineRecord>[kLines]();
}

void Page::Spill(const SpanRecord& span) {
  for (uint64_t rest = span.shape.Lines(); rest != 0; rest &= rest - 1) {
    const int line = std::countr_zero(rest);
    const uint64_t mask = span.shape.Mask(line);
    if (mask == 0) continue;
    RecordList<LineRecord>& list = Line(line);
    LineRecord* same = std::ranges::find(list, span.stamp, &LineRecord::stamp);
    if (same != list.end()) {
      same->mask |= mask;
    } else {
      list.Add({span.stamp, mask});
    }
  }
}

void Page::Erase(uint32_t begin, uint32_t end) {
  const Shape erased = Shape::Run(begin, end);
  // Cutting one run in two keeps a large buffer cheap. Anything harder goes to the lines.
  std::optional<SpanRecord> cut_off;
  spans.Filter([&](SpanRecord& span) {
    if (!span.shape.Near(erased)) return true;
    const uint32_t low = span.shape.Low();
    const uint32_t high = span.shape.High();
    if (begin <= low && high <= end) return false;
    const bool in_two = low < begin && end < high;
    if (span.shape.count > 1 || (in_two && cut_off)) {
      Spill(span);
      return false;
    }
    if (in_two) cut_off = {span.stamp, Shape::Run(end, high)};
    span.shape = low < begin ? Shape::Run(low, begin) : Shape::Run(end, high);
    return true;
  });
  if (cut_off) spans.Add(*cut_off);

  const bool whole = erased.size == kPageBytes;
  for (uint64_t rest = used_lines & erased.Lines(); rest != 0; rest &= rest - 1) {
    const int line = std::countr_zero(rest);
    const uint64_t kept = ~erased.Mask(line);
    if (whole) {
      lines[line].Clear();
    } else {
      lines[line].Filter([kept](LineRecord& record) { return (record.mask &= kept) != 0; });
    }
  }
  if (!whole) return;
  spans.Clear();
  if (lines != nullptr) base::Deallocate(lines, kLines * sizeof *lines);
  lines = nullptr;
  used_lines = 0;
}

void Page::Attach(Resident& resident) {
  if (residents == nullptr) {
    residents = new (base::Allocate(kLines * sizeof(void*))) Resident*[kLines]();
  }
  const uint32_t line = resident.offset / kLineBytes;
  resident.next = std::exchange(residents[line], &resident);
  occupied_lines |= uint64_t{1} << line;
  if (resident.watched) {
    watched_lines.store(WatchedLines() | uint64_t{1} << line, std::memory_order_relaxed);
  }
}

bool Page::SelfCheck() const {
  for (const SpanRecord& span : spans) {
    const Shape& shape = span.shape;
    if (shape.size == 0 || shape.count == 0 || shape.Low() >= shape.High()) return false;
    if (shape.count > 1 ? shape.stride <= shape.size
                        : shape != Shape::Run(shape.Low(), shape.High())) {
      return false;
    }
  }
  for (uint32_t line = 0; lines != nullptr && line < kLines; ++line) {
    if (lines[line].Size() > 0 && (used_lines >> line & 1) == 0) return false;
    if (std::ranges::count(lines[line], 0, &LineRecord::mask) > 0) return false;
  }
  return true;
}

}  // namespace racegate::engine
