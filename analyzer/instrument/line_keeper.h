// Gives back the lines that one of LLVM's passes takes from the accesses that it moves or merges.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LINE_KEEPER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LINE_KEEPER_H_

#include <vector>

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/ValueHandle.h"

namespace racegate::instrument {

class LineKeeper {
 public:
  // Before the pass.
  void Record(const llvm::Loop& loop);
  void Record(llvm::Function& function);

  // A moved access gets its line back. A new one that stands for others gets the first one's line.
  void Restore();

 private:
  struct Recorded {
    llvm::WeakVH instruction;
    llvm::WeakTrackingVH pointer;
    unsigned opcode;
    llvm::DebugLoc location;
  };

  void RecordAccesses(llvm::BasicBlock& block);

  std::vector<Recorded> recorded_;
  llvm::Function* function_ = nullptr;                 // If accesses may go anywhere in it.
  llvm::SmallVector<llvm::BasicBlock*> surroundings_;  // Where they go when they leave a loop.
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LINE_KEEPER_H_
