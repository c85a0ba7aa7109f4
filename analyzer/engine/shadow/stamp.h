// What the shadow keeps of an access, and when one access may replace another.
//
// FastTrack's rule (Flanagan and Freund, 2009), for sets of bytes: a record may go once a later
// access covers its bytes, is ordered after it and is at least as strong, because whatever would
// race with the record then races with that access. So no racing byte is ever missed, and a record
// is never displaced by an access that races with it.
//
// The rule loses the earlier *statement*. So it applies between different sites only as far as the
// later site's Retention allows, and the record that results says that it did.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_STAMP_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_STAMP_H_

#include <cstdint>

#include "analyzer/engine/clocks/epoch.h"

namespace racegate::engine {

enum class AccessKind : uint32_t { kRead, kWrite, kAtomicRead, kAtomicWrite };

// What an access does to the records of other sites that FastTrack's rule would let it displace.
enum class Retention : uint32_t {
  kWhileRoom,  // It keeps them, unless many are on the same bytes.
  kAll,        // It always keeps them.
  kNone,       // It displaces them. A record of such a site may stand for other statements.
};

// A place in the program, as the caller numbers them, with a kind of access and a retention.
enum class Site : uint32_t {};

inline constexpr uint32_t kWriteBit = 1;
inline constexpr uint32_t kAtomicBit = 2;
inline constexpr int kRetentionShift = 2;
inline constexpr int kPlaceShift = 4;
inline constexpr uint32_t kMaxPlaces = uint32_t{1} << (32 - kPlaceShift);

constexpr Site MakeSite(uint32_t place, AccessKind kind,
                        Retention retention = Retention::kWhileRoom) {
  return Site{place << kPlaceShift | static_cast<uint32_t>(retention) << kRetentionShift |
              static_cast<uint32_t>(kind)};
}
constexpr uint32_t PlaceOf(Site site) { return static_cast<uint32_t>(site) >> kPlaceShift; }
constexpr AccessKind KindOf(Site site) {
  return AccessKind{static_cast<uint32_t>(site) & (kWriteBit | kAtomicBit)};
}
constexpr Retention RetentionOf(Site site) {
  return Retention{static_cast<uint32_t>(site) >> kRetentionShift & 3};
}
constexpr Site WithRetention(Site site, Retention retention) {
  return MakeSite(PlaceOf(site), KindOf(site), retention);
}

constexpr bool Writes(Site site) { return (static_cast<uint32_t>(site) & kWriteBit) != 0; }
constexpr bool IsAtomic(Site site) { return (static_cast<uint32_t>(site) & kAtomicBit) != 0; }
constexpr bool MayStandForOthers(Site site) { return RetentionOf(site) == Retention::kNone; }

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

struct Stamp {
  Epoch epoch;
  Site site;
  uint32_t access_context;  // The caller's number for the locks held and the labels.

  bool operator==(const Stamp&) const = default;
};

// Decides, for one access and one list of records, which of them it displaces.
class Displacement {
 public:
  static constexpr int32_t kRoom = 21;

  explicit Displacement(Site site) : site_(site), result_(site), room_(RoomOf(site)) {}

  // To be called once for each record that meets the access. Whether it goes, if it precedes it.
  bool Takes(Site earlier) {
    const bool is_full = --room_ < 0;
    return earlier == site_ || (is_full && AtLeastAsStrong(site_, earlier));
  }
  void NoteTaken(Site earlier) {
    if (earlier != site_) result_ = WithRetention(site_, Retention::kNone);
  }
  // The site under which the access must be recorded.
  Site Result() const { return result_; }

 private:
  static int32_t RoomOf(Site site) {
    if (MayStandForOthers(site)) return 0;
    return RetentionOf(site) == Retention::kAll ? INT32_MAX : kRoom;
  }

  Site site_;
  Site result_;
  int32_t room_;  // For so many more records on the access's bytes.
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_STAMP_H_
