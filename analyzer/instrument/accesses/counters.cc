#include "analyzer/instrument/accesses/counters.h"

#include <optional>

#include "analyzer/abi/counters.h"
#include "analyzer/instrument/accesses/blind_updates.h"
#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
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

// Whether the comparison decides to leave the loop, other than as a failed assertion does.
bool EndsLoop(const User& comparison, const Loop* loop) {
  const auto goes_on = [&](const BasicBlock* next) {
    return !loop->contains(next) && any_of(depth_first(next), [](const BasicBlock* block) {
      return isa<ReturnInst>(block->getTerminator());
    });
  };
  return loop != nullptr && any_of(comparison.users(), [&](const User* user) {
           const auto* branch = dyn_cast<BranchInst>(user);
           return branch != nullptr && loop->contains(branch) &&
                  any_of(successors(branch), goes_on);
         });
}

bool HasCounterUpdate(const Loop& loop) {
  return any_of(loop.blocks(), [](BasicBlock* block) {
    return any_of(*block, [](Instruction& each) { return AsCounterUpdate(each).has_value(); });
  });
}

// What a function does with an update's result. Any use that is in doubt makes it a hand-over.
class ResultUses {
 public:
  ResultUses(const CounterUpdate& update, const LoopInfo& loops, const Instructions& statistics)
      : update_(update), loops_(loops), loop_(loops.getLoopFor(update.instruction->getParent())) {
    derived_.insert(update.instruction);
    Spread(derived_, Derives);
    counts_.insert(update.instruction);
    Spread(counts_, [this](const Instruction& user) { return KeepsCount(user); });
    for (Value* value : derived_) {
      if (LosesCount(*value)) digests_.insert(value);
    }
    Spread(digests_, Derives);
    for (Value* value : derived_) {
      for (const Use& use : value->uses()) {
        if (!statistics.contains(cast<Instruction>(use.getUser()))) Classify(use);
      }
    }
  }

  bool IsUnused() const { return bounds_.empty() && !indexes_ && !in_doubt_ && !decides_; }

  bool OnlyCounts() const {
    return !decides_ && update_.amount != nullptr && (!in_doubt_ || IsTicket());
  }

  // The count's side of each comparison with a bound.
  SmallVector<const Use*> Bounds() const {
    SmallVector<const Use*> bounds = bounds_;
    if (!Rises() || !IsTicket()) return bounds;
    // A ticket's work may treat the first item apart.
    erase_if(bounds, [&](const Use* count) {
      return SinglesOutFirst(*count) && !EndsLoop(*count->getUser(), loop_);
    });
    return bounds.empty() ? bounds_ : bounds;
  }

  static Value* BoundOf(const Use& count) {
    return count.getUser()->getOperand(1 - count.getOperandNo());
  }

 private:
  using Values = SmallSetVector<Value*, 16>;

  // A load derives from its address: a table may say which turn is the last.
  static bool Derives(const Instruction& user) {
    return isa<BinaryOperator, CastInst, PHINode, SelectInst, FreezeInst, MinMaxIntrinsic,
               GetElementPtrInst, LoadInst>(user);
  }

  static bool LosesCount(const Value& value) {
    if (const auto* load = dyn_cast<LoadInst>(&value))
      return !isa<AllocaInst>(load->getPointerOperand());
    const auto* operation = dyn_cast<BinaryOperator>(&value);
    return operation != nullptr &&
           !is_contained({Instruction::Add, Instruction::Sub, Instruction::Mul, Instruction::Shl},
                         operation->getOpcode());
  }

  static bool SinglesOutFirst(const Use& count) {
    const auto* bound = dyn_cast<ConstantInt>(BoundOf(count));
    return bound != nullptr &&
           bound->getValue().sle(cast<ICmpInst>(count.getUser())->isEquality() ? 0 : 1);
  }

  bool Rises() const {
    const auto* amount = dyn_cast_or_null<ConstantInt>(update_.amount);
    return !update_.subtracts && (amount == nullptr || !amount->isNegative());
  }

  // The scalar local that a store fills, if any.
  static AllocaInst* LocalOf(User& user) {
    auto* store = dyn_cast<StoreInst>(&user);
    return store != nullptr ? dyn_cast<AllocaInst>(store->getPointerOperand()) : nullptr;
  }

  // Adds the users that `passes` accepts, and the locals that hold them.
  template <typename Passes>
  void Spread(Values& values, const Passes& passes) {
    for (size_t i = 0; i < values.size(); ++i) {
      const bool is_local = isa<AllocaInst>(values[i]);
      for (User* user : values[i]->users()) {
        AllocaInst* local = LocalOf(*user);
        if (is_local ? isa<LoadInst>(user) : passes(*cast<Instruction>(user))) {
          values.insert(user);
        } else if (!is_local && local != nullptr && (&values != &counts_ || HoldsOne(*local))) {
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
      in_doubt_ |=
          !isa<LoadInst>(user) && LocalOf(*user) != use.get() && !user->isLifetimeStartOrEnd();
    } else if (Derives(*user) || LocalOf(*user) != nullptr) {
      indexes_ |= isa<GetElementPtrInst, LoadInst>(user);
      enters_counting_loop_ |= counts_.contains(user) && isa<PHINode>(user) &&
                               loops_.isLoopHeader(user->getParent()) &&
                               HasCounterUpdate(*loops_.getLoopFor(user->getParent()));
    } else if (isa<ICmpInst>(user)) {
      ClassifyComparison(use, *cast<ICmpInst>(user));
    } else if (isa<ReturnInst, InsertValueInst>(user)) {
      decides_ = true;
    } else if (auto* store = dyn_cast<StoreInst>(user)) {
      in_doubt_ |= !derived_.contains(store->getPointerOperand());
    } else {
      in_doubt_ |= !IsOnlyWrittenThroughOrPrinted(*use.get(), *user);
    }
  }

  static bool IsOnlyWrittenThroughOrPrinted(const Value& value, const Instruction& user) {
    if (isa<MemIntrinsic>(user)) return value.getType()->isPointerTy();
    const auto* call = dyn_cast<CallBase>(&user);
    return call != nullptr && call->getFunctionType()->isVarArg();
  }

  void ClassifyComparison(const Use& use, const ICmpInst& comparison) {
    if (WalksChunk(comparison)) return;
    if (IsBound(use, comparison)) {
      bounds_.push_back(&use);
    } else {
      (EndsLoop(comparison, loop_) ? decides_ : in_doubt_) = true;
    }
  }

  // Whether it ends an inner loop that runs from the result to an offset from it.
  bool WalksChunk(const ICmpInst& comparison) const {
    const Loop* loop = loops_.getLoopFor(comparison.getParent());
    return loop != nullptr && !loop->contains(update_.instruction) &&
           all_of(
               comparison.operands(),
               [&](Value* side) { return derived_.contains(side) && !digests_.contains(side); }) &&
           EndsLoop(comparison, loop);
  }

  // A comparison in a deeper loop is no bound, since a call there would slow that loop.
  bool IsBound(const Use& use, const ICmpInst& comparison) const {
    using namespace PatternMatch;
    // The optimizer tests for a range as `count - low < size`, which hides the low bound.
    const bool tests_range =
        Rises() && comparison.isUnsigned() && match(use.get(), m_Add(m_Value(), m_Negative()));
    return counts_.contains(use.get()) && !derived_.contains(BoundOf(use)) && !tests_range &&
           loops_.getLoopDepth(comparison.getParent()) <=
               loops_.getLoopDepth(update_.instruction->getParent());
  }

  // Unoptimized code has a copy of the update for each memory order.
  bool IsWork(Instruction& instruction) const {
    const bool is_copy = isa<AtomicRMWInst>(instruction) &&
                         instruction.getOperand(0) == update_.instruction->getOperand(0);
    return instruction.mayWriteToMemory() && &instruction != update_.instruction && !is_copy &&
           !isa<LoadInst>(instruction) && LocalOf(instruction) == nullptr &&
           !instruction.isLifetimeStartOrEnd();
  }

  // Whether an iteration of the update's loop gets there before it has done any work.
  bool PrecedesWork(Instruction& comparison) const {
    SmallSetVector<BasicBlock*, 8> blocks;
    blocks.insert(comparison.getParent());
    for (size_t i = 0; i < blocks.size(); ++i) {
      for (Instruction& each : *blocks[i]) {
        if (&each == &comparison) break;
        if (IsWork(each)) return false;
      }
      if (blocks[i] != loop_->getHeader())
        blocks.insert(pred_begin(blocks[i]), pred_end(blocks[i]));
    }
    return true;
  }

  // A ticket names a loop's next piece of work, until its bound says that there is no more. What
  // that work does with it is no hand-over.
  bool IsTicket() const {
    return any_of(bounds_, [&](const Use* count) {
      auto* comparison = cast<Instruction>(count->getUser());
      return enters_counting_loop_ || (EndsLoop(*comparison, loop_) &&
                                       loop_->contains(comparison) && PrecedesWork(*comparison));
    });
  }

  const CounterUpdate update_;
  const LoopInfo& loops_;
  const Loop* const loop_;  // The update's, if any.
  Values derived_;          // All that is computed from the result.
  Values counts_;           // Those of them that are the result, moved or scaled.
  Values digests_;          // Those that have been divided, masked or looked up.
  SmallVector<const Use*> bounds_;
  bool indexes_ = false;
  bool in_doubt_ = false;  // It is tested other than against a bound, or goes out of sight.
  bool decides_ = false;   // It is returned, or such a test ends its loop.
  bool enters_counting_loop_ = false;  // As a ticket does if its loop was rotated.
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
  const Instructions statistics = AnnounceBlindUpdates(function);
  SmallVector<CounterUpdate> updates;
  for (Instruction& instruction : instructions(function)) {
    if (const std::optional<CounterUpdate> update = AsCounterUpdate(instruction))
      updates.push_back(*update);
  }
  if (updates.empty()) return;
  const LoopInfo loops{DominatorTree(function)};
  // The calls use the results too, so all are classified before any is added.
  struct Counter {
    CounterUpdate update;
    uint32_t site;
    SmallVector<const Use*> bounds;
  };
  SmallVector<Counter> counters;
  auto site = static_cast<uint32_t>(xxh3_64bits(function.getName()) % (1U << 31));
  for (const CounterUpdate& update : updates) {
    const ResultUses uses(update, loops, statistics);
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
