#include "analyzer/instrument/accesses/atomics.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

using abi::AtomicOp;
using abi::Order;

// Emits the calls around one instruction.
class Bracket {
 public:
  explicit Bracket(Instruction& instruction)
      : instruction_(instruction), location_(SourceLocation(instruction)), builder_(&instruction) {
    builder_.SetCurrentDebugLocation(location_);
  }

  IRBuilder<>& builder() { return builder_; }

  template <typename Enum>
  Value* Number(Enum value) {
    return builder_.getInt32(static_cast<uint32_t>(value));
  }

  void Begin(Value* pointer, Value* size, AtomicOp op, Value* order) {
    CallRuntime(builder_, "__racegate_atomic_begin",
                {builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()),
                 builder_.CreateZExtOrTrunc(size, builder_.getInt32Ty()), Number(op), order});
  }

  // Returns whether it must fail.
  Value* BeginWeakExchange(Value* pointer, Value* size, Value* order) {
    return builder_.CreateIsNotNull(
        CallRuntime(builder_, "__racegate_weak_exchange_begin",
                    {builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()), size, order},
                    builder_.getInt32Ty()));
  }

  void MovePastInstruction() {
    builder_.SetInsertPoint(instruction_.getNextNode());
    builder_.SetCurrentDebugLocation(location_);
  }

  void End(Value* op, Value* order) { CallRuntime(builder_, "__racegate_atomic_end", {op, order}); }

  void EndConditional(Value* stored, Value* success, Value* failure) {
    End(builder_.CreateSelect(stored, Number(AtomicOp::kUpdate), Number(AtomicOp::kLoad)),
        builder_.CreateSelect(stored, success, failure));
  }

  void Surround(Value* pointer, Value* size, AtomicOp op, Value* order) {
    Begin(pointer, size, op, order);
    MovePastInstruction();
    End(Number(op), order);
  }

  void Fence(Value* order) { CallRuntime(builder_, "__racegate_fence", {order}); }
  void StoreFence() { CallRuntime(builder_, "__racegate_store_fence", {}); }

  // A plain access to one of libatomic's buffers.
  void Buffer(abi::Access kind, Value* pointer, Value* size, Value* condition = nullptr) {
    Mark({{&*builder_.GetInsertPoint(), location_, kind}, pointer, size, condition});
  }

  // The weakest order that includes both the success and the failure order.
  Value* Strongest(Value* success, Value* failure) {
    Value* both = builder_.CreateAnd(builder_.CreateICmpEQ(success, Number(Order::kRelease)),
                                     builder_.CreateICmpNE(failure, Number(Order::kRelaxed)));
    success = builder_.CreateSelect(both, Number(Order::kAcqRel), success);
    return builder_.CreateSelect(builder_.CreateICmpUGT(failure, success), failure, success);
  }

 private:
  Instruction& instruction_;
  DebugLoc location_;
  IRBuilder<> builder_;
};

// Where `fails` is true, the exchange stores the value that it expects, and says that it has stored
// nothing. Returns what it says, with the bracket past that.
Value* AllowFailure(Bracket& bracket, AtomicCmpXchgInst& exchange, Value* fails) {
  constexpr unsigned kNewValueOperand = 2;
  IRBuilder<>& builder = bracket.builder();
  exchange.setOperand(kNewValueOperand, builder.CreateSelect(fails, exchange.getCompareOperand(),
                                                             exchange.getNewValOperand()));
  const SmallVector<Use*> uses(make_pointer_range(exchange.uses()));
  bracket.MovePastInstruction();
  Value* stored =
      builder.CreateAnd(builder.CreateExtractValue(&exchange, 1), builder.CreateNot(fails));
  Value* result = builder.CreateInsertValue(&exchange, stored, 1);
  for (Use* use : uses) use->set(result);
  return stored;
}

void InstrumentInstruction(Instruction& instruction) {
  Bracket bracket(instruction);
  const bool between_threads = getAtomicSyncScopeID(&instruction) != SyncScope::SingleThread;
  const auto order = [&](AtomicOrdering ordering) {
    return bracket.Number(between_threads ? toCABI(ordering) : AtomicOrderingCABI::relaxed);
  };
  const auto size = [&](const Value* value) {
    return bracket.builder().getInt32(
        instruction.getModule()->getDataLayout().getTypeStoreSize(value->getType()));
  };
  if (auto* fence = dyn_cast<FenceInst>(&instruction)) {
    if (between_threads) bracket.Fence(order(fence->getOrdering()));
  } else if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    bracket.Surround(load->getPointerOperand(), size(load), AtomicOp::kLoad,
                     order(load->getOrdering()));
  } else if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    bracket.Surround(store->getPointerOperand(), size(store->getValueOperand()), AtomicOp::kStore,
                     order(store->getOrdering()));
  } else if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    bracket.Surround(update->getPointerOperand(), size(update), AtomicOp::kUpdate,
                     order(update->getOrdering()));
  } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    Value* pointer = exchange->getPointerOperand();
    Value* bytes = size(exchange->getCompareOperand());
    Value* strongest = order(exchange->getMergedOrdering());
    Value* stored = nullptr;
    if (exchange->isWeak()) {
      stored =
          AllowFailure(bracket, *exchange, bracket.BeginWeakExchange(pointer, bytes, strongest));
    } else {
      bracket.Begin(pointer, bytes, AtomicOp::kUpdate, strongest);
      bracket.MovePastInstruction();
      stored = bracket.builder().CreateExtractValue(exchange, 1);
    }
    bracket.EndConditional(stored, order(exchange->getSuccessOrdering()),
                           order(exchange->getFailureOrdering()));
  }
}

// `name` follows "__atomic_". With a suffix such as _8, a function takes values; without one, it
// takes a size first and then pointers to them. The orders always come last.
void InstrumentLibatomic(CallInst& call, StringRef name) {
  uint64_t fixed_size = 0;
  const bool sized = !name.rsplit('_').second.getAsInteger(10, fixed_size);
  if (sized) name = name.rsplit('_').first;
  const bool compares = name == "compare_exchange";
  const bool transfers = name == "load" || name == "store" || name == "exchange";
  const bool computes = sized && (name.contains("fetch") || name == "test_and_set");
  if (!compares && !transfers && !computes) return;

  Bracket bracket(call);
  const auto argument = [&](unsigned i) { return call.getArgOperand(sized ? i : i + 1); };
  Value* size = sized ? bracket.builder().getInt64(fixed_size) : call.getArgOperand(0);
  Value* last_order = call.getArgOperand(call.arg_size() - 1);
  if (compares) {
    Value* success = call.getArgOperand(call.arg_size() - 2);
    bracket.Buffer(abi::Access::kRead, argument(1), size);
    if (!sized) bracket.Buffer(abi::Access::kRead, argument(2), size);
    bracket.Begin(argument(0), size, AtomicOp::kUpdate, bracket.Strongest(success, last_order));
    bracket.MovePastInstruction();
    Value* failed = bracket.builder().CreateIsNull(&call);
    bracket.EndConditional(bracket.builder().CreateNot(failed), success, last_order);
    bracket.Buffer(abi::Access::kWrite, argument(1), size, failed);
    return;
  }
  const AtomicOp op = StringSwitch<AtomicOp>(name)
                          .Case("load", AtomicOp::kLoad)
                          .Case("store", AtomicOp::kStore)
                          .Default(AtomicOp::kUpdate);
  if (!sized && op != AtomicOp::kLoad) bracket.Buffer(abi::Access::kRead, argument(1), size);
  bracket.Surround(argument(0), size, op, last_order);
  if (!sized && op != AtomicOp::kStore) {
    bracket.Buffer(abi::Access::kWrite, call.getArgOperand(call.arg_size() - 2), size);
  }
}

// `name` follows "__aarch64_", as in cas8_acq_rel. The pointer comes last.
void InstrumentOutlineAtomic(CallInst& call, StringRef name) {
  const StringRef operation = name.take_while(isAlpha);
  name = name.drop_front(operation.size());
  unsigned size = 0;
  if (!is_contained({"cas", "swp", "ldadd", "ldclr", "ldeor", "ldset"}, operation) ||
      name.consumeInteger(10, size)) {
    return;
  }
  const Order order = StringSwitch<Order>(name)
                          .Case("_relax", Order::kRelaxed)
                          .Case("_acq", Order::kAcquire)
                          .Case("_rel", Order::kRelease)
                          .Case("_acq_rel", Order::kAcqRel)
                          .Default(Order::kSeqCst);
  Bracket bracket(call);
  bracket.Begin(call.getArgOperand(call.arg_size() - 1), bracket.Number(size), AtomicOp::kUpdate,
                bracket.Number(order));
  bracket.MovePastInstruction();
  Value* stored = operation == "cas" ? bracket.builder().CreateICmpEQ(&call, call.getArgOperand(0))
                                     : bracket.builder().getTrue();
  const bool acquires = order != Order::kRelaxed && order != Order::kRelease;
  bracket.EndConditional(stored, bracket.Number(order),
                         bracket.Number(acquires ? Order::kAcquire : Order::kRelaxed));
}

void InstrumentCall(CallBase& any_call) {
  StringRef name = CalleeName(any_call);
  const Function* callee = any_call.getCalledFunction();
  if (callee == nullptr || !callee->isDeclaration() || any_call.arg_empty()) return;
  if (name == "atomic_thread_fence") {
    Bracket(any_call).Fence(any_call.getArgOperand(0));
    return;
  }
  const bool in_libatomic = name.consume_front("__atomic_");
  if (!in_libatomic && !name.consume_front("__aarch64_")) return;
  auto* invoke = dyn_cast<InvokeInst>(&any_call);
  CallInst& call = invoke != nullptr ? *changeToCall(invoke) : cast<CallInst>(any_call);
  if (in_libatomic) {
    InstrumentLibatomic(call, name);
  } else {
    InstrumentOutlineAtomic(call, name);
  }
}

// The low bits of a DMB's or DSB's option say whether it orders loads, stores or both, and the high
// bits for whom.
void InstrumentArmBarrier(CallBase& call) {
  constexpr uint64_t kThisCoreOnly = 1;
  const uint64_t option = cast<ConstantInt>(call.getArgOperand(0))->getZExtValue();
  if (option >> 2 == kThisCoreOnly) return;
  Bracket bracket(call);
  switch (option & 3) {
    case 0:  // A barrier against speculation.
      return;
    case 1:
      return bracket.Fence(bracket.Number(Order::kAcquire));
    case 2:
      return bracket.StoreFence();
    default:
      return bracket.Fence(bracket.Number(Order::kSeqCst));
  }
}

// A call between a load-exclusive and its store would make the store fail every time. So one
// bracket holds the pair, and also ends on each path that gives the store up.
class ExclusivePairs {
 public:
  void Add(CallBase& call) {
    (FormOf(call).form == Form::kLoadExclusive ? loads_ : stores_).push_back(&call);
  }

  void Instrument() {
    std::vector<CallBase*> paired;
    std::vector<CallBase*> unpaired;
    for (CallBase* store : std::exchange(stores_, {})) {
      (FindLoads(*store) ? paired : unpaired).push_back(store);
    }
    const bool may_release = any_of(paired, IsOrdered);
    // Loads of different orders may lead to one store.
    Value* acquired = nullptr;
    if (!opening_.empty()) {
      IRBuilder<> entry(&opening_.front()->getFunction()->getEntryBlock().front());
      acquired = entry.CreateAlloca(entry.getInt1Ty());
    }
    const auto order = [acquired](Bracket& bracket, bool releases) {
      IRBuilder<>& builder = bracket.builder();
      return builder.CreateSelect(builder.CreateLoad(builder.getInt1Ty(), acquired),
                                  bracket.Number(Combined(true, releases)),
                                  bracket.Number(Combined(false, releases)));
    };

    for (CallBase* store : unpaired) {
      CallUnseen(*store, "a store-exclusive that a call separates from its load");
    }
    if (!markers_inside_.empty()) {
      for (CallBase* load : opening_) CallUnseen(*load, "an access inside an exclusive pair");
      for (CallBase* marker : markers_inside_) marker->eraseFromParent();
    }
    for (CallBase* load : loads_) {
      Bracket bracket(*load);
      Value* size = bracket.Number(SizeOf(*load));
      if (opening_.contains(load)) {
        bracket.builder().CreateStore(bracket.builder().getInt1(IsOrdered(load)), acquired);
        bracket.Begin(load->getArgOperand(0), size, AtomicOp::kUpdate, order(bracket, may_release));
      } else {
        bracket.Surround(load->getArgOperand(0), size, AtomicOp::kLoad,
                         bracket.Number(FormOf(*load).n));
      }
    }
    for (CallBase* store : paired) {
      Bracket bracket(*store);
      bracket.MovePastInstruction();
      Value* stored = bracket.builder().CreateIsNull(store);
      Value* success = order(bracket, IsOrdered(store));
      bracket.EndConditional(stored, success, order(bracket, false));
    }
    for (BasicBlock* block : open_at_end_) {
      for (BasicBlock* next : SmallSetVector<BasicBlock*, 2>(succ_begin(block), succ_end(block))) {
        if (open_at_start_.contains(next)) continue;
        Bracket bracket(*SplitBlockPredecessors(next, {block}, "")->getTerminator());
        bracket.End(bracket.Number(AtomicOp::kLoad), order(bracket, false));
      }
    }
  }

 private:
  static bool IsOrdered(const CallBase* call) { return FormOf(*call).n != __ATOMIC_RELAXED; }

  static Order Combined(bool acquires, bool releases) {
    if (acquires) return releases ? Order::kAcqRel : Order::kAcquire;
    return releases ? Order::kRelease : Order::kRelaxed;
  }

  static uint64_t SizeOf(const CallBase& load) {
    const DataLayout& layout = load.getModule()->getDataLayout();
    return layout.getTypeStoreSize(load.getType()->isStructTy() ? load.getType()
                                                                : load.getParamElementType(0));
  }

  // Walks backwards. Succeeds if every path reaches a load-exclusive before it reaches a call.
  bool FindLoads(CallBase& store) {
    ExclusivePairs found = *this;
    SmallVector<Instruction*> pending = {&store};
    while (!pending.empty()) {
      Instruction* instruction = pending.pop_back_val();
      if (Instruction* previous = instruction->getPrevNode()) {
        const Form form = FormOf(*previous).form;
        auto* call = dyn_cast<CallBase>(previous);
        if (form == Form::kLoadExclusive) {
          found.opening_.insert(call);
          continue;
        }
        if (call != nullptr && IsMarker(*call)) {
          found.markers_inside_.insert(call);
        } else if (form == Form::kStoreExclusive ||
                   (call != nullptr && !isa<IntrinsicInst>(call))) {
          return false;
        }
        pending.push_back(previous);
        continue;
      }
      BasicBlock* block = instruction->getParent();
      if (block->isEntryBlock()) return false;
      found.open_at_start_.insert(block);
      for (BasicBlock* source : predecessors(block)) {
        if (!isa<BranchInst, SwitchInst>(source->getTerminator())) return false;
        if (found.open_at_end_.insert(source)) pending.push_back(source->getTerminator());
      }
    }
    *this = std::move(found);
    return true;
  }

  std::vector<CallBase*> loads_;
  std::vector<CallBase*> stores_;
  SetVector<CallBase*> opening_;
  SetVector<CallBase*> markers_inside_;
  SetVector<BasicBlock*> open_at_start_;
  SetVector<BasicBlock*> open_at_end_;
};

}  // namespace

void InstrumentAtomics(Function& function) {
  std::vector<Instruction*> candidates;
  for (Instruction& instruction : instructions(function)) {
    if (instruction.isAtomic() || isa<CallBase>(instruction)) candidates.push_back(&instruction);
  }
  ExclusivePairs pairs;
  for (Instruction* instruction : candidates) {
    auto* call = dyn_cast<CallBase>(instruction);
    const IntrinsicForm intrinsic = FormOf(*instruction);
    if (call == nullptr) {
      InstrumentInstruction(*instruction);
    } else if (intrinsic.form == Form::kLoadExclusive || intrinsic.form == Form::kStoreExclusive) {
      pairs.Add(*call);
    } else if (intrinsic.form == Form::kArmBarrier) {
      InstrumentArmBarrier(*call);
    } else if (intrinsic.form == Form::kFence && intrinsic.kind == abi::Access::kWrite) {
      Bracket(*call).StoreFence();
    } else if (intrinsic.form == Form::kFence) {
      Bracket bracket(*call);
      bracket.Fence(bracket.Number(intrinsic.n));
    } else {
      InstrumentCall(*call);
    }
  }
  pairs.Instrument();
}

}  // namespace racegate::instrument
