#include "analyzer/instrument/assembly/inline_assembly.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

namespace racegate::assembly {

class InlineAssembly::Impl {};

InlineAssembly::InlineAssembly(llvm::Module& /*module*/) {}
InlineAssembly::~InlineAssembly() = default;

Effect InlineAssembly::Instrument(llvm::CallBase& call) {
  if (llvm::cast<llvm::InlineAsm>(call.getCalledOperand())->getAsmString().empty()) {
    return Effect::kNone;
  }
  llvm::IRBuilder<> builder(&call);
  builder.CreateCall(call.getModule()->getOrInsertFunction("__racegate_unseen", builder.getVoidTy(),
                                                           builder.getPtrTy()),
                     builder.CreateGlobalString("inline assembly"));
  return Effect::kSynchronizes;
}

void InlineAssembly::InstrumentFileScope() {}

}  // namespace racegate::assembly
