#include "analyzer/engine/clocks/vector_clock.h"

#include <algorithm>
#include <bit>

#include "analyzer/base/allocator.h"

namespace racegate::engine {

VectorClock& VectorClock::operator=(const VectorClock& other) {
  if (this == &other) return *this;
  if (other.size_ > capacity_) Grow(other.size_);
  size_ = other.size_;
  std::memcpy(times_, other.times_, sizeof(Lanes));
  if (size_ > kLanes) std::copy(other.times_ + kLanes, other.times_ + size_, times_ + kLanes);
  return *this;
}

VectorClock::~VectorClock() {
  if (times_ != inline_times_) base::Deallocate(times_, capacity_ * sizeof(Time));
}

bool VectorClock::Knows(const VectorClock& other) const {
  const uint32_t common = std::min(size_, other.size_);
  Time signs = 0;
  for (uint32_t i = 0; i < common; ++i) signs |= times_[i] - other.times_[i];
  for (uint32_t i = common; i < other.size_; ++i) signs |= -other.times_[i];
  return signs >> 63 == 0;
}

void VectorClock::Clear() {
  size_ = kLanes;
  std::fill_n(times_, kLanes, 0);
}

void VectorClock::Grow(uint32_t size) {
  size = (size + kLanes - 1) / kLanes * kLanes;
  if (size > capacity_) {
    const uint32_t capacity = std::bit_ceil(size);
    auto* times = static_cast<Time*>(base::Allocate(capacity * sizeof(Time)));
    std::copy_n(times_, size_, times);
    if (times_ != inline_times_) base::Deallocate(times_, capacity_ * sizeof(Time));
    times_ = times;
    capacity_ = capacity;
  }
  std::fill(times_ + size_, times_ + size, 0);
  size_ = size;
}

}  // namespace racegate::engine
