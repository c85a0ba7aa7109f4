// Logical time.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCKS_EPOCH_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCKS_EPOCH_H_

#include <cstdint>

namespace racegate::engine {

// A thread's index in vector clocks. It passes to a later thread only if that hides no race.
enum class Slot : uint32_t {};
using Time = uint64_t;

inline constexpr int kTimeBits = 44;
inline constexpr uint32_t kMaxSlots = uint32_t{1} << (64 - kTimeBits);
// The times above this one stand for leases.
inline constexpr Time kMaxTime = (Time{1} << (kTimeBits - 1)) - 1;

// The stretch of one thread between two of its releases.
enum class Epoch : uint64_t {};

constexpr Epoch MakeEpoch(Slot slot, Time time) {
  return Epoch{uint64_t{static_cast<uint32_t>(slot)} << kTimeBits | time};
}
constexpr Slot SlotOf(Epoch epoch) {
  return Slot{static_cast<uint32_t>(static_cast<uint64_t>(epoch) >> kTimeBits)};
}
constexpr Time TimeOf(Epoch epoch) { return static_cast<uint64_t>(epoch) % (Time{1} << kTimeBits); }

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCKS_EPOCH_H_
