#include "analyzer/instrument/restraint.h"

#include <memory>
#include <vector>

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/rounding.h"
#include "analyzer/instrument/line_keeper.h"
#include "analyzer/instrument/optimizer_options.h"
#include "analyzer/instrument/stages.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/AggressiveInstCombine/AggressiveInstCombine.h"
#include "llvm/Transforms/IPO/ArgumentPromotion.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/DeadStoreElimination.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/GVN.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopIdiomRecognize.h"
#include "llvm/Transforms/Scalar/MemCpyOptimizer.h"
#include "llvm/Transforms/Scalar/MergedLoadStoreMotion.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Vectorize/VectorCombine.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// In instructions: enough for std::min and its kin.
constexpr int kLookBehind = 12;
// A value that takes more instructions than this to compute might be anything.
constexpr unsigned kMaxAncestors = 32;

// By its class, so that a pass that LLVM renames is an error when racegate is built.
template <typename... Passes>
bool Is(StringRef pass) {
  return ((pass == Passes::name()) || ...);
}

Function& FunctionOf(const Any& unit) {
  return const_cast<Function&>(**any_cast<const Function*>(&unit));
}

// There the merging of branches decides what is fused and vectorized, and so must be as in the
// plain build. A linker's optimizer, which may run on several threads, is left alone.
bool KeepsPlainShape(const Function& function) {
  return !IsFinished(*function.getParent()) && any_of(instructions(function), IsRelaxed);
}

bool MaySynchronizeInLoop(const Function& function) {
  for (auto group = scc_begin(&function); !group.isAtEnd(); ++group) {
    if (!group.hasCycle()) continue;
    for (const BasicBlock* block : *group) {
      for (const Instruction& instruction : *block) {
        const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
        if (intrinsic != nullptr ? EffectOfIntrinsic(*intrinsic) != Effect::kNone
                                 : instruction.isAtomic() || isa<CallBase>(instruction)) {
          return true;
        }
      }
    }
  }
  return false;
}

bool IsChecked(const Function& function) {
  return function.hasFnAttribute(Attribute::SanitizeThread);
}

bool MayBeShared(const Instruction& instruction) {
  const Value* pointer = getLoadStorePointerOperand(&instruction);
  return pointer != nullptr && !isa<AllocaInst>(pointer->stripInBoundsOffsets());
}

// Whether LLVM knows that a load cannot fault, from memory that another thread might write.
bool InvitesSpeculation(const Value* pointer, const DataLayout& layout) {
  if (!pointer->getType()->isPointerTy() ||
      !isDereferenceablePointer(pointer, Type::getInt8Ty(pointer->getContext()), layout)) {
    return false;
  }
  SmallVector<const Value*, 4> objects;
  getUnderlyingObjects(pointer, objects);
  return any_of(objects, [](const Value* object) {
    const auto* global = dyn_cast<GlobalVariable>(object);
    return global != nullptr ? !global->isConstant() : !isa<AllocaInst>(object);
  });
}

// Whether `pointer` is read shortly before `load`, with no chance to synchronize in between.
bool IsReadJustBefore(const Value* pointer, const LoadInst& load) {
  const Instruction* earlier = load.getPrevNode();
  for (int i = 0; i < kLookBehind && earlier != nullptr; ++i, earlier = earlier->getPrevNode()) {
    if (earlier->isAtomic() || (isa<CallBase>(earlier) && !isa<IntrinsicInst>(earlier))) break;
    if (isa<LoadInst>(earlier) && earlier->getOperand(0) == pointer) return true;
  }
  return false;
}

// Whether the stored value may turn out to be what was loaded from there.
bool MayStoreBack(const StoreInst& store) {
  const Value* object = getUnderlyingObject(store.getPointerOperand());
  SmallPtrSet<const Value*, kMaxAncestors> seen;
  SmallVector<const Value*> pending = {store.getValueOperand()};
  while (!pending.empty() && seen.size() < kMaxAncestors) {
    const auto* source = dyn_cast<Instruction>(pending.pop_back_val());
    if (source == nullptr || !seen.insert(source).second) continue;
    if (const auto* load = dyn_cast<LoadInst>(source)) {
      if (getUnderlyingObject(load->getPointerOperand()) == object) return true;
    } else if (const auto* call = dyn_cast<CallBase>(source)) {
      if (call->mayReadFromMemory() && is_contained(call->args(), store.getPointerOperand())) {
        return true;
      }
      append_range(pending, call->args());
    } else {
      append_range(pending, source->operands());
    }
  }
  return !pending.empty();
}

// Whether a local buffer is copied back to the object that it was filled from.
bool MayCopyBack(const MemTransferInst& copy) {
  const Value* object = getUnderlyingObject(copy.getRawDest());
  const auto* buffer = dyn_cast<AllocaInst>(getUnderlyingObject(copy.getRawSource()));
  if (buffer == nullptr || isa<AllocaInst>(object)) return false;
  SmallVector<const User*> pending(buffer->users());
  while (!pending.empty()) {
    const User* user = pending.pop_back_val();
    if (isa<GetElementPtrInst>(user)) append_range(pending, user->users());
    const auto* fill = dyn_cast<MemTransferInst>(user);
    if (fill != nullptr && getUnderlyingObject(fill->getRawSource()) == object) return true;
  }
  return false;
}

// None of the passes that it acts on runs another, so each After undoes the last Before.
class Restraint {
 public:
  Restraint() {
    for (const OptimizerOption& option : branch_merging_) option.Set(false);
    loads_ahead_.Set(false);
  }

  void Before(StringRef pass, const Any& unit) {
    if (Is<LICMPass>(pass)) {
      const Loop& loop = **any_cast<const Loop*>(&unit);
      if (!IsChecked(*loop.getHeader()->getParent())) return;
      lines_.Record(loop);
      PinConditionalStores(loop);
      return;
    }
    if (any_cast<const Function*>(&unit) == nullptr) return;
    Function& function = FunctionOf(unit);
    if (Is<SimplifyCFGPass, MergedLoadStoreMotionPass>(pass)) {
      if (KeepsPlainShape(function)) AllowBranchMerging(function);
    } else if (Is<GVNPass>(pass)) {
      // Between two synchronizations, it repeats only what has been read already.
      if (KeepsPlainShape(function) && !MaySynchronizeInLoop(function)) SwitchOn(loads_ahead_);
    } else if (IsChecked(function)) {
      KeepAccesses(pass, function);
    }
  }

  void After() {
    for (const OptimizerOption& option : switched_on_) option.Set(false);
    switched_on_.clear();
    for (Value* access : pinned_) {
      if (access != nullptr) SetVolatile(*cast<Instruction>(access), false);
    }
    pinned_.clear();
    for (Value* value : temporaries_) {
      auto* call = cast_or_null<CallInst>(value);
      if (call == nullptr) continue;
      if (!call->arg_empty()) call->replaceAllUsesWith(call->getArgOperand(0));
      call->eraseFromParent();
    }
    temporaries_.clear();
    lines_.Restore();
  }

 private:
  void KeepAccesses(StringRef pass, Function& function) {
    const auto pin_if = [&](auto predicate) {
      for (Instruction& instruction : instructions(function)) {
        if (predicate(instruction)) Pin(instruction);
      }
    };
    const auto is_shared_store = [](const Instruction& instruction) {
      return isa<StoreInst>(instruction) && MayBeShared(instruction);
    };
    if (Is<MemCpyOptPass, AggressiveInstCombinePass>(pass)) {
      // These fuse the stores of several lines.
      pin_if([&](const Instruction& instruction) {
        const auto* copy = dyn_cast<MemTransferInst>(&instruction);
        return copy != nullptr ? MayCopyBack(*copy) : is_shared_store(instruction);
      });
    } else if (Is<VectorCombinePass>(pass)) {
      // It narrows a vector's load and store to the lanes that matter.
      pin_if(MayBeShared);
    } else if (Is<EarlyCSEPass>(pass)) {
      // It drops a store of what is there already, as do the next two. Another compiler keeps it.
      pin_if(is_shared_store);
      HideMaskedData(function);
    } else if (Is<DSEPass>(pass)) {
      pin_if([&](const Instruction& instruction) {
        return is_shared_store(instruction) && isa<LoadInst>(instruction.getOperand(0)) &&
               MayStoreBack(cast<StoreInst>(instruction));
      });
    } else if (Is<InstCombinePass>(pass)) {
      pin_if([&](const Instruction& instruction) {
        return is_shared_store(instruction) && MayStoreBack(cast<StoreInst>(instruction));
      });
      if (LLVM_VERSION_MAJOR < 20) HideChosenPointers(function, /*promotes_locals=*/false);
      HideMaskedPointers(function);
      HideMaskedData(function);
      if (!KeepsPlainShape(function)) SeparateBranches(function);
    } else if (Is<SROAPass>(pass) && LLVM_VERSION_MAJOR < 20) {
      HideChosenPointers(function, /*promotes_locals=*/true);
    }
  }

  void SwitchOn(const OptimizerOption& option) {
    option.Set(true);
    switched_on_.push_back(option);
  }

  // An access that stands for two keeps the line of one. A call is in stacks, and stays apart.
  void AllowBranchMerging(Function& function) {
    for (const OptimizerOption& option : branch_merging_) SwitchOn(option);
    lines_.Record(function);
    for (Instruction& instruction : instructions(function)) {
      auto* call = dyn_cast<CallBase>(&instruction);
      if (call != nullptr && !isa<IntrinsicInst>(call) && call->mayReadFromMemory()) {
        call->setCannotMerge();
      }
    }
  }

  static void SetVolatile(Instruction& access, bool is_volatile) {
    if (auto* load = dyn_cast<LoadInst>(&access)) load->setVolatile(is_volatile);
    if (auto* store = dyn_cast<StoreInst>(&access)) store->setVolatile(is_volatile);
    if (auto* copy = dyn_cast<MemTransferInst>(&access)) {
      copy->setVolatile(ConstantInt::getBool(access.getContext(), is_volatile));
    }
  }

  // A volatile access is not moved, narrowed, dropped or fused with its neighbours.
  void Pin(Instruction& access) {
    if (access.isVolatile() || access.isAtomic()) return;
    SetVolatile(access, true);
    pinned_.emplace_back(&access);
  }

  // LICM loads a variable before a loop that only might store to it.
  void PinConditionalStores(const Loop& loop) {
    for (BasicBlock* block : loop.blocks()) {
      const bool ends_each_iteration =
          block == loop.getLoopLatch() && block == loop.getExitingBlock();
      if (block == loop.getHeader() || ends_each_iteration) continue;
      for (Instruction& instruction : *block) {
        if (isa<StoreInst>(instruction)) Pin(instruction);
      }
    }
  }

  // InstCombine drops the mask of a load if it can see that no lane would fault.
  void HideMaskedPointers(Function& function) {
    for (Instruction& instruction : instructions(function)) {
      const IntrinsicForm load = FormOf(instruction);
      if ((load.form != Form::kMasked && load.form != Form::kSignMasked) ||
          load.kind != abi::Access::kRead) {
        continue;
      }
      if (instruction.getOperand(0)->getType()->isPointerTy()) {
        instruction.setOperand(0, Hidden(instruction.getOperand(0), instruction));
      }
    }
  }

  // A masked store cannot be volatile.
  void HideMaskedData(Function& function) {
    for (Instruction& instruction : instructions(function)) {
      const IntrinsicForm store = FormOf(instruction);
      if ((store.form != Form::kMasked && store.form != Form::kSignMasked) ||
          store.kind != abi::Access::kWrite) {
        continue;
      }
      Use& data = instruction.getOperandUse(store.form == Form::kMasked ? 0 : 2);
      data = Hidden(data, instruction);
    }
  }

  // InstCombine and SROA turn *(c ? p : q) into c ? *p : *q if neither load could fault. SROA also
  // does so for a phi, which it may first have made from a local pointer.
  void HideChosenPointers(Function& function, bool promotes_locals) {
    const DataLayout& layout = function.getParent()->getDataLayout();
    for (Instruction& instruction : instructions(function)) {
      if (isa<SelectInst>(instruction)) {
        for (Use& choice : drop_begin(instruction.operands())) {
          const auto adds_no_read = [&](const User* user) {
            const auto* load = dyn_cast<LoadInst>(user);
            return load != nullptr ? IsReadJustBefore(choice, *load) : isa<SelectInst>(user);
          };
          if (InvitesSpeculation(choice, layout) && !all_of(instruction.users(), adds_no_read)) {
            choice = Hidden(choice, instruction);
          }
        }
      } else if (!promotes_locals) {
        continue;
      } else if (auto* phi = dyn_cast<PHINode>(&instruction)) {
        for (BasicBlock* source : phi->blocks()) {
          Value* choice = phi->getIncomingValueForBlock(source);
          if (choice != source->getTerminator() && InvitesSpeculation(choice, layout)) {
            phi->setIncomingValueForBlock(source, Hidden(choice, *source->getTerminator()));
          }
        }
      } else if (isa<StoreInst>(instruction) && !MayBeShared(instruction) &&
                 InvitesSpeculation(instruction.getOperand(0), layout)) {
        instruction.setOperand(0, Hidden(instruction.getOperand(0), instruction));
      }
    }
  }

  // A copy of which LLVM knows nothing.
  Value* Hidden(Value* value, Instruction& before) {
    auto* type = FunctionType::get(value->getType(), {value->getType()}, false);
    CallInst* copy = AddTemporary(InlineAsm::get(type, "", "=r,0", true), {value}, before);
    copy->setDoesNotAccessMemory();
    return copy;
  }

  // InstCombine sinks the last accesses of two branches into their common successor, unless
  // something that may write memory follows them.
  void SeparateBranches(Function& function) {
    auto* type = FunctionType::get(Type::getVoidTy(function.getContext()), false);
    for (BasicBlock& block : function) {
      const BasicBlock* next = block.getSingleSuccessor();
      if (next != nullptr && next->hasNPredecessorsOrMore(2) && any_of(block, MayBeShared)) {
        AddTemporary(InlineAsm::get(type, "", "", true), {}, *block.getTerminator());
      }
    }
  }

  CallInst* AddTemporary(InlineAsm* opaque, ArrayRef<Value*> arguments, Instruction& before) {
    CallInst* call = CallInst::Create(opaque, arguments);
    call->insertInto(before.getParent(), before.getIterator());
    temporaries_.emplace_back(call);
    return call;
  }

  // These make one access, or one call, out of those of two lines.
  const OptimizerOption branch_merging_[4] = {OptimizerOption("simplifycfg-hoist-common"),
                                              OptimizerOption("simplifycfg-sink-common"),
                                              OptimizerOption("simplifycfg-hoist-cond-stores"),
                                              OptimizerOption("simplifycfg-merge-cond-stores")};
  // Loads for the next iteration before it is known that there will be one.
  const OptimizerOption loads_ahead_{"enable-load-in-loop-pre"};

  std::vector<OptimizerOption> switched_on_;
  std::vector<WeakVH> pinned_;
  std::vector<WeakVH> temporaries_;
  LineKeeper lines_;
};

}  // namespace

void RestrainOptimizer(PassInstrumentationCallbacks& callbacks) {
  // This merges calls even with nomerge, once a reload has been folded into them.
  OptimizerOption("enable-tail-merge").Set(false);
  // The copy's load would get the line of its store.
  DisableLIRP::Memcpy = true;
  callbacks.registerShouldRunOptionalPassCallback([](StringRef pass, const Any& unit) {
    if (Is<MergedLoadStoreMotionPass>(pass)) return KeepsPlainShape(FunctionOf(unit));
    // It moves a callee's loads into its callers, even those that it might not have made.
    return !Is<ArgumentPromotionPass>(pass);
  });
  const auto restraint = std::make_shared<Restraint>();
  callbacks.registerBeforeNonSkippedPassCallback(
      [restraint](StringRef pass, const Any& unit) { restraint->Before(pass, unit); });
  callbacks.registerAfterPassCallback(
      [restraint](StringRef, const Any&, const PreservedAnalyses&) { restraint->After(); });
}

}  // namespace racegate::instrument
