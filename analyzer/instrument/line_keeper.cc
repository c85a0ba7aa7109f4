#include "analyzer/instrument/line_keeper.h"

#include <utility>

#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/IR/Instructions.h"

namespace racegate::instrument {

using namespace llvm;

void LineKeeper::Record(const Loop& loop) {
  loop.getUniqueExitBlocks(surroundings_);
  if (BasicBlock* preheader = loop.getLoopPreheader()) surroundings_.push_back(preheader);
  for (BasicBlock* block : loop.blocks()) RecordAccesses(*block);
}

void LineKeeper::Record(Function& function) {
  function_ = &function;
  for (BasicBlock& block : function) RecordAccesses(block);
}

void LineKeeper::Restore() {
  if (function_ != nullptr) append_range(surroundings_, make_pointer_range(*function_));
  function_ = nullptr;
  DenseMap<std::pair<Value*, unsigned>, DebugLoc> replaced;
  for (const Recorded& entry : recorded_) {
    if (auto* instruction = cast_or_null<Instruction>(entry.instruction)) {
      if (!HasLine(*instruction)) instruction->setDebugLoc(entry.location);
    } else if (entry.pointer != nullptr) {
      replaced.try_emplace({entry.pointer, entry.opcode}, entry.location);
    }
  }
  for (BasicBlock* block : surroundings_) {
    for (Instruction& instruction : *block) {
      Value* pointer = getLoadStorePointerOperand(&instruction);
      if (pointer == nullptr || HasLine(instruction)) continue;
      // Outside its own loop, a pointer comes through a phi.
      auto* phi = dyn_cast<PHINode>(pointer);
      if (phi != nullptr && phi->getParent() == block && phi->hasConstantValue() != nullptr) {
        pointer = phi->hasConstantValue();
      }
      DebugLoc location = replaced.lookup({pointer, instruction.getOpcode()});
      if (!location) location = replaced.lookup({pointer, Instruction::Store});
      if (location) instruction.setDebugLoc(location);
    }
  }
  surroundings_.clear();
  recorded_.clear();
}

void LineKeeper::RecordAccesses(BasicBlock& block) {
  for (Instruction& instruction : block) {
    if (!instruction.mayReadOrWriteMemory() || !HasLine(instruction)) continue;
    recorded_.push_back({&instruction, getLoadStorePointerOperand(&instruction),
                         instruction.getOpcode(), instruction.getDebugLoc()});
  }
}

}  // namespace racegate::instrument
