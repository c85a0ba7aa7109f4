#include "analyzer/runtime/reuse.h"

#include <algorithm>
#include <bit>

#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

namespace {

constexpr uint64_t kMostDeclinedBytes = uint64_t{1} << 20;

// Changed only while the world is stopped. A free is settled if it was made in an earlier round.
constinit uint32_t settling_round = 1;

// As of a block with no bytes.
uint64_t UnsettledTag() {
  return std::bit_cast<uint64_t>(BlockTag{engine::Site{settling_round}, 0});
}

bool IsUnsettled(uintptr_t address, uint64_t size) {
  bool unsettled = false;
  shadow.Sweep(address, address + size,
               [&](const engine::Page& page, uintptr_t, uint32_t begin, uint32_t end) {
                 unsettled |= page.untagged_free == settling_round ||
                              std::ranges::count(page.Tags(begin & -engine::kTagBytes, end),
                                                 UnsettledTag()) != 0;
               });
  return unsettled;
}

}  // namespace

void NoteUnsettledFree(engine::Page& page, uint32_t begin, uint32_t end) {
  if (page.tags == nullptr || begin % engine::kTagBytes != 0) page.untagged_free = settling_round;
  std::ranges::fill(page.Tags(begin, end), UnsettledTag());
}

bool SettleOrDecline(Thread& thread, uintptr_t address, uint64_t size, bool may_decline) {
  if (IsOnlyCarrier() || !IsUnsettled(address, size)) return true;
  Quarantine& quarantine = thread.GetWorkspace().quarantine;
  if (!may_decline || quarantine.declined_count == Quarantine::kCapacity ||
      quarantine.declined_bytes + size > kMostDeclinedBytes) {
    CheckEveryonesPending();
    return true;
  }
  quarantine.declined[quarantine.declined_count++] = address;
  quarantine.declined_bytes += size;
  quarantine.declined_in = settling_round;
  return false;
}

void NoteFreesSettled() { ++settling_round; }

bool HasSettledBlocks(const Thread& thread) {
  const Quarantine& quarantine = thread.GetWorkspace().quarantine;
  return quarantine.declined_count != 0 && quarantine.declined_in != settling_round;
}

}  // namespace racegate::runtime
