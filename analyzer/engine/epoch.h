// Logical time, and what the shadow keeps of an access.

#ifndef RACEGATE_ANALYZER_ENGINE_EPOCH_H_
#define RACEGATE_ANALYZER_ENGINE_EPOCH_H_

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

enum class AccessKind : uint32_t { kRead, kWrite, kAtomicRead, kAtomicWrite };

// A place in the program, as the caller numbers them, and the kind of access made there.
enum class Site : uint32_t {};

inline constexpr uint32_t kWriteBit = 1;
inline constexpr uint32_t kAtomicBit = 2;
inline constexpr int kKindBits = 2;

constexpr Site MakeSite(uint32_t place, AccessKind kind) {
  return Site{place << kKindBits | static_cast<uint32_t>(kind)};
}
constexpr uint32_t PlaceOf(Site site) { return static_cast<uint32_t>(site) >> kKindBits; }
constexpr AccessKind KindOf(Site site) {
  return AccessKind{static_cast<uint32_t>(site) & (kWriteBit | kAtomicBit)};
}

// At least one writes, and at least one is not atomic.
constexpr bool Conflict(Site a, Site b) {
  const auto x = static_cast<uint32_t>(a);
  const auto y = static_cast<uint32_t>(b);
  return ((x | y) & kWriteBit) != 0 && (x & y & kAtomicBit) == 0;
}

// Whatever conflicts with `weaker` conflicts with `stronger`.
constexpr bool AtLeastAsStrong(Site stronger, Site weaker) {
  const auto s = static_cast<uint32_t>(stronger);
  const auto w = static_cast<uint32_t>(weaker);
  return (w & ~s & kWriteBit) == 0 && (s & ~w & kAtomicBit) == 0;
}

constexpr bool Writes(Site site) { return (static_cast<uint32_t>(site) & kWriteBit) != 0; }

// Whether an earlier record of the same epoch may stand for an access. See race_check.h.
enum class History : uint8_t { kKeep, kDrop };

struct Stamp {
  Epoch epoch;
  Site site;
  uint32_t situation;  // The caller's number for the locks held and the labels.

  bool operator==(const Stamp&) const = default;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_EPOCH_H_
