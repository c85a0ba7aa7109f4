#include "reports/model/geometry.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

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

uint64_t End(const Range& range) { return RowOf(range, range.count - 1).end; }

// `count` rows, from row `first` on. Rows that touch are joined.
Range Rows(const Range& range, uint64_t first, uint64_t count) {
  const uint64_t begin = RowOf(range, first).begin;
  const uint64_t end = RowOf(range, first + count - 1).end;
  if (count == 1 || range.stride <= range.size || end == UINT64_MAX) return {begin, end - begin};
  return {begin, range.size, range.stride, count};
}

// For ranges in order of address. False also where it is hard to tell.
bool Covers(const Range& outer, const Range& inner) {
  if (End(inner) > End(outer)) return false;
  if (outer.count == 1) return true;
  return (inner.count == 1 || inner.stride == outer.stride) && inner.size <= outer.size &&
         (inner.address - outer.address) % outer.stride <= outer.size - inner.size;
}

// For ranges in order of address. Adds `next` to `last` if they are rows of one regular range.
bool Continue(Range& last, const Range& next) {
  const uint64_t offset = next.address - last.address;
  const uint64_t stride = last.count > 1 ? last.stride : next.count > 1 ? next.stride : offset;
  if (last.size != next.size || stride <= last.size || (next.count > 1 && next.stride != stride) ||
      offset % stride != 0 || offset / stride > last.count) {
    return false;
  }
  last = Rows({last.address, last.size, stride}, 0,
              std::max(last.count, offset / stride + next.count));
  return true;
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

bool Unite(std::vector<Range>& ranges) {
  uint64_t rows_left = uint64_t{1} << 18;
  std::vector<Range> heap;
  for (const Range& range : std::exchange(ranges, {})) {
    if (range.size != 0) heap.push_back(Rows(range, 0, range.count));
  }
  const auto order = [](const Range& range) { return std::pair(range.address, ~range.size); };
  const auto pop = [&] {
    std::ranges::pop_heap(heap, std::greater(), order);
    const Range lowest = heap.back();
    heap.pop_back();
    return lowest;
  };
  const auto push = [&](const Range& range) {
    heap.push_back(range);
    std::ranges::push_heap(heap, std::greater(), order);
  };
  std::ranges::make_heap(heap, std::greater(), order);
  while (!heap.empty()) {
    Range next = pop();
    // Until it stands clear of the rest, it takes them in, or gives up all but its first row.
    while (!heap.empty() && heap.front().address <= End(next)) {
      if (Covers(next, heap.front()) || (next.count > 1 && Continue(next, heap.front()))) {
        pop();
        continue;
      }
      if (rows_left-- == 0) {
        ranges.push_back(next);
        return false;
      }
      const Range split = next.count > 1 ? next : pop();
      if (split.count > 1) push(Rows(split, 1, split.count - 1));
      next = {next.address, std::max(next.size, RowOf(split, 0).end - next.address)};
    }
    if (ranges.empty() || !Continue(ranges.back(), next)) ranges.push_back(next);
  }
  return true;
}

bool Clip(std::vector<Range>& ranges, Span bounds) {
  bool any_outside = false;
  for (const Range& given : std::exchange(ranges, {})) {
    const Range range = Rows(given, 0, given.count);
    if (range.address >= bounds.begin && End(range) <= bounds.end) {
      ranges.push_back(range);
      continue;
    }
    any_outside = true;
    if (End(range) <= bounds.begin || range.address >= bounds.end) continue;
    const auto row_at = [&](uint64_t address) {
      if (range.count == 1 || address < range.address) return uint64_t{0};
      return std::min((address - range.address) / range.stride, range.count - 1);
    };
    const auto add_row = [&](uint64_t index) {
      const uint64_t begin = std::max(RowOf(range, index).begin, bounds.begin);
      const uint64_t end = std::min(RowOf(range, index).end, bounds.end);
      if (begin < end) ranges.push_back({begin, end - begin});
    };
    const uint64_t first = row_at(bounds.begin);
    const uint64_t last = row_at(bounds.end - 1);
    add_row(first);
    if (last > first + 1) ranges.push_back(Rows(range, first + 1, last - first - 1));
    if (last > first) add_row(last);
  }
  return any_outside;
}

std::optional<Meeting> FirstMeeting(const Race& race) {
  const uint64_t first = Extent(race.overlap).begin;
  const std::optional<Span> common = RunAt(race.overlap, first);
  if (!common) return std::nullopt;
  return Meeting{*common, RunAt(race.earlier.footprint, first), RunAt(race.later.footprint, first)};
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
