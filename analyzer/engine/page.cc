#include "analyzer/engine/page.h"

#include <optional>

#include "analyzer/base/containers.h"

namespace racegate::engine {

void Page::MakeLines() {
  if (lines != nullptr) return;
  __atomic_store_n(&lines, new (base::Allocate(kLines * sizeof *lines)) Line[kLines](),
                   __ATOMIC_RELEASE);
}

void Page::MakeTags() {
  constexpr uint32_t kTags = kPageBytes / kTagBytes;
  __atomic_store_n(&tags, new (base::Allocate(kTags * sizeof *tags)) uint64_t[kTags](),
                   __ATOMIC_RELEASE);
}

void Page::Spill(const SpanRecord& span) {
  MakeLines();
  span.shape.ForEachMask(
      [&](uint32_t line, uint64_t mask) { UseLine(line).Add(span.stamp, mask); });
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

void Page::SpillSmallSpans() {
  SpillIf(
      [](const SpanRecord& span) { return span.shape.High() - span.shape.Low() <= kSmallBytes; });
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

void Page::DropLines() {
  while (used_lines != 0) DropLine(std::countr_zero(used_lines));
  if (lines != nullptr) base::Deallocate(lines, kLines * sizeof *lines);
  __atomic_store_n(&lines, nullptr, __ATOMIC_RELAXED);
}

void Page::Erase(uint32_t begin, uint32_t end) {
  const Shape erased = Shape::Run(begin, end);
  if (has_leases) SettleLeases(erased);
  if (erased.size < kPageBytes) {
    if (packing == Packing::kSheet && !Sheet::Fits(begin, end)) Unpack();
    if (spans.Size() != 0) EraseSpans(erased);
    for (uint64_t rest = used_lines & erased.Lines(); rest != 0; rest &= rest - 1) {
      lines[std::countr_zero(rest)].Erase(erased.Mask(std::countr_zero(rest)));
    }
    if (packing == Packing::kSheet) sheet.Erase(begin, end);
    if (packing == Packing::kCells) {
      erased.ForEachMask([&](uint32_t line, uint64_t mask) { GetCells()->Erase(line, mask); });
    }
    return;
  }
  spans.Clear();
  DropLines();
  DropPacked();
  raced = has_leases = lean = false;
  checks_to_review = reviews = 0;
}

void Page::Replace(uintptr_t address, uint32_t begin, uint32_t end, const Stamp& stamp) {
  const Shape shape = Shape::Run(begin, end);
  if (packing == Packing::kSheet && shape.size < kPageBytes && (used_lines & shape.Lines()) == 0 &&
      sheet.Replace(begin, end, stamp)) {
    return;
  }
  Erase(begin, end);
  if (!WantsLines(shape)) {
    Unpack();
    return AddSpan({stamp, shape});
  }
  shape.ForEachMask([&](uint32_t line, uint64_t mask) {
    if (const uint64_t rest = AddPacked(line, mask, stamp)) UseLine(line).Add(stamp, rest);
  });
  NoteUse(address, /*may_use_cells=*/true);
}

void Page::Attach(Resident& resident) {
  if (residents == nullptr) {
    __atomic_store_n(&residents, new (base::Allocate(kLines * sizeof(void*))) Resident*[kLines](),
                     __ATOMIC_RELEASE);
  }
  const uint32_t line = resident.offset / kLineBytes;
  resident.next = std::exchange(residents[line], &resident);
  occupied_lines |= uint64_t{1} << line;
  if (resident.watched) {
    if (packing == Packing::kSheet) sheet.Watch(resident.offset);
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
  return sheet.Exists() == (packing == Packing::kSheet) &&
         (GetCells() != nullptr) == (packing == Packing::kCells) &&
         (packing == Packing::kNone || (lean && !raced && spans.Size() == 0));
}

}  // namespace racegate::engine
