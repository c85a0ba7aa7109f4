// A time for each slot. Slots past its size are at time zero.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCKS_VECTOR_CLOCK_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCKS_VECTOR_CLOCK_H_

#include <cstdint>
#include <cstring>

#include "analyzer/engine/clocks/epoch.h"

namespace racegate::engine {

class VectorClock {
 public:
  VectorClock() = default;
  VectorClock(const VectorClock& other) { *this = other; }
  VectorClock& operator=(const VectorClock& other);
  ~VectorClock();

  Time Get(Slot slot) const {
    const auto index = static_cast<uint32_t>(slot);
    return index < size_ ? times_[index] : 0;
  }
  void Set(Slot slot, Time time) {
    const auto index = static_cast<uint32_t>(slot);
    if (index >= size_) [[unlikely]]
      Grow(index + 1);
    times_[index] = time;
  }

  // Valid until the clock changes.
  struct View {
    bool Knows(Epoch epoch) const {
      const auto index = static_cast<uint32_t>(SlotOf(epoch));
      return (index < size ? times[index] : 0) >= TimeOf(epoch);
    }
    const Time* times;
    uint32_t size;
  };
  View GetView() const { return {times_, size_}; }

  bool Knows(Epoch epoch) const { return GetView().Knows(epoch); }
  bool Knows(const VectorClock& other) const;

  void Join(const VectorClock& other) {
    if (other.size_ > size_) [[unlikely]]
      Grow(other.size_);
    const uint32_t size = other.size_;
    for (uint32_t i = 0; i < size; i += kLanes) JoinLanes(times_ + i, other.times_ + i);
  }

  void Clear();

 private:
  static constexpr uint32_t kLanes = 4;
  using Lanes = int64_t __attribute__((vector_size(kLanes * sizeof(Time))));

  // Times are below 2^63, and x86-64 compares only signed lanes.
  static void JoinLanes(Time* into, const Time* from) {
    Lanes mine;
    Lanes theirs;
    std::memcpy(&mine, into, sizeof mine);
    std::memcpy(&theirs, from, sizeof theirs);
    mine = __builtin_elementwise_max(mine, theirs);
    std::memcpy(into, &mine, sizeof mine);
  }

  void Grow(uint32_t size);

  Time* times_ = inline_times_;
  uint32_t size_ = kLanes;  // A multiple of kLanes.
  uint32_t capacity_ = kLanes;
  Time inline_times_[kLanes] = {};
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCKS_VECTOR_CLOCK_H_
