#include "analyzer/instrument/accesses/volatile_atomics.h"

#include "analyzer/instrument/accesses/weak_barriers.h"
#include "llvm/IR/IRBuilder.h"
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
void SetOrdering(LoadOrStore* access, AtomicOrdering ordering) {
  if (access == nullptr || access->isAtomic()) return;
  Type* type = getLoadStoreType(access);
  if (!type->isIntOrPtrTy() && !type->isFloatTy() && !type->isDoubleTy()) return;
  const uint64_t bits = access->getModule()->getDataLayout().getTypeSizeInBits(type);
  if (isPowerOf2_64(bits) && bits >= 8 && bits / 8 <= kMostAtomicBytes &&
      access->getAlign().value() >= bits / 8) {
    access->setAtomic(ordering);
  }
}

}  // namespace

void MakeAtomic(Instruction& access, AtomicOrdering ordering) {
  SetOrdering(dyn_cast<LoadInst>(&access), ordering);
  SetOrdering(dyn_cast<StoreInst>(&access), ordering);
}

void MakeVolatilesAtomic(Function& function) {
  if (!function.hasFnAttribute(kVolatileAtomicsAttribute)) return;
  const bool is_x86 = Triple(function.getParent()->getTargetTriple()).isX86();
  for (Instruction& instruction : instructions(function)) {
    if (instruction.isVolatile()) MakeAtomic(instruction, AtomicOrdering::Monotonic);
    if (is_x86 && IsCompilerBarrier(instruction))
      IRBuilder<>(&instruction).CreateFence(AtomicOrdering::AcquireRelease);
  }
}

}  // namespace racegate::instrument
