// What the pass knows about the plain (not atomic) accesses of a function.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_ACCESS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_ACCESS_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "llvm/IR/DebugLoc.h"
#include "llvm/IR/Instruction.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

namespace racegate::instrument {

// Where an access is announced, and in whose name.
struct Site {
  llvm::Instruction* before;
  llvm::DebugLoc location;
  abi::Access kind;
};

// One run of bytes.
struct Access {
  Site site;
  llvm::Value* pointer;
  llvm::Value* size;                 // An i64.
  llvm::Value* condition = nullptr;  // If there is one, the access is made only when it holds.
};

// `size` bytes for each active lane i: at base + offsets[i] * scale, or else at base + i * size.
struct LaneAccess {
  Site site;
  llvm::Value* base;  // Null if the offsets are pointers.
  llvm::Value* mask;  // A vector of i1.
  uint64_t size;
  llvm::Value* offsets = nullptr;
  bool signed_offsets = true;
  uint64_t scale = 1;
  unsigned lane_limit = 0;  // If not zero, later lanes do not count.
};

// The same access in a copy of its block.
inline LaneAccess CopyOf(LaneAccess access, const llvm::ValueToValueMapTy& copies) {
  access.site.before = llvm::cast<llvm::Instruction>(copies.lookup(access.site.before));
  for (llvm::Value** operand : {&access.base, &access.mask, &access.offsets}) {
    if (llvm::Value* copy = copies.lookup(*operand)) *operand = copy;
  }
  return access;
}

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_ACCESS_H_
