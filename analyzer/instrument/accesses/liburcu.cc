#include "analyzer/instrument/accesses/liburcu.h"

#include <cstdint>
#include <iterator>

#include "analyzer/abi/liburcu.h"
#include "analyzer/instrument/accesses/volatile_atomics.h"
#include "analyzer/instrument/accesses/weak_barriers.h"
#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/TargetParser/Triple.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Without leading underscores. C++ mangles even a static function of C's headers.
StringRef BareName(const GlobalValue& value) {
  StringRef name = value.getName();
  if (size_t length = 0; name.consume_front("_ZL") && !name.consumeInteger(10, length))
    name = name.take_front(length);
  return name.ltrim('_');
}

bool IsContainerName(StringRef name) {
  return name.consume_front("cds_") &&
         (name.ends_with("_rcu") || name.starts_with("lf") || name.starts_with("wf"));
}

bool IsOfLiburcu(const GlobalValue& value) {
  const StringRef name = BareName(value);
  return name.starts_with("urcu_") || IsContainerName(name) ||
         (name.starts_with("rcu_") && name.ends_with("_sym"));
}

void AnnounceReadSide(Function& function) {
  StringRef name = BareName(function);
  if (!function.hasLocalLinkage() || !name.consume_front("urcu_")) return;
  const auto [flavor_name, operation] = name.split('_');
  const auto* found = find(abi::kRcuFlavorNames, std::string_view(flavor_name));
  if (found == std::end(abi::kRcuFlavorNames)) return;
  const auto flavor = static_cast<abi::RcuFlavor>(found - std::begin(abi::kRcuFlavorNames));
  const auto announce = [&](Instruction& before, StringRef hook) {
    IRBuilder<> builder(&before);
    builder.SetCurrentDebugLocation(SourceLocation(before));
    CallRuntime(builder, hook, {builder.getInt32(static_cast<uint32_t>(flavor))});
  };
  const bool is_qsbr = flavor == abi::RcuFlavor::kQsbr;
  const bool pauses = operation == "quiescent_state";
  if (pauses || operation == (is_qsbr ? "thread_offline" : "read_unlock"))
    announce(*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca(), "__racegate_rcu_leave");
  if (!pauses && operation != (is_qsbr ? "thread_online" : "read_lock")) return;
  for (BasicBlock& block : function) {
    if (isa<ReturnInst>(block.getTerminator()))
      announce(*block.getTerminator(), "__racegate_rcu_enter");
  }
}

// Outside LGPL code, rcu_dereference is a plain load whose value goes through a function.
void AcquireIfDereferenced(Instruction& instruction) {
  auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr || call->arg_size() != 1 ||
      !is_contained({"rcu_dereference_sym", "urcu_bp_dereference_sym"}, CalleeName(*call))) {
    return;
  }
  auto* load = dyn_cast<LoadInst>(call->getArgOperand(0));
  if (load != nullptr && !isa<AllocaInst>(load->getPointerOperand()))
    MakeAtomic(*load, AtomicOrdering::Acquire);
}

bool IsWriteBarrier(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  const auto* assembly = call != nullptr ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
  return assembly != nullptr ? StringRef(assembly->getAsmString()) == "sfence"
                             : isa<FenceInst>(instruction);
}

bool ReadsBack(const LoadInst& load, const StoreInst& store) {
  return load.getPointerOperand() == store.getPointerOperand() &&
         load.getType() == store.getValueOperand()->getType();
}

// All that a macro expands to has one source location. CMM_LOAD_SHARED and CMM_STORE_SHARED are a
// volatile access with a compiler barrier, which tells them from the program's other volatiles.
void MakeSharedAccessesAtomic(Function& function, bool is_x86) {
  using Places = SmallDenseSet<uint64_t>;
  const auto place = [](const Instruction& each) {
    const DebugLoc& location = each.getDebugLoc();
    return location ? uint64_t{location.getLine()} << 32 | location.getCol() : 0;
  };
  Places barriers;
  Places write_barriers;
  Places volatiles;
  for (Instruction& instruction : instructions(function)) {
    AcquireIfDereferenced(instruction);
    if (IsCompilerBarrier(instruction)) barriers.insert(place(instruction));
    if (IsWriteBarrier(instruction)) write_barriers.insert(place(instruction));
    if (instruction.isVolatile()) volatiles.insert(place(instruction));
  }
  // On x86, cmm_smp_rmb and cmm_smp_wmb are compiler barriers on their own.
  const bool is_ordered =
      IsContainerName(BareName(function)) ||
      (is_x86 && any_of(barriers, [&](uint64_t each) { return !volatiles.contains(each); }));
  const bool is_own = IsOfLiburcu(function);
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (!instruction.isVolatile() || (!is_own && !barriers.contains(place(instruction)))) continue;
    auto* store = dyn_cast_or_null<StoreInst>(instruction.getPrevNode());
    if (store != nullptr && isa<LoadInst>(instruction) && store->isVolatile() &&
        place(*store) == place(instruction) && ReadsBack(cast<LoadInst>(instruction), *store)) {
      // C++ takes the macro's value from memory, though the store may have given that away.
      instruction.replaceAllUsesWith(store->getValueOperand());
      instruction.eraseFromParent();
    } else if (isa<LoadInst>(instruction)) {
      const bool acquires = is_ordered || instruction.getType()->isPointerTy();
      MakeAtomic(instruction, acquires ? AtomicOrdering::Acquire : AtomicOrdering::Monotonic);
    } else {
      const bool releases = is_ordered || write_barriers.contains(place(instruction));
      MakeAtomic(instruction, releases ? AtomicOrdering::Release : AtomicOrdering::Monotonic);
    }
  }
}

}  // namespace

void PrepareLiburcu(Module& module) {
  if (none_of(module.global_values(), IsOfLiburcu)) return;
  const bool is_x86 = Triple(module.getTargetTriple()).isX86();
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    MakeSharedAccessesAtomic(function, is_x86);
    AnnounceReadSide(function);
  }
}

}  // namespace racegate::instrument
