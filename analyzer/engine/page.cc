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
  if (lines != nullptr) return;
  __atomic_store_n(&lines, new (base::Allocate(kLines * sizeof *lines)) Line[kLines](),
                   __ATOMIC_RELEASE);
}

void Page::MakeTags() {
  constexpr uint32_t kTags = kPageBytes / kTagBytes;
  tags = new (base::Allocate(kTags * sizeof *tags)) uint64_t[kTags]();
}

void Page::Spill(const SpanRecord& span) {
  MakeLines();
  for (uint64_t rest = span.shape.Lines(); rest != 0; rest &= rest - 1) {
    const int line = std::countr_zero(rest);
    if (const uint64_t mask = span.shape.Mask(line)) UseLine(line).Add(span.stamp, mask);
  }
}

template <typename Chosen>
void Page::SpillIf(const Chosen& chosen) {
  spans.Filter([&](const SpanRecord& span) {
    if (!chosen(span)) return true;
    Spill(span);
    return false;
  });
  if (spans.Size() == 0) spans.Clear();
}

void Page::SpillSpans(uint32_t extent) {
  SpillIf(
      [extent](const SpanRecord& span) { return span.shape.High() - span.shape.Low() <= extent; });
}

// Lines tell many small spans apart, and cut away what one thread's later spans have covered
// between them. They are no help with the large spans of many threads, such as readers of one
// table.
void Page::AddSpan(const SpanRecord& span) {
  const auto spill_if_many = [this](const auto& chosen) {
    if (spans.Size() >= kManySpans && std::ranges::count_if(spans, chosen) >= kManySpans / 2)
      SpillIf(chosen);
  };
  spill_if_many([](const SpanRecord& other) {
    return other.shape.size * other.shape.count <= kPageBytes / 8;
  });
  spill_if_many([&](const SpanRecord& other) {
    return SlotOf(other.stamp.epoch) == SlotOf(span.stamp.epoch);
  });
  spans.Add(span);
}

void Page::EraseSpans(const Shape& erased) {
  const uint32_t begin = erased.Low();
  const uint32_t end = erased.High();
  // Cutting one run in two keeps a large buffer cheap. Anything harder goes to the lines.
  std::optional<SpanRecord> cut_off;
  spans.Filter([&](SpanRecord& span) {
    if (!span.shape.Near(erased)) return true;
    const uint32_t low = span.shape.Low();
    const uint32_t high = span.shape.High();
    if (begin <= low && high <= end) return false;
    const bool in_two = low < begin && end < high;
    if (span.shape.count > 1 || (in_two && (cut_off || lines != nullptr))) {
      Spill(span);
      return false;
    }
    if (in_two) cut_off = {span.stamp, Shape::Run(end, high)};
    span.shape = low < begin ? Shape::Run(low, begin) : Shape::Run(end, high);
    return true;
  });
  if (cut_off) spans.Add(*cut_off);
}

void Page::SettleLeases(const Shape& shape) {
  for (uint64_t rest = used_lines & shape.Lines(); rest != 0; rest &= rest - 1) {
    lines[std::countr_zero(rest)].SettleLeases(shape.Mask(std::countr_zero(rest)));
  }
}

void Page::Erase(uint32_t begin, uint32_t end) {
  const Shape erased = Shape::Run(begin, end);
  if (has_leases) SettleLeases(erased);
  if (erased.size < kPageBytes) {
    if (spans.Size() != 0) EraseSpans(erased);
    for (uint64_t rest = used_lines & erased.Lines(); rest != 0; rest &= rest - 1) {
      lines[std::countr_zero(rest)].Erase(erased.Mask(std::countr_zero(rest)));
    }
    return;
  }
  spans.Clear();
  for (; used_lines != 0; used_lines &= used_lines - 1) lines[std::countr_zero(used_lines)].Clear();
  if (lines != nullptr) base::Deallocate(lines, kLines * sizeof *lines);
  __atomic_store_n(&lines, nullptr, __ATOMIC_RELAXED);
  raced = has_leases = lean = false;
  line_checks = 0;
}

void Page::Replace(uint32_t begin, uint32_t end, const Stamp& stamp) {
  const Shape shape = Shape::Run(begin, end);
  if (!WantsLines(shape)) {
    Erase(begin, end);
    return AddSpan({stamp, shape});
  }
  if (has_leases) SettleLeases(shape);
  if (spans.Size() != 0) EraseSpans(shape);
  for (uint32_t index = begin / kLineBytes; index * kLineBytes < end; ++index) {
    Line& line = UseLine(index);
    const uint64_t mask = shape.Mask(index);
    line.Put(line.Erase(mask), stamp, mask);
  }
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
  for (uint32_t index = 0; lines != nullptr && index < kLines; ++index) {
    const Line& line = lines[index];
    if (line.Capacity() > 0 && (used_lines >> index & 1) == 0) return false;
  }
  return true;
}

}  // namespace racegate::engine
