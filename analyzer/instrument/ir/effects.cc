#include "analyzer/instrument/ir/effects.h"

#include <algorithm>

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Deeper callees are assumed to synchronize, which bounds the pass's own stack.
constexpr int kMaxCallDepth = 32;

// Such as sinf, which only sets errno, and strlen.
bool IsSimpleLibraryCall(const CallBase& call, const TargetLibraryInfo& library) {
  LibFunc known;
  return library.getLibFunc(call, known) &&
         (call.onlyReadsMemory() || call.onlyWritesMemory() || call.onlyAccessesArgMemory());
}

bool IsHeapAllocation(const Value* object) {
  const auto* call = dyn_cast<CallBase>(object);
  return call != nullptr && call->returnDoesNotAlias() && Allocates(*call);
}

// The distance from another object would let any thread find this one.
bool IsDistanceWithinObject(const User* user) {
  using namespace PatternMatch;
  const Value* first = nullptr;
  const Value* second = nullptr;
  if (!match(user, m_Sub(m_PtrToInt(m_Value(first)), m_PtrToInt(m_Value(second))))) return false;
  SmallVector<const Value*, 4> objects;
  getUnderlyingObjects(first, objects);
  getUnderlyingObjects(second, objects);
  return all_equal(objects);
}

bool KeepsAddressPrivate(const Use& use) {
  const User* user = use.getUser();
  if (isa<LoadInst, ICmpInst>(user)) return true;
  if (isa<StoreInst>(user)) return use.getOperandNo() == StoreInst::getPointerOperandIndex();
  if (isa<PtrToIntInst>(user)) return all_of(user->users(), IsDistanceWithinObject);
  const auto* call = dyn_cast<CallBase>(user);
  if (call == nullptr || !call->isArgOperand(&use)) return false;
  // OpenMP's fork passes its arguments to other threads, whatever has been inferred about them.
  const Function* callee = call->getCalledFunction();
  if (callee != nullptr && callee->hasMetadata(LLVMContext::MD_callback)) return false;
  const Form form = FormOf(*call).form;
  return form == Form::kVectors || form == Form::kElements ||
         call->doesNotCapture(use.getOperandNo()) ||
         (ReleasesFirstArgument(*call) && call->getType()->isVoidTy());
}

bool Escapes(const Value* object) {
  SmallPtrSet<const Value*, 16> seen;
  SmallVector<const Value*> pending = {object};
  while (!pending.empty()) {
    for (const Use& use : pending.pop_back_val()->uses()) {
      if (isa<GetElementPtrInst, PHINode, SelectInst>(use.getUser())) {
        if (seen.insert(use.getUser()).second) pending.push_back(use.getUser());
      } else if (!KeepsAddressPrivate(use)) {
        return true;
      }
    }
  }
  return false;
}

bool IsVtable(const Value* object) {
  const auto* load = dyn_cast<LoadInst>(object);
  const MDNode* type = load != nullptr ? load->getMetadata(LLVMContext::MD_tbaa) : nullptr;
  return type != nullptr && type->isTBAAVtableAccess();
}

}  // namespace

IntrinsicForm FormOf(const Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  if (call == nullptr || call->onlyAccessesInaccessibleMemory()) return {Form::kNoFootprint};
  // A linker may optimize several modules at once.
  thread_local DenseMap<Intrinsic::ID, IntrinsicForm> forms;
  const auto [entry, is_new] = forms.try_emplace(call->getIntrinsicID());
  if (is_new) entry->second = FormOfIntrinsic(Intrinsic::getBaseName(entry->first));
  return entry->second;
}

StringRef CalleeName(const CallBase& call) {
  const auto* callee = dyn_cast<GlobalValue>(call.getCalledOperand());
  return callee != nullptr ? callee->getName() : "";
}

static bool NamesRelease(StringRef name) {
  const bool is_placement = name.ends_with("PvS_");
  return name == "free" || name == "realloc" || name == "reallocarray" ||
         ((name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv")) && !is_placement);
}

static bool NamesAllocation(StringRef name) {
  if (name.consume_front("_Znwm") || name.consume_front("_Znam")) {
    name.consume_front("St11align_val_t");
    return name.empty() || name == "RKSt9nothrow_t";
  }
  return is_contained({"malloc", "calloc", "aligned_alloc", "posix_memalign", "memalign", "valloc"},
                      name);
}

bool IsAllocatorName(StringRef name) { return NamesAllocation(name) || NamesRelease(name); }

bool ReleasesFirstArgument(const CallBase& call) {
  return !call.arg_empty() && call.getArgOperand(0)->getType()->isPointerTy() &&
         NamesRelease(CalleeName(call));
}

bool Allocates(const CallBase& call) { return NamesAllocation(CalleeName(call)); }

bool OpensWindows(const Function& function) {
  const auto is_called = [&](const Function* callee) {
    return callee != nullptr && any_of(callee->users(), [&](const User* user) {
             return isa<CallBase>(user) && cast<CallBase>(user)->getFunction() == &function;
           });
  };
  const Function* begin = function.getParent()->getFunction("__racegate_window_begin");
  if (is_called(begin) || is_called(function.getParent()->getFunction("__racegate_launch_begin"))) {
    return true;
  }
  return begin != nullptr && any_of(begin->users(), [&](const User* user) {
           return isa<CallBase>(user) && is_called(cast<CallBase>(user)->getFunction());
         });
}

Effect EffectOfIntrinsic(const IntrinsicInst& call) {
  switch (FormOf(call).form) {
    case Form::kUnlisted:
    case Form::kUnseen:
    case Form::kLoadExclusive:
    case Form::kStoreExclusive:
    case Form::kFence:
    case Form::kArmBarrier:
      return Effect::kMaySynchronize;
    case Form::kNoFootprint:
      return call.willReturn() || call.doesNotAccessMemory() ? Effect::kNone
                                                             : Effect::kMayNotReturn;
    default:
      return Effect::kNone;
  }
}

Effect Effects::Of(const Instruction& instruction, const TargetLibraryInfo& library) {
  if (instruction.isAtomic()) return Effect::kMaySynchronize;
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr) return instruction.mayThrow() ? Effect::kMayNotReturn : Effect::kNone;
  if (const auto* intrinsic = dyn_cast<IntrinsicInst>(call)) return EffectOfIntrinsic(*intrinsic);
  if (call->hasFnAttr(kInertAssemblyAttribute) || call->hasFnAttr(kQuietAssemblyAttribute) ||
      CalleeName(*call) == "__racegate_range") {
    return Effect::kNone;
  }
  const Function* callee = call->getCalledFunction();
  if (callee == nullptr) return Effect::kMaySynchronize;
  if (!callee->isDeclaration() && !callee->isInterposable()) return OfBody(*callee, library);
  const bool simple = call->doesNotAccessMemory() || IsSimpleLibraryCall(*call, library);
  return simple && call->willReturn() && call->doesNotThrow() ? Effect::kNone
                                                              : Effect::kMaySynchronize;
}

Effect Effects::OfBody(const Function& function, const TargetLibraryInfo& library) {
  // A naked function may end in a jump to any other.
  if (depth_ == kMaxCallDepth || function.hasFnAttribute(Attribute::Naked)) {
    return Effect::kMaySynchronize;
  }
  // The provisional answer is what mutual recursion sees.
  const auto [entry, is_new] = bodies_.try_emplace(&function, Effect::kMaySynchronize);
  if (!is_new) return entry->second;

  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> back_edges;
  FindFunctionBackedges(function, back_edges);
  bool repeats = !back_edges.empty();
  bool must_end = function.mustProgress();
  Effect effect = Effect::kNone;
  ++depth_;
  for (const Instruction& instruction : instructions(function)) {
    must_end &= !instruction.isVolatile();
    const auto* call = dyn_cast<CallBase>(&instruction);
    if (call != nullptr && call->getCalledFunction() == &function) {
      repeats = true;
    } else {
      effect = std::max(effect, Of(instruction, library));
    }
    if (effect == Effect::kMaySynchronize) break;
  }
  --depth_;
  if (function.doesNotReturn() || (repeats && !must_end && !function.willReturn())) {
    effect = std::max(effect, Effect::kMayNotReturn);
  }
  return bodies_[&function] = effect;
}

bool PrivateMemory::CannotRace(const Value* pointer) {
  SmallVector<const Value*, 4> objects;
  getUnderlyingObjects(pointer, objects, nullptr, /*MaxLookup=*/16);
  return all_of(objects, [this](const Value* object) { return IsPrivate(object); });
}

bool PrivateMemory::IsPrivate(const Value* object) {
  if (const auto* global = dyn_cast<GlobalVariable>(object)) {
    const StringRef name = global->getName();
    return global->isConstant() || name.starts_with("__llvm_gcov") ||
           name.starts_with("__profc_") || name.starts_with("__profbm_") ||
           name.starts_with("__sancov_");
  }
  if (IsVtable(object)) return true;
  const auto* argument = dyn_cast<Argument>(object);
  const bool is_local = isa<AllocaInst>(object) || IsHeapAllocation(object) ||
                        (argument != nullptr && argument->hasByValAttr());
  if (!is_local || opens_windows_) return false;
  const auto [entry, is_new] = objects_.try_emplace(object);
  if (is_new) entry->second = !Escapes(object);
  return entry->second;
}

}  // namespace racegate::instrument
