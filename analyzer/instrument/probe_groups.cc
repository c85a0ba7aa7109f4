#include "analyzer/instrument/probe_groups.h"

#include <tuple>

#include "analyzer/instrument/markers.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

struct OpenGroup {
  CallInst* leader = nullptr;
  uint64_t offset = 0;  // The leader's, in the object.
  SmallDenseSet<uint64_t, 4> sites;
};

bool MaySynchronizeOrStop(const CallBase& call) {
  return !isa<IntrinsicInst>(call) || !isGuaranteedToTransferExecutionToSuccessor(&call);
}

void Follow(CallInst& leader, CallInst& follower, uint64_t distance) {
  IRBuilder<> builder(&leader);
  uint64_t site = ConstantOperand(leader, kMarkerSite);
  for (const uint64_t part :
       {ConstantOperand(follower, kMarkerSite), ConstantOperand(follower, kMarkerSize), distance}) {
    site = abi::StackHash(site, part);
  }
  leader.setArgOperand(kMarkerSite, builder.getInt64(site));
  follower.setArgOperand(kMarkerCondition, builder.getTrue());
  follower.setArgOperand(kMarkerPointer, builder.CreatePtrAdd(leader.getArgOperand(kMarkerPointer),
                                                              builder.getInt64(distance)));
}

}  // namespace

void GroupProbes(BasicBlock& block, ProbeGroups& groups) {
  // By object, condition and kind. Kinds are kept apart because a thread may be ignoring just one.
  SmallDenseMap<std::tuple<const Value*, const Value*, uint64_t>, OpenGroup> open;
  for (Instruction& instruction : block) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr) continue;
    if (!IsMarker(*call)) {
      if (MaySynchronizeOrStop(*call)) open.clear();
      continue;
    }
    if (!FitsProbe(*call)) continue;
    APInt offset(64, 0);
    const Value* object =
        call->getArgOperand(kMarkerPointer)
            ->stripAndAccumulateConstantOffsets(block.getModule()->getDataLayout(), offset,
                                                /*AllowNonInbounds=*/true);
    OpenGroup& group =
        open[{object, call->getArgOperand(kMarkerCondition), ConstantOperand(*call, kMarkerKind)}];
    // Each copy of an unrolled body is a group by itself, so that the copies share their slots.
    const uint64_t site = ConstantOperand(*call, kMarkerSite);
    if (group.leader == nullptr || group.sites.contains(site)) {
      group = {call, offset.getZExtValue(), {}};
    } else {
      Follow(*group.leader, *call, offset.getZExtValue() - group.offset);
      groups[group.leader].push_back(call);
    }
    group.sites.insert(site);
  }
}

}  // namespace racegate::instrument
