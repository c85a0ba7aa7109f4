// When a page becomes lean, and how its records move between lists, a sheet and cells.

#include <algorithm>

#include "analyzer/engine/lease.h"
#include "analyzer/engine/page.h"
#include "analyzer/engine/page_table.h"

namespace racegate::engine {

namespace {

constexpr uint32_t kChecksToBeDense = 40;
constexpr uint32_t kChecksToBeBusy = 216;
// Packing costs about as much as a few hundred checks.
constexpr uint32_t kChecksBetweenPackings = 8192;
// More are those of many threads, which cost far less as spans.
constexpr int kMostSpansToSpill = 24;

// Fewer take far less memory in lists.
constexpr uint32_t kRecordsWorthCells = 80;

bool Never(const Stamp&) { return false; }

}  // namespace

void Page::Review(uintptr_t address, bool may_use_cells) {
  const bool dense = IsDense();
  // The third review comes after the page has been busy for a while.
  checks_to_review = reviews == 0 ? kChecksToBeDense : kChecksToBeBusy;
  lean = !raced && (lean || (dense && reviews == 2) || PageTable::IsInBulk(*this, address));
  reviews = std::min(reviews + 1, 2);
  if (!lean) return;
  Packing wanted = BestPacking();
  if (wanted == Packing::kCells && !may_use_cells) wanted = Packing::kNone;
  // A sheet that was full starts again, since some of its stamps may since have died.
  if (packing == Packing::kSheet && sheet.Full()) Unpack();
  if (wanted == Packing::kNone || !Pack(wanted)) Unpack();
  checks_to_review = wanted == Packing::kNone ? 4 * kChecksToBeBusy : kChecksBetweenPackings;
}

Page::Packing Page::BestPacking() const {
  const auto is_long = [](const SpanRecord& span) { return span.shape.size >= kPageBytes / 2; };
  if (std::ranges::count_if(spans, is_long) > kMostSpansToSpill) return Packing::kNone;
  constexpr uint32_t kFew = Sheet::kStamps - 4;
  Stamp stamps[kFew + 1];
  uint32_t count = 0;
  uint32_t small_records = 0;
  const auto note = [&](const Stamp& stamp, uint32_t bytes) {
    if (count <= kFew && std::count(stamps, stamps + count, stamp) == 0) stamps[count++] = stamp;
    small_records += bytes <= kLineBytes / 2 ? 1 : 0;
  };
  ForEachRecord(
      [&](const Stamp& stamp, const Shape& shape) { note(stamp, shape.size); },
      [&](const Stamp& stamp, uint32_t, uint64_t mask) { note(stamp, std::popcount(mask)); });
  if (count <= kFew) return Packing::kSheet;
  return small_records >= kRecordsWorthCells ? Packing::kCells : Packing::kNone;
}

bool Page::Pack(Packing wanted) {
  if (packing != wanted) {
    Unpack();
    packing = wanted;
    if (wanted == Packing::kSheet) sheet.Make();
    if (wanted == Packing::kCells) cells = base::New<Cells>();
  }
  for (const auto& [stamp, shape] : spans) {
    if (packing == Packing::kSheet && shape.count == 1 &&
        sheet.Record(shape.Low(), shape.High(), stamp, History::kDrop, Never)) {
      continue;
    }
    Spill({stamp, shape});
  }
  spans.Clear();
  for (uint64_t rest = used_lines; rest != 0; rest &= rest - 1) {
    const uint32_t index = std::countr_zero(rest);
    Line& line = lines[index];
    if (packing == Packing::kCells) line.DropCovered();
    for (uint32_t i = 0; i < line.Capacity(); ++i) {
      uint64_t& mask = line.Masks()[i];
      if (mask != 0 && Lease::Of(line.Stamps()[i]) == nullptr)
        mask = AddPacked(index, mask, line.Stamps()[i]);
    }
    if (line.Empty()) DropLine(index);
  }
  if (used_lines == 0) DropLines();
  return std::popcount(used_lines) < int{kLines * 3 / 4};
}

// Returns the bytes for which there is no room.
uint64_t Page::AddPacked(uint32_t line, uint64_t mask, const Stamp& stamp) {
  if (packing == Packing::kCells)
    return GetCells()->Record(line, mask, stamp, History::kDrop, Never);
  if (packing == Packing::kNone) return mask;
  return sheet.RecordMask(line, mask, stamp, History::kDrop, Never) ? 0 : mask;
}

void Page::Unpack() {
  if (packing == Packing::kCells) {
    GetCells()->ForEach(
        [&](const Stamp& stamp, uint32_t line, uint64_t mask) { UseLine(line).Add(stamp, mask); });
  } else if (packing == Packing::kSheet) {
    sheet.ForEach([&](const Stamp& stamp, uint32_t begin, uint32_t end) {
      const SpanRecord span{stamp, Shape::Run(begin, end)};
      span.shape.size >= kPageBytes / 2 ? spans.Add(span) : Spill(span);
    });
  }
  DropPacked();
}

void Page::DropPacked() {
  if (packing == Packing::kSheet) sheet.Clear();
  if (packing == Packing::kCells) base::Delete(cells.exchange(nullptr));
  packing = Packing::kNone;
}

}  // namespace racegate::engine
