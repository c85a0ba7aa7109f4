// Stands in for races/. It logs each access that arrives to be checked, which by then has passed
// through a stub, the filter and whatever else lets it wait.

#include <span>

#include "analyzer/engine/shadow/line_batch.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/shadow.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/testing/byte_log.h"

namespace racegate::runtime {

namespace {

constinit testing::ByteLog announced("announced.log");

uint64_t InstructionOf(engine::Site site) {
  return (NodeOf(DescribeSite(site).stack).return_address - 1) & ~uint64_t{3};
}

}  // namespace

void RaceCheck::Accessed(Thread& /*thread*/, engine::Stamp stamp, const engine::Region& bytes) {
  for (uint64_t i = 0; i < bytes.count; ++i) {
    announced.AddRun(InstructionOf(stamp.site), engine::Writes(stamp.site),
                     bytes.begin + i * bytes.stride, bytes.size);
  }
}

void RaceCheck::AccessedLine(Thread& /*thread*/, engine::Stamp /*stamp*/, uintptr_t line,
                             std::span<const engine::LineAccess> accesses) {
  for (const engine::LineAccess& access : accesses)
    announced.AddLine(InstructionOf(access.site), engine::Writes(access.site), line, access.mask);
}

void RaceCheck::AccessedLockedLine(Thread& /*thread*/, engine::Stamp stamp,
                                   const engine::LockedLine& line, uint64_t mask) {
  announced.AddLine(InstructionOf(stamp.site), engine::Writes(stamp.site), line.address, mask);
}

// These two are for blocks of the heap, and no instruction makes them.
void RaceCheck::AccessedWhereUsed(Thread& /*thread*/, const engine::Stamp& /*stamp*/,
                                  uintptr_t /*begin*/, uintptr_t /*end*/) {}
void RaceCheck::Replaced(Thread& /*thread*/, const engine::Stamp& /*stamp*/, uintptr_t /*begin*/,
                         uintptr_t /*end*/) {}

}  // namespace racegate::runtime
