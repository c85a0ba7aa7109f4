// Where a worker has lately used the heap blocks that it owns. These are only hints for the search
// in worker_memory.cc, which checks that a block is still there.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_OWNED_PLACES_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_OWNED_PLACES_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "analyzer/base/containers.h"

namespace racegate::runtime {

struct OwnedPlace {
  uintptr_t block;
  uintptr_t address;
  bool operator==(const OwnedPlace&) const = default;
};

class OwnedPlaces {
 public:
  // A place stands for this many bytes on each side.
  static constexpr uintptr_t kReach = 64;

  void Note(const OwnedPlace& place) {
    if (!ring_.empty() && Recent(0) == place) return;
    if (ring_.size() < kMostPlaces) ring_.emplace_back();
    ring_[noted_++ % kMostPlaces] = place;
  }
  size_t Size() const { return ring_.size(); }
  const OwnedPlace& Recent(size_t age) const { return ring_[(noted_ - 1 - age) % kMostPlaces]; }

  void NoteLargeBlock(uintptr_t block) {
    auto* const place = std::find(large_.data(), &large_.back(), block);
    std::shift_right(large_.data(), place + 1, 1);
    large_.front() = block;
  }
  // The nearest that starts at or before the address, or zero.
  uintptr_t LargeBlockBefore(uintptr_t address) const {
    uintptr_t nearest = 0;
    for (const uintptr_t block : large_) nearest = std::max(nearest, block <= address ? block : 0);
    return nearest;
  }

 private:
  static constexpr size_t kMostPlaces = 1024;

  base::Vector<OwnedPlace> ring_;
  size_t noted_ = 0;
  std::array<uintptr_t, 8> large_{};  // The latest comes first.
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_OWNED_PLACES_H_
