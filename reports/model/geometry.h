// Arithmetic on ranges of bytes and the tensors that they lie in. Sums saturate.

#ifndef RACEGATE_REPORTS_MODEL_GEOMETRY_H_
#define RACEGATE_REPORTS_MODEL_GEOMETRY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

struct Span {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool operator==(const Span&) const = default;
};

// Row `index` of a range.
Span RowOf(const Range& range, uint64_t index);
uint64_t TotalBytes(const std::vector<Range>& ranges);

// From the lowest byte to the highest.
Span Extent(const std::vector<Range>& ranges);

// Rewrites the ranges as few regular ones, in ascending order and with no byte twice. Returns false
// if too many rows reach into each other; then only the lowest are kept.
bool Unite(std::vector<Range>& ranges);

// Drops the bytes outside `bounds`, and returns whether there were any.
bool Clip(std::vector<Range>& ranges, Span bounds);

// The first unbroken run of bytes in common, and the runs of each access that it lies in.
struct Meeting {
  Span common;
  std::optional<Span> earlier;
  std::optional<Span> later;
};
std::optional<Meeting> FirstMeeting(const Race& race);

// Whether its axes nest, so that a byte has one place. The functions below need that.
bool IsRegular(const Buffer& buffer);

// Outermost axis first. In padding, a coordinate is past its axis's end; none is before the start.
std::optional<std::vector<uint64_t>> Coordinates(const Buffer& buffer, uint64_t address);

// How many of the bytes belong to elements, and not to padding. Empty if there are too many rows.
std::optional<uint64_t> ElementBytes(const Buffer& buffer, const std::vector<Range>& ranges);

// The axes, from the largest stride down.
std::vector<size_t> AxesByStride(const Buffer& buffer);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_MODEL_GEOMETRY_H_
