// What several folders need of LLVM, and its versions spell differently.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_LLVM_VERSIONS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_LLVM_VERSIONS_H_

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/IRBuilder.h"

namespace racegate::instrument {

// The place just before an instruction, for the functions that split a block or expand a value.
inline auto PlaceOf(llvm::Instruction* instruction) {
#if LLVM_VERSION_MAJOR >= 18
  return instruction->getIterator();
#else
  return instruction;
#endif
}

inline llvm::Value* AddBytes(llvm::IRBuilderBase& builder, llvm::Value* pointer,
                             llvm::Value* bytes) {
  return builder.CreateGEP(builder.getInt8Ty(), pointer, bytes);
}

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_LLVM_VERSIONS_H_
