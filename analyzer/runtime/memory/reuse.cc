#include "analyzer/runtime/memory/reuse.h"

#include <bit>

#include "analyzer/base/debug.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

struct DeclinedBlocks {
  static constexpr uint32_t kCapacity = 1024;

  uint32_t count;
  uint32_t round;
  size_t bytes;
  uintptr_t addresses[kCapacity];
};

namespace {

constexpr uint64_t kMostDeclinedBytes = uint64_t{1} << 20;

}  // namespace

// A free is settled if it was made in an earlier round.
uint32_t UnsettledMark() { return settling_round; }

bool SettleOrDecline(Thread& thread, uintptr_t address, uint64_t size, bool may_decline) {
  if (!HasMark(address, address + size, settling_round)) return true;
  DeclinedBlocks& declined = *thread.GetWorkspace().declined;
  if (!may_decline || IsOnlyOsThread() || declined.count == DeclinedBlocks::kCapacity ||
      declined.bytes + size > kMostDeclinedBytes) {
    CheckEveryonesPending();
    return true;
  }
  RACEGATE_COUNT("heap: a block is declined");
  declined.addresses[declined.count++] = address;
  declined.bytes += size;
  declined.round = settling_round;
  return false;
}

bool HasSettledBlocks(const Thread& thread) {
  const DeclinedBlocks* declined = thread.GetWorkspace().declined.Find();
  return declined != nullptr && declined->count != 0 && declined->round != settling_round;
}

void ReleaseDeclined() {
  for (;;) {
    uintptr_t address = 0;
    if (const Scope thread; thread && HasSettledBlocks(*thread)) {
      DeclinedBlocks& declined = *thread->GetWorkspace().declined;
      address = declined.addresses[--declined.count];
      declined.bytes = 0;
    }
    if (address == 0) return;
    const Muted muted;
    RACEGATE_REAL(free)(std::bit_cast<void*>(address));
  }
}

}  // namespace racegate::runtime
