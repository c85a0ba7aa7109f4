#include "analyzer/engine/shape.h"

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

}  // namespace racegate::engine
