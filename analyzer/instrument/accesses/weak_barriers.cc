#include "analyzer/instrument/accesses/weak_barriers.h"

#include <cstdint>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/control_dependencies.h"
#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Regex.h"
#include "llvm/TargetParser/Triple.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

using abi::ControlStep;

// Null if it is no asm statement.
const InlineAsm* AssemblyOf(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
}

void CallBefore(Instruction& place, const Instruction& subject, StringRef name,
                ArrayRef<uint32_t> numbers) {
  IRBuilder<> builder(&place);
  builder.SetCurrentDebugLocation(SourceLocation(subject));
  SmallVector<Value*> arguments;
  for (const uint32_t number : numbers) arguments.push_back(builder.getInt32(number));
  CallRuntime(builder, name, arguments);
}

bool HasAtomics(const Function& function) {
  return any_of(instructions(function), [](const Instruction& each) { return each.isAtomic(); });
}

bool HasLoops(const Function& function) {
  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> back_edges;
  FindFunctionBackedges(function, back_edges);
  return !back_edges.empty();
}

// Benchmarks put empty asm statements into hot loops, which an announcement would keep from being
// summarized. Such a loop has no atomic through which a fence could order anything.
void AnnounceCompilerBarriers(Function& function, bool module_has_atomics) {
  SmallVector<Instruction*> barriers;
  for (Instruction& instruction : instructions(function)) {
    if (const auto* fence = dyn_cast<FenceInst>(&instruction)) {
      if (fence->getSyncScopeID() == SyncScope::SingleThread) barriers.push_back(&instruction);
    } else if (module_has_atomics && IsCompilerBarrier(instruction) &&
               cast<CallInst>(instruction).arg_empty()) {
      barriers.push_back(&instruction);
    }
  }
  if (barriers.empty() || (!HasAtomics(function) && HasLoops(function))) return;
  for (Instruction* barrier : barriers)
    CallBefore(*barrier, *barrier, "__racegate_fence", static_cast<uint32_t>(abi::Order::kRelaxed));
}

// Whether it is an asm statement with a mnemonic that matches.
bool HasMnemonic(const Instruction& instruction, StringRef pattern) {
  const InlineAsm* assembly = AssemblyOf(instruction);
  return assembly != nullptr &&
         Regex(("(^|[\n;:])[ \t]*(" + pattern + ")([ \t\n;]|$)").str(), Regex::IgnoreCase)
             .match(assembly->getAsmString());
}

bool IsInstructionBarrier(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr &&
         (CalleeName(*call) == "llvm.aarch64.isb" || HasMnemonic(instruction, "isb"));
}

bool MayLoadRelaxed(const Instruction& instruction) {
  if (const auto* load = dyn_cast<LoadInst>(&instruction))
    return load->getOrdering() == AtomicOrdering::Monotonic;
  return isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction) ||
         HasMnemonic(instruction, "(ld|swp|cas)[a-z]*");
}

// A value that leaves the function may be branched on elsewhere.
bool MayBranchOnOperand(const Instruction& instruction) {
  if (AssemblyOf(instruction) != nullptr)
    return HasMnemonic(instruction,
                       "[ct]bn?z|b\\.?(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)");
  if (const auto* call = dyn_cast<CallBase>(&instruction))
    return !isa<IntrinsicInst>(call) && !CalleeName(*call).starts_with("__racegate_");
  return instruction.isTerminator();
}

// Follows the value through locals too, where unoptimized code keeps it.
SmallVector<Instruction*> BranchesOn(Instruction& load) {
  SmallVector<Instruction*> branches;
  SmallSetVector<Instruction*, 16> dependent;
  dependent.insert(&load);
  for (size_t i = 0; i < dependent.size(); ++i) {
    Instruction* value = dependent[i];
    if (i != 0 && MayBranchOnOperand(*value)) branches.push_back(value);
    if (auto* store = dyn_cast<StoreInst>(value)) {
      value = dyn_cast<AllocaInst>(getUnderlyingObject(store->getPointerOperand()));
      if (value == nullptr) continue;
    }
    for (User* user : value->users()) dependent.insert(cast<Instruction>(user));
  }
  return branches;
}

// The functions with an `isb`, their callers, and all that those call.
SetVector<Function*> AroundInstructionBarriers(Module& module) {
  SetVector<Function*> functions;
  for (Function& function : module) {
    if (none_of(instructions(function), IsInstructionBarrier)) continue;
    functions.insert(&function);
    for (User* user : function.users()) {
      if (auto* call = dyn_cast<CallBase>(user)) functions.insert(call->getFunction());
    }
  }
  for (size_t i = 0; i < functions.size(); ++i) {
    for (Instruction& instruction : instructions(*functions[i])) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      if (call != nullptr && call->getCalledFunction() != nullptr)
        functions.insert(call->getCalledFunction());
    }
  }
  return functions;
}

void AnnounceControlDependencies(Function& function, uint32_t& loads) {
  const auto announce = [](Instruction& place, Instruction& subject, ControlStep step,
                           uint32_t load) {
    CallBefore(place, subject, "__racegate_control_step", {static_cast<uint32_t>(step), load});
  };
  const SmallVector<Instruction*> all(make_pointer_range(instructions(function)));
  for (Instruction* instruction : all) {
    if (IsInstructionBarrier(*instruction))
      announce(*instruction->getNextNode(), *instruction, ControlStep::kBarrier, 0);
    if (!MayLoadRelaxed(*instruction)) continue;
    const SmallVector<Instruction*> branches = BranchesOn(*instruction);
    if (branches.empty()) continue;
    const uint32_t load = loads++ % abi::kControlLoads;
    announce(*instruction, *instruction, ControlStep::kBeforeLoad, load);
    announce(*instruction->getNextNode(), *instruction, ControlStep::kAfterLoad, load);
    for (Instruction* branch : branches) {
      // Nothing may come between such a call and its return.
      if (!isa<ReturnInst>(branch) || branch->getParent()->getTerminatingMustTailCall() == nullptr)
        announce(*branch, *branch, ControlStep::kBranch, load);
    }
  }
}

}  // namespace

bool IsCompilerBarrier(const Instruction& instruction) {
  const InlineAsm* assembly = AssemblyOf(instruction);
  return assembly != nullptr && StringRef(assembly->getAsmString()).trim().empty() &&
         StringRef(assembly->getConstraintString()).contains("~{memory}");
}

void AnnounceWeakBarriers(Module& module, bool (*is_instrumented)(const Function&)) {
  const bool has_atomics = any_of(module, HasAtomics);
  for (Function& function : module) {
    if (is_instrumented(function)) AnnounceCompilerBarriers(function, has_atomics);
  }
  if (!Triple(module.getTargetTriple()).isAArch64()) return;
  uint32_t loads = 0;
  for (Function* function : AroundInstructionBarriers(module)) {
    if (is_instrumented(*function)) AnnounceControlDependencies(*function, loads);
  }
}

}  // namespace racegate::instrument
