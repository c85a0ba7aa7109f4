#include "analyzer/instrument/restraint.h"

#include <memory>
#include <utility>
#include <vector>

#include "analyzer/instrument/effects.h"
#include "analyzer/instrument/source_lines.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Support/CommandLine.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr const char* kSwitchedOff[] = {
    // These make one access, or one call, out of those of two lines.
    "simplifycfg-hoist-common",
    "simplifycfg-sink-common",
    "simplifycfg-hoist-cond-stores",
    "simplifycfg-merge-cond-stores",
    // This too, even with nomerge, once a reload has been folded into the calls.
    "enable-tail-merge",
    // Loads for the next iteration before it is known that there will be one.
    "enable-load-in-loop-pre",
};

constexpr StringLiteral kSkippedPasses[] = {
    "MergedLoadStoreMotionPass",
    // Moves a callee's loads into its callers, even those that it might not have made.
    "ArgumentPromotionPass",
};

// In instructions: enough for std::min and its kin.
constexpr int kLookBehind = 12;

void SetOption(StringRef name, StringRef value) {
  cl::Option* option = cl::getRegisteredOptions().lookup(name);
  if (option->getNumOccurrences() == 0) option->addOccurrence(0, name, value);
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

// Gives back the lines that LICM takes from what it moves.
class LineKeeper {
 public:
  void Record(const Loop& loop) {
    loop.getUniqueExitBlocks(surroundings_);
    if (BasicBlock* preheader = loop.getLoopPreheader()) surroundings_.push_back(preheader);
    for (BasicBlock* block : loop.blocks()) {
      for (Instruction& instruction : *block) {
        if (!instruction.mayReadOrWriteMemory() || !HasLine(instruction)) continue;
        recorded_.push_back({&instruction, getLoadStorePointerOperand(&instruction),
                             instruction.getOpcode(), instruction.getDebugLoc()});
      }
    }
  }

  // A hoisted access gets its line back. One that stands for accesses which now use a register gets
  // the line of the first of them.
  void Restore() {
    DenseMap<std::pair<Value*, unsigned>, DebugLoc> replaced;
    for (const Recorded& entry : recorded_) {
      if (auto* instruction = cast_or_null<Instruction>(entry.instruction)) {
        if (!HasLine(*instruction)) instruction->setDebugLoc(entry.location);
      } else if (entry.pointer != nullptr) {
        replaced.try_emplace({entry.pointer, entry.opcode}, entry.location);
      }
    }
    for (BasicBlock* block : surroundings_) {
      for (Instruction& instruction : *block) {
        Value* pointer = getLoadStorePointerOperand(&instruction);
        if (pointer == nullptr || HasLine(instruction)) continue;
        // Outside its own loop, a pointer comes through a phi.
        auto* phi = dyn_cast<PHINode>(pointer);
        if (phi != nullptr && phi->getParent() == block && phi->hasConstantValue() != nullptr) {
          pointer = phi->hasConstantValue();
        }
        DebugLoc location = replaced.lookup({pointer, instruction.getOpcode()});
        if (!location) location = replaced.lookup({pointer, Instruction::Store});
        if (location) instruction.setDebugLoc(location);
      }
    }
    surroundings_.clear();
    recorded_.clear();
  }

 private:
  struct Recorded {
    WeakVH instruction;
    WeakTrackingVH pointer;
    unsigned opcode;
    DebugLoc location;
  };

  std::vector<Recorded> recorded_;
  SmallVector<BasicBlock*> surroundings_;  // Where accesses go when they leave the loop.
};

// None of the passes that it acts on runs another, so each After undoes the last Before.
class Restraint {
 public:
  void Before(StringRef pass, const Any& unit) {
    if (pass == "LICMPass") {
      const Loop& loop = **any_cast<const Loop*>(&unit);
      if (!IsChecked(*loop.getHeader()->getParent())) return;
      lines_.Record(loop);
      PinConditionalStores(loop);
      return;
    }
    const bool fuses_stores = pass == "MemCpyOptPass" || pass == "AggressiveInstCombinePass";
    const bool promotes_locals = pass == "SROAPass";
    if (!fuses_stores && !promotes_locals && pass != "InstCombinePass") return;
    auto& function = const_cast<Function&>(**any_cast<const Function*>(&unit));
    if (!IsChecked(function)) return;
    if (fuses_stores) {
      for (Instruction& instruction : instructions(function)) {
        if (MayBeShared(instruction)) Pin(instruction);
      }
      return;
    }
    if (LLVM_VERSION_MAJOR < 20) HideChosenPointers(function, promotes_locals);
    if (promotes_locals) return;
    HideMaskedPointers(function);
    SeparateBranches(function);
  }

  void After() {
    for (Value* store : pinned_) {
      if (store != nullptr) cast<StoreInst>(store)->setVolatile(false);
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
  // A volatile store is neither moved nor fused with its neighbours.
  void Pin(Instruction& instruction) {
    auto* store = dyn_cast<StoreInst>(&instruction);
    if (store == nullptr || !store->isSimple()) return;
    store->setVolatile(true);
    pinned_.emplace_back(store);
  }

  // LICM loads a variable before a loop that only might store to it.
  void PinConditionalStores(const Loop& loop) {
    for (BasicBlock* block : loop.blocks()) {
      const bool ends_each_iteration =
          block == loop.getLoopLatch() && block == loop.getExitingBlock();
      if (block == loop.getHeader() || ends_each_iteration) continue;
      for (Instruction& instruction : *block) Pin(instruction);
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
  Value* Hidden(Value* pointer, Instruction& before) {
    auto* type = FunctionType::get(pointer->getType(), {pointer->getType()}, false);
    CallInst* copy = AddTemporary(InlineAsm::get(type, "", "=r,0", true), {pointer}, before);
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
    CallInst* call = CallInst::Create(opaque, arguments, "", before.getIterator());
    temporaries_.emplace_back(call);
    return call;
  }

  std::vector<WeakVH> pinned_;
  std::vector<WeakVH> temporaries_;
  LineKeeper lines_;
};

}  // namespace

void RestrainOptimizer(PassInstrumentationCallbacks& callbacks) {
  for (const char* name : kSwitchedOff) SetOption(name, "false");
  // The copy's load would get the line of its store.
  SetOption("disable-loop-idiom-memcpy", "true");
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const Any&) { return !is_contained(kSkippedPasses, pass); });
  const auto restraint = std::make_shared<Restraint>();
  callbacks.registerBeforeNonSkippedPassCallback(
      [restraint](StringRef pass, const Any& unit) { restraint->Before(pass, unit); });
  callbacks.registerAfterPassCallback(
      [restraint](StringRef, const Any&, const PreservedAnalyses&) { restraint->After(); });
}

}  // namespace racegate::instrument
