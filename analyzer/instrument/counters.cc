#include "analyzer/instrument/counters.h"

#include <optional>

#include "analyzer/abi/counters.h"
#include "analyzer/instrument/effects.h"
#include "analyzer/instrument/markers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// An atomic update that both acquires and releases.
struct CounterUpdate {
  Instruction* instruction;
  Value* amount;  // Null if it neither adds nor subtracts.
  bool subtracts;
};

// Unoptimized code calls the members of std::atomic, in libstdc++ or libc++.
std::optional<CounterUpdate> AsCounterMember(CallBase& call) {
  StringRef name = CalleeName(call);
  if (!(name.consume_front("_ZNSt13__atomic_baseI") ||
        name.consume_front("_ZNSt3__113__atomic_baseI")) ||
      !call.getType()->isIntegerTy()) {
    return std::nullopt;
  }
  name = name.drop_until([](char letter) { return letter == 'E'; }).ltrim('E');
  if (name.starts_with("pp") || name.starts_with("mm"))
    return CounterUpdate{&call, ConstantInt::get(call.getType(), 1), name[0] == 'm'};
  if (name.starts_with("pL") || name.starts_with("mI"))
    return CounterUpdate{&call, call.getArgOperand(1), name[0] == 'm'};
  if (!name.starts_with("9fetch_add") && !name.starts_with("9fetch_sub")) return std::nullopt;
  const auto* order = dyn_cast<ConstantInt>(call.getArgOperand(2));
  if (order == nullptr || order->getZExtValue() < __ATOMIC_ACQ_REL) return std::nullopt;
  return CounterUpdate{&call, call.getArgOperand(1), name.starts_with("9fetch_sub")};
}

std::optional<CounterUpdate> AsCounterUpdate(Instruction& instruction) {
  if (auto* call = dyn_cast<CallBase>(&instruction)) return AsCounterMember(*call);
  auto* update = dyn_cast<AtomicRMWInst>(&instruction);
  if (update == nullptr || update->getSyncScopeID() == SyncScope::SingleThread ||
      !isAtLeastOrStrongerThan(update->getOrdering(), AtomicOrdering::AcquireRelease)) {
    return std::nullopt;
  }
  const bool subtracts = update->getOperation() == AtomicRMWInst::Sub;
  const bool adds = subtracts || update->getOperation() == AtomicRMWInst::Add;
  return CounterUpdate{update, adds ? update->getValOperand() : nullptr, subtracts};
}

// What a function does with an update's result.
class ResultUses {
 public:
  ResultUses(const CounterUpdate& update, const LoopInfo& loops) : update_(update), loops_(loops) {
    Spread(derived_, [](const Instruction& user) { return IsArithmetic(user); });
    Spread(counts_, [this](const Instruction& user) { return KeepsCount(user); });
    for (Value* value : derived_) {
      for (const Use& use : value->uses()) Classify(use);
    }
  }

  bool IsUnused() const {
    return bounds_.empty() && !indexes_ && !tested_ && !escapes_ && !returned_;
  }

  bool OnlyCounts() const {
    if (returned_ || update_.amount == nullptr) return false;
    return IsTicket() || (!tested_ && (indexes_ || !escapes_));
  }

  // The count's side of each comparison with a bound.
  SmallVector<const Use*> Bounds() const {
    // A ticket's work may treat the first item apart.
    SmallVector<const Use*> ends = bounds_;
    erase_if(ends, [](const Use* count) {
      const auto* bound = dyn_cast<ConstantInt>(BoundOf(*count));
      return bound != nullptr && bound->getValue().sle(1);
    });
    const auto* amount = dyn_cast_or_null<ConstantInt>(update_.amount);
    const bool rises = !update_.subtracts && (amount == nullptr || !amount->isNegative());
    return rises && IsTicket() && !ends.empty() ? ends : bounds_;
  }

  static Value* BoundOf(const Use& count) {
    return count.getUser()->getOperand(1 - count.getOperandNo());
  }

 private:
  using Values = SmallSetVector<Value*, 16>;

  static bool IsArithmetic(const Instruction& user) {
    return isa<BinaryOperator, CastInst, PHINode, SelectInst, FreezeInst, MinMaxIntrinsic>(user);
  }

  // The scalar local that a store fills, if any.
  static AllocaInst* LocalOf(User& user) {
    auto* store = dyn_cast<StoreInst>(&user);
    return store != nullptr ? dyn_cast<AllocaInst>(store->getPointerOperand()) : nullptr;
  }

  // Gathers the result, the users that `passes` accepts, and the locals that hold them.
  template <typename Passes>
  void Spread(Values& values, const Passes& passes) {
    values.insert(update_.instruction);
    for (size_t i = 0; i < values.size(); ++i) {
      const bool is_local = isa<AllocaInst>(values[i]);
      for (User* user : values[i]->users()) {
        AllocaInst* local = LocalOf(*user);
        if (is_local ? isa<LoadInst>(user) : passes(*cast<Instruction>(user))) {
          values.insert(user);
        } else if (!is_local && local != nullptr && (&values == &derived_ || HoldsOne(*local))) {
          values.insert(local);
        }
      }
    }
  }

  // Whether just one value that derives from the result is stored there.
  bool HoldsOne(AllocaInst& local) const {
    return count_if(local.users(), [&](User* user) {
             return LocalOf(*user) == &local && derived_.contains(user->getOperand(0));
           }) == 1;
  }

  // Whether it rises and falls with its one operand that derives from the result.
  bool KeepsCount(const Instruction& user) const {
    if (count_if(user.operand_values(), [&](const Value* each) {
          return derived_.contains(const_cast<Value*>(each));
        }) != 1) {
      return false;
    }
    if (is_contained({Instruction::Sub, Instruction::Shl}, user.getOpcode()))
      return derived_.contains(user.getOperand(0));
    return isa<ZExtInst, SExtInst, TruncInst, PHINode, FreezeInst>(user) ||
           is_contained({Instruction::Add, Instruction::Mul}, user.getOpcode());
  }

  void Classify(const Use& use) {
    auto* user = cast<Instruction>(use.getUser());
    if (isa<AllocaInst>(use.get())) {
      escapes_ |=
          !isa<LoadInst>(user) && LocalOf(*user) != use.get() && !user->isLifetimeStartOrEnd();
    } else if (IsArithmetic(*user) || LocalOf(*user) != nullptr) {
      in_loop_header_ |=
          counts_.contains(user) && isa<PHINode>(user) && loops_.isLoopHeader(user->getParent());
    } else if (isa<ICmpInst>(user)) {
      ClassifyComparison(use, *user);
    } else if (isa<GetElementPtrInst>(user)) {
      indexes_ = true;
    } else if (isa<ReturnInst, InsertValueInst>(user)) {
      returned_ = true;
    } else if (isa<FCmpInst>(user) || (user->isTerminator() && !isa<CallBase>(user))) {
      tested_ = true;
    } else {
      // A variadic function prints it.
      const auto* call = dyn_cast<CallBase>(user);
      escapes_ |= call == nullptr || !call->getFunctionType()->isVarArg();
    }
  }

  // A comparison in a deeper loop is no bound, since a call there would slow that loop.
  void ClassifyComparison(const Use& use, const Instruction& comparison) {
    const unsigned depth = loops_.getLoopDepth(update_.instruction->getParent());
    if (derived_.contains(BoundOf(use))) return;
    if (counts_.contains(use.get()) && loops_.getLoopDepth(comparison.getParent()) <= depth) {
      bounds_.push_back(&use);
    } else {
      tested_ = true;
    }
  }

  // Whether the comparison ends the loop that makes the update, other than as a failed assertion.
  bool EndsLoop(const User& comparison) const {
    const Loop* loop = loops_.getLoopFor(update_.instruction->getParent());
    return loop != nullptr && any_of(comparison.users(), [&](const User* user) {
             const auto* branch = dyn_cast<BranchInst>(user);
             return branch != nullptr && any_of(successors(branch), [&](const BasicBlock* next) {
                      return !loop->contains(next) && !isa<UnreachableInst>(next->getTerminator());
                    });
           });
  }

  // A ticket names a piece of work, until its bound says that there is no more.
  bool IsTicket() const {
    return !bounds_.empty() &&
           (indexes_ || in_loop_header_ ||
            any_of(bounds_, [&](const Use* count) { return EndsLoop(*count->getUser()); }));
  }

  const CounterUpdate update_;
  const LoopInfo& loops_;
  Values derived_;  // All that is computed from the result.
  Values counts_;   // Those of them that are the result, moved or scaled.
  SmallVector<const Use*> bounds_;
  bool indexes_ = false;
  bool tested_ = false;  // Other than against a bound.
  bool escapes_ = false;
  bool returned_ = false;
  bool in_loop_header_ = false;  // As for the first ticket of a loop that was rotated.
};

void AnnounceCounter(const CounterUpdate& update, uint32_t site, ArrayRef<const Use*> bounds) {
  IRBuilder<> builder(update.instruction);
  Type* word = builder.getInt64Ty();
  Value* step = update.amount != nullptr ? builder.CreateSExtOrTrunc(update.amount, word)
                                         : builder.getInt64(0);
  CallRuntime(builder, "__racegate_count",
              {builder.getInt32(site), update.subtracts ? builder.CreateNeg(step) : step});
  for (const Use* count : bounds) {
    builder.SetInsertPoint(cast<Instruction>(count->getUser()));
    Value* excess =
        builder.CreateFreeze(builder.CreateSub(count->get(), ResultUses::BoundOf(*count)));
    CallRuntime(builder, "__racegate_count_compared",
                {builder.getInt32(site), builder.CreateSExtOrTrunc(excess, word)});
  }
}

}  // namespace

void AnnounceCounters(Function& function) {
  SmallVector<CounterUpdate> updates;
  for (Instruction& instruction : instructions(function)) {
    if (const std::optional<CounterUpdate> update = AsCounterUpdate(instruction))
      updates.push_back(*update);
  }
  if (updates.empty()) return;
  const LoopInfo loops{DominatorTree(function)};
  // The calls use the results too, so all are judged before any is added.
  struct Counter {
    CounterUpdate update;
    uint32_t site;
    SmallVector<const Use*> bounds;
  };
  SmallVector<Counter> counters;
  auto site = static_cast<uint32_t>(xxh3_64bits(function.getName()) % (1U << 31));
  for (const CounterUpdate& update : updates) {
    const ResultUses uses(update, loops);
    if (uses.IsUnused()) {
      counters.push_back({update, abi::kUnusedCount, {}});
    } else if (uses.OnlyCounts()) {
      counters.push_back({update, ++site, uses.Bounds()});
    }
  }
  for (const Counter& counter : counters)
    AnnounceCounter(counter.update, counter.site, counter.bounds);
}

}  // namespace racegate::instrument
