#include "analyzer/instrument/lowering/probe_groups.h"

#include <algorithm>
#include <utility>

#include "analyzer/instrument/ir/markers.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Its offsets count from the start of the object.
struct OpenGroup {
  CallInst* leader;
  int64_t offset;
  int64_t low;
  int64_t high;
};

bool MaySynchronizeOrStop(const CallBase& call) {
  return !isa<IntrinsicInst>(call) || !isGuaranteedToTransferExecutionToSuccessor(&call);
}

}  // namespace

void GroupProbes(BasicBlock& block, ProbeGroups& groups) {
  constexpr size_t kMostOpenGroups = 8;
  // By object and condition.
  SmallDenseMap<std::pair<const Value*, const Value*>, SmallVector<OpenGroup, 1>> open;
  for (Instruction& instruction : block) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr) continue;
    if (!IsMarker(*call)) {
      if (MaySynchronizeOrStop(*call)) open.clear();
      continue;
    }
    if (!FitsInlineProbe(*call)) continue;
    APInt offset(64, 0);
    const Value* object =
        call->getArgOperand(kMarkerPointer)
            ->stripAndAccumulateConstantOffsets(block.getModule()->getDataLayout(), offset,
                                                /*AllowNonInbounds=*/true);
    if (!offset.isSignedIntN(32)) {
      object = call->getArgOperand(kMarkerPointer);
      offset = 0;
    }
    const int64_t low = offset.getSExtValue();
    const int64_t high = low + static_cast<int64_t>(ConstantOperand(*call, kMarkerSize));
    SmallVector<OpenGroup, 1>& near = open[{object, call->getArgOperand(kMarkerCondition)}];
    auto* group = find_if(near, [&](const OpenGroup& other) {
      return std::max(high, other.high) - std::min(low, other.low) <= int64_t{abi::kMaxInlineSize};
    });
    if (group == near.end()) {
      if (near.size() == kMostOpenGroups) near.erase(near.begin());
      group = &near.emplace_back(OpenGroup{call, low, low, high});
    }
    group->low = std::min(group->low, low);
    group->high = std::max(group->high, high);
    groups[group->leader].push_back({call, low - group->offset});
  }
}

}  // namespace racegate::instrument
