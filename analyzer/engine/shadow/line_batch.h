// Plain accesses of one epoch to one line, whose sites may stand for others.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_BATCH_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/base/debug.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

// Some bytes of one line.
struct LineAccess {
  uint64_t mask;
  Site site;
};

class LineBatch {
 public:
  static constexpr uint32_t kMostAccesses = 64;

  __attribute__((always_inline)) explicit LineBatch(std::span<const LineAccess> accesses)
      : all_(accesses) {
    RACEGATE_ASSERT(accesses.size() <= kMostAccesses);
    uint64_t before[kMostAccesses];
    for (size_t i = 0; i < accesses.size(); ++i) {
      const auto [mask, site] = accesses[i];
      RACEGATE_ASSERT(MayStandForOthers(site) && !IsAtomic(site));
      before[i] = touched_;
      touched_ |= mask;
      written_ |= Writes(site) ? mask : 0;
    }
    // The first access to a byte keeps it, unless a later one has.
    uint64_t after = written_;
    for (size_t i = accesses.size(); i-- > 0;) {
      const auto [mask, site] = accesses[i];
      const uint64_t read = (mask & ~(before[i] | after)) != 0 ? mask & ~after : 0;
      const uint64_t kept = Writes(site) ? mask : read;
      after |= kept;
      needed_[needed_count_] = {kept, site};
      needed_count_ += kept != 0 ? 1 : 0;
    }
  }

  std::span<const LineAccess> All() const { return all_; }
  // Those that need records: the writes, and enough of the reads to cover the other bytes.
  std::span<const LineAccess> Needed() const { return {needed_, needed_count_}; }

  uint64_t Touched() const { return touched_; }
  uint64_t Written() const { return written_; }

 private:
  std::span<const LineAccess> all_;
  uint64_t touched_ = 0;
  uint64_t written_ = 0;
  size_t needed_count_ = 0;
  LineAccess needed_[kMostAccesses];
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_LINE_BATCH_H_
