#include "analyzer/instrument/accesses/volatile_atomics.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// As in tools/racegate/compiler_flags.cc.
constexpr StringLiteral kVolatileAtomicsAttribute = "racegate-volatile-atomics";
constexpr uint64_t kMostAtomicBytes = 8;

// What one instruction cannot move whole stays a plain access.
template <typename LoadOrStore>
void MakeRelaxed(LoadOrStore* access) {
  if (access == nullptr || !access->isVolatile() || access->isAtomic()) return;
  Type* type = getLoadStoreType(access);
  if (!type->isIntOrPtrTy() && !type->isFloatTy() && !type->isDoubleTy()) return;
  const uint64_t bits = access->getModule()->getDataLayout().getTypeSizeInBits(type);
  if (isPowerOf2_64(bits) && bits >= 8 && bits / 8 <= kMostAtomicBytes &&
      access->getAlign().value() >= bits / 8) {
    access->setAtomic(AtomicOrdering::Monotonic);
  }
}

bool IsCompilerBarrier(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr || !call->isInlineAsm()) return false;
  const auto* assembly = cast<InlineAsm>(call->getCalledOperand());
  return StringRef(assembly->getAsmString()).trim().empty() &&
         StringRef(assembly->getConstraintString()).contains("~{memory}");
}

}  // namespace

void MakeVolatilesAtomic(Function& function) {
  if (!function.hasFnAttribute(kVolatileAtomicsAttribute)) return;
  const bool is_x86 = Triple(function.getParent()->getTargetTriple()).isX86();
  for (Instruction& instruction : instructions(function)) {
    MakeRelaxed(dyn_cast<LoadInst>(&instruction));
    MakeRelaxed(dyn_cast<StoreInst>(&instruction));
    if (is_x86 && IsCompilerBarrier(instruction))
      IRBuilder<>(&instruction).CreateFence(AtomicOrdering::AcquireRelease);
  }
}

}  // namespace racegate::instrument
