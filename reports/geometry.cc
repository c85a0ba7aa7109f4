#include "reports/geometry.h"

#include <algorithm>
#include <numeric>

#include "llvm/Support/MathExtras.h"

namespace racegate::reports {
namespace {

using llvm::SaturatingAdd;
using llvm::SaturatingMultiply;
using llvm::SaturatingMultiplyAdd;

std::optional<Span> RunAt(const std::vector<Range>& ranges, uint64_t address) {
  std::vector<Span> near;
  for (const Range& range : ranges) {
    if (range.stride <= range.size) {
      near.push_back(Extent({range}));
    } else {
      const uint64_t row = address < range.address ? 0 : (address - range.address) / range.stride;
      near.push_back(RowOf(range, std::min(row, range.count - 1)));
    }
  }
  std::sort(near.begin(), near.end(), [](Span a, Span b) { return a.begin < b.begin; });
  Span run;
  for (const Span span : near) {
    if (span.begin > run.end && span.begin > address) break;
    if (span.begin > run.end || run.size() == 0) run.begin = span.begin;
    run.end = std::max(run.end, span.end);
  }
  if (address < run.begin || address >= run.end) return std::nullopt;
  return run;
}

uint64_t ElementBytesBefore(const Buffer& buffer, const std::vector<size_t>& axes,
                            uint64_t address) {
  if (address <= buffer.address) return 0;
  uint64_t offset = address - buffer.address;
  uint64_t slice = buffer.element_size;
  for (uint64_t length : buffer.shape) slice *= length;
  uint64_t bytes = 0;
  for (size_t axis : axes) {
    const uint64_t index = offset / buffer.strides[axis];
    if (index >= buffer.shape[axis]) return bytes + slice;
    slice /= buffer.shape[axis];
    bytes += index * slice;
    offset %= buffer.strides[axis];
  }
  return bytes + std::min(offset, buffer.element_size);
}

}  // namespace

Span RowOf(const Range& range, uint64_t index) {
  const uint64_t begin = SaturatingMultiplyAdd(index, range.stride, range.address);
  return {begin, SaturatingAdd(begin, range.size)};
}

uint64_t TotalBytes(const std::vector<Range>& ranges) {
  uint64_t total = 0;
  for (const Range& range : ranges) {
    total = SaturatingAdd(
        total, std::min(SaturatingMultiply(range.size, range.count), Extent({range}).size()));
  }
  return total;
}

Span Extent(const std::vector<Range>& ranges) {
  if (ranges.empty()) return {};
  Span extent{UINT64_MAX, 0};
  for (const Range& range : ranges) {
    extent.begin = std::min(extent.begin, range.address);
    extent.end = std::max(extent.end, RowOf(range, range.count - 1).end);
  }
  return extent;
}

std::optional<Meeting> FirstMeeting(const Race& race) {
  const uint64_t first = Extent(race.overlap).begin;
  const std::optional<Span> common = RunAt(race.overlap, first);
  if (!common) return std::nullopt;
  Meeting meeting{*common, RunAt(race.earlier.footprint, first),
                  RunAt(race.later.footprint, first)};
  // Repeats widen the overlap, but the footprints are those of the first time.
  for (std::optional<Span>* run : {&meeting.earlier, &meeting.later}) {
    if (*run) (*run)->end = std::max((*run)->end, common->end);
  }
  return meeting;
}

std::vector<size_t> AxesByStride(const Buffer& buffer) {
  std::vector<size_t> axes(buffer.strides.size());
  std::iota(axes.begin(), axes.end(), 0);
  // An axis of one element may share its stride with the axis around it.
  std::sort(axes.begin(), axes.end(), [&](size_t a, size_t b) {
    return std::pair(buffer.strides[a], buffer.shape[a]) >
           std::pair(buffer.strides[b], buffer.shape[b]);
  });
  return axes;
}

bool IsRegular(const Buffer& buffer) {
  constexpr uint64_t kMaxBytes = uint64_t{1} << 48;
  if (buffer.element_size == 0 || buffer.shape.empty() ||
      buffer.shape.size() != buffer.strides.size()) {
    return false;
  }
  std::vector<size_t> axes = AxesByStride(buffer);
  std::reverse(axes.begin(), axes.end());
  uint64_t inner = buffer.element_size;
  for (size_t axis : axes) {
    if (buffer.shape[axis] == 0 || buffer.strides[axis] < inner) return false;
    inner = SaturatingMultiplyAdd(buffer.shape[axis] - 1, buffer.strides[axis], inner);
    if (inner > kMaxBytes) return false;
  }
  return true;
}

std::optional<std::vector<uint64_t>> Coordinates(const Buffer& buffer, uint64_t address) {
  if (address < buffer.address) return std::nullopt;
  std::vector<uint64_t> coordinates(buffer.shape.size());
  uint64_t offset = address - buffer.address;
  for (size_t axis : AxesByStride(buffer)) {
    coordinates[axis] = offset / buffer.strides[axis];
    offset %= buffer.strides[axis];
  }
  return coordinates;
}

std::optional<uint64_t> ElementBytes(const Buffer& buffer, const std::vector<Range>& ranges) {
  uint64_t rows_left = 1 << 20;
  const std::vector<size_t> axes = AxesByStride(buffer);
  uint64_t bytes = 0;
  for (const Range& range : ranges) {
    if (range.count > rows_left) return std::nullopt;
    rows_left -= range.count;
    for (uint64_t i = 0; i < range.count; ++i) {
      const Span row = RowOf(range, i);
      bytes +=
          ElementBytesBefore(buffer, axes, row.end) - ElementBytesBefore(buffer, axes, row.begin);
    }
  }
  return bytes;
}

}  // namespace racegate::reports
