#include "analyzer/instrument/lowering/spill_slots.h"

#include <algorithm>
#include <vector>

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/rounding.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

struct SpillSlot {
  AllocaInst* memory;
  size_t busy_until;  // A position in the current block.
};

bool CanSpill(const Instruction& value) {
  const Type* type = value.getType();
  if (isa<AllocaInst, PHINode>(value) || IsRelaxed(value)) return false;
  if (const auto* vector = dyn_cast<FixedVectorType>(type)) return !vector->isIntOrIntVectorTy(1);
  return type->isIntOrPtrTy() || type->isFloatingPointTy();
}

// The smallest free slot that is large enough, or else a new one.
SpillSlot& TakeSlot(std::vector<SpillSlot>& slots, Instruction& value, size_t position) {
  const DataLayout& layout = value.getModule()->getDataLayout();
  const auto size_of = [&](const SpillSlot& slot) {
    return layout.getTypeAllocSize(slot.memory->getAllocatedType()).getFixedValue();
  };
  const uint64_t size = alignTo(layout.getTypeAllocSize(value.getType()).getFixedValue(), 8);
  SpillSlot* best = nullptr;
  for (SpillSlot& slot : slots) {
    if (slot.busy_until > position || size_of(slot) < size) continue;
    if (best == nullptr || size_of(slot) < size_of(*best)) best = &slot;
  }
  if (best != nullptr) return *best;
  IRBuilder<> entry(&value.getFunction()->getEntryBlock().front());
  return slots.emplace_back(
      SpillSlot{entry.CreateAlloca(ArrayType::get(entry.getInt64Ty(), size / 8)), 0});
}

void SpillInBlock(BasicBlock& block, std::vector<SpillSlot>& slots) {
  const std::vector<Instruction*> order(pointer_iterator(block.begin()),
                                        pointer_iterator(block.end()));
  DenseMap<const User*, size_t> positions;
  std::vector<size_t> calls;
  for (const auto [position, instruction] : enumerate(order)) {
    if (!isa<PHINode>(instruction)) positions[instruction] = position;
    const auto* call = dyn_cast<CallBase>(instruction);
    if (call != nullptr && CalleeName(*call).starts_with("__racegate_")) calls.push_back(position);
  }
  for (SpillSlot& slot : slots) slot.busy_until = 0;

  for (const auto [position, value] : enumerate(order)) {
    const auto next_call = std::ranges::upper_bound(calls, position);
    if (next_call == calls.end()) break;
    if (!CanSpill(*value) ||
        !all_of(value->users(), [&](const User* user) { return positions.contains(user); })) {
      continue;
    }
    SmallVector<Use*> late;
    size_t last = 0;
    for (Use& use : value->uses()) {
      const size_t used_at = positions.at(use.getUser());
      if (used_at > *next_call) late.push_back(&use);
      last = std::max(last, used_at);
    }
    if (late.empty()) continue;
    SpillSlot& slot = TakeSlot(slots, *value, position);
    slot.busy_until = last;
    IRBuilder<> builder(value->getNextNode());
    builder.SetCurrentDebugLocation(value->getDebugLoc());
    builder.CreateAlignedStore(value, slot.memory, slot.memory->getAlign());
    for (Use* use : late) {
      builder.SetInsertPoint(cast<Instruction>(use->getUser()));
      use->set(builder.CreateAlignedLoad(value->getType(), slot.memory, slot.memory->getAlign()));
    }
  }
}

}  // namespace

void ShareSpillSlots(Function& function) {
  std::vector<SpillSlot> slots;
  for (BasicBlock& block : function) SpillInBlock(block, slots);
}

}  // namespace racegate::instrument
