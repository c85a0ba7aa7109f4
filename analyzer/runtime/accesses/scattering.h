// Which instructions of a stack context are scattered: their streams end too soon to pay, so their
// accesses go straight to the filter and its logs. That changes only speed.
//
// The stack context's own thread may read it outside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_SCATTERING_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_SCATTERING_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/stacks/frames.h"

namespace racegate::runtime {

// Zero bytes have every instruction in streams. Each is named by its InstructionIndex.
class Scattering {
 public:
  bool IsScattered(uint16_t instruction) const { return ShortStreams(instruction) == kMostShort; }

  // The instruction's streams have been passed on. They pay if their accesses have stayed one
  // region, which `runs` says by 0, or if they were many and have become far fewer runs.
  void NoteStreams(uint16_t instruction, uint64_t accesses, uint64_t runs) {
    const bool pay = runs == 0 || accesses >= std::max(kLeastThatPay, 4 * runs);
    SetShortStreams(instruction, pay ? 0 : std::min(ShortStreams(instruction) + 1, kMostShort));
  }

  // A scattered instruction has come to another block. It may have begun a long walk, so now and
  // then it tries streams again.
  void NoteNewBlock(uint16_t instruction) {
    if (++new_blocks_ % kBlocksBetweenTries == 0) SetShortStreams(instruction, kMostShort - 2);
  }

  // `where` and `stack` are as in a Stream. Site{} if it is not known.
  engine::Site FindSite(uint64_t where, uint64_t stack) const {
    const KnownSite& known = sites_[IndexOf(where, stack)];
    return known.where == where && known.stack == Narrow(stack) ? known.site : engine::Site{};
  }
  void AddSite(uint64_t where, uint64_t stack, engine::Site site) {
    sites_[IndexOf(where, stack)] = {where, Narrow(stack), site};
    has_sites_ = true;
  }
  // Once addresses may mean other code.
  void ForgetSites() {
    if (std::exchange(has_sites_, false)) std::ranges::fill(sites_, KnownSite{});
  }

 private:
  // The site of a scattered instruction under some stack, which may stand for others.
  struct KnownSite {
    uint64_t where;
    uint32_t stack;
    engine::Site site;
  };

  static constexpr size_t kSites = 1 << 14;
  static constexpr uint64_t kLeastThatPay = 32;
  static constexpr int kMostShort = 4;
  static constexpr uint32_t kBlocksBetweenTries = 31;

  // Relaxed: a thread that has stopped the world may end streams too, and a stale count does no
  // harm.
  int ShortStreams(uint16_t instruction) const {
    return short_streams_[instruction].load(std::memory_order_relaxed);
  }
  void SetShortStreams(uint16_t instruction, int count) {
    short_streams_[instruction].store(count, std::memory_order_relaxed);
  }
  // A stack that is known differs from one that is not, even if its number is 0.
  static uint32_t Narrow(uint64_t stack) { return stack + stack / kStackIsKnown; }
  // The sites of one function get neighbouring entries.
  static size_t IndexOf(uint64_t where, uint64_t stack) {
    return (where / 4 + Narrow(stack) * 10'007) % kSites;
  }

  uint32_t new_blocks_;
  bool has_sites_;
  std::atomic<uint8_t> short_streams_[1 << 16];  // In a row.
  KnownSite sites_[kSites];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_SCATTERING_H_
