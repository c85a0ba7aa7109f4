#include "analyzer/runtime/reuse.h"

#include <bit>
#include <cstdlib>

#include "analyzer/runtime/blocks.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/real.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

namespace {

constexpr uint64_t kMostDeclinedBytes = uint64_t{1} << 20;

// Changed only while the world is stopped. A free is settled if it was made in an earlier round.
constinit uint32_t settling_round = 1;

}  // namespace

uint32_t UnsettledMark() { return settling_round; }

bool SettleOrDecline(Thread& thread, uintptr_t address, uint64_t size, bool may_decline) {
  if (!HasMark(address, address + size, settling_round)) return true;
  DeclinedBlocks& declined = thread.GetWorkspace().declined;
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

void NoteFreesSettled() { ++settling_round; }

bool HasSettledBlocks(const Thread& thread) {
  const DeclinedBlocks& declined = thread.GetWorkspace().declined;
  return declined.count != 0 && declined.round != settling_round;
}

void ReleaseDeclined() {
  for (;;) {
    uintptr_t address = 0;
    if (const Scope thread; thread && HasSettledBlocks(*thread)) {
      DeclinedBlocks& declined = thread->GetWorkspace().declined;
      address = declined.addresses[--declined.count];
      declined.bytes = 0;
    }
    if (address == 0) return;
    const Muted muted;
    RACEGATE_REAL(free)(std::bit_cast<void*>(address));
  }
}

}  // namespace racegate::runtime
