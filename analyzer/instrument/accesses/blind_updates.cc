#include "analyzer/instrument/accesses/blind_updates.h"

#include <optional>

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr size_t kMostInstructions = 200;

bool IsCallOf(const Instruction& instruction, std::initializer_list<StringRef> names) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  return call != nullptr && is_contained(names, CalleeName(*call));
}

bool Locks(const Instruction& instruction) {
  return IsCallOf(instruction,
                  {"pthread_mutex_lock", "pthread_spin_lock", "mtx_lock", "omp_set_lock",
                   "__kmpc_critical", "__kmpc_critical_with_hint", "_ZNSt3__15mutex4lockEv"});
}

bool Unlocks(const Instruction& instruction) {
  return IsCallOf(instruction,
                  {"pthread_mutex_unlock", "pthread_spin_unlock", "mtx_unlock", "omp_unset_lock",
                   "__kmpc_end_critical", "_ZNSt3__15mutex6unlockEv"});
}

// As when a lock fails, or an assertion.
bool IsDeadEnd(const BasicBlock& block) { return isa<UnreachableInst>(block.getTerminator()); }

bool IsPure(const Instruction& instruction) {
  return isa<BranchInst, DbgInfoIntrinsic>(instruction) ||
         (!instruction.mayReadOrWriteMemory() && !instruction.isTerminator() &&
          (!isa<CallBase>(instruction) || isa<IntrinsicInst>(instruction)));
}

// The instructions that control can reach from `first` while `belongs` holds.
struct Stretch {
  template <typename Belongs>
  Stretch(Instruction& first, const Belongs& belongs) {
    inside.insert(&first);
    const auto reach = [&](Instruction& next) { (belongs(next) ? inside : exits).insert(&next); };
    for (size_t i = 0; i < inside.size() && i < kMostInstructions; ++i) {
      if (!inside[i]->isTerminator()) {
        reach(*inside[i]->getNextNode());
        continue;
      }
      for (BasicBlock* next : successors(inside[i])) {
        if (!IsDeadEnd(*next)) reach(next->front());
      }
    }
  }

  bool IsTooLong() const { return inside.size() >= kMostInstructions; }

  // What is computed from these values.
  SmallSetVector<Value*, 16> Spread(ArrayRef<Value*> sources) const {
    SmallSetVector<Value*, 16> derived(sources.begin(), sources.end());
    for (size_t i = 0; i < derived.size(); ++i) {
      for (User* user : derived[i]->users()) {
        if (inside.contains(cast<Instruction>(user))) derived.insert(user);
      }
    }
    return derived;
  }

  bool IsUsedOutside(const Value& value) const {
    return any_of(value.users(), [&](const User* user) {
      auto* use = const_cast<Instruction*>(cast<Instruction>(user));
      return !inside.contains(use) && !IsDeadEnd(*use->getParent());
    });
  }

  SmallSetVector<Instruction*, 32> inside;
  SmallSetVector<Instruction*, 32> exits;
};

bool Decides(const Value* value) {
  const auto* branch = dyn_cast<BranchInst>(value);
  return branch != nullptr &&
         none_of(successors(branch), [](auto* next) { return IsDeadEnd(*next); });
}

// Whether the code after the stretch cannot tell which way its branches went.
bool HidesItsPath(const Stretch& stretch) {
  const auto returns_nothing = [](const Instruction* exit) {
    return isa<ReturnInst>(exit) && exit->getNumOperands() == 0;
  };
  return (stretch.exits.size() == 1 || all_of(stretch.exits, returns_nothing)) &&
         none_of(stretch.inside, [&](const Instruction* each) {
           return isa<PHINode>(each) && stretch.IsUsedOutside(*each);
         });
}

// Tries to end it at each block and after each unlock, nearest first.
template <typename Belongs>
std::optional<Stretch> ShortestStretch(Instruction& first, const Belongs& belongs,
                                       function_ref<bool(const Stretch&)> accepts) {
  Stretch longest(first, belongs);
  for (Instruction* end : longest.inside) {
    if (end == &first || isa<PHINode>(end)) continue;
    const Instruction* before = end->getPrevNode();
    if (before != nullptr && !isa<PHINode>(before) && !Unlocks(*before) && !end->isTerminator())
      continue;
    Stretch stretch(first, [&](Instruction& each) { return &each != end && belongs(each); });
    if (!stretch.IsTooLong() && accepts(stretch)) return stretch;
  }
  if (!longest.IsTooLong() && accepts(longest)) return longest;
  return std::nullopt;
}

// Whether it is the value that the variable was last seen to have.
bool IsLatestValue(const Value& value, const Stretch& stretch, int depth = 0) {
  auto* instruction = const_cast<Instruction*>(dyn_cast<Instruction>(&value));
  if (instruction == nullptr || !stretch.inside.contains(instruction) || depth > 4) return false;
  if (isa<LoadInst, AtomicCmpXchgInst>(instruction)) return true;
  return isa<PHINode, BitCastInst, ExtractValueInst>(instruction) &&
         all_of(instruction->operand_values(),
                [&](const Value* each) { return IsLatestValue(*each, stretch, depth + 1); });
}

// Whether the condition has that value if the compare-exchange succeeds.
bool IsOnSuccess(Value* condition, bool value, const AtomicCmpXchgInst& exchange) {
  using namespace PatternMatch;
  Value* left = nullptr;
  Value* right = nullptr;
  if (match(condition, m_Not(m_Value(left)))) return IsOnSuccess(left, !value, exchange);
  if (value ? match(condition, m_LogicalOr(m_Value(left), m_Value(right)))
            : match(condition, m_LogicalAnd(m_Value(left), m_Value(right)))) {
    return IsOnSuccess(left, value, exchange) || IsOnSuccess(right, value, exchange);
  }
  return value && match(condition, m_ExtractValue<1>(m_Specific(&exchange)));
}

// The instruction from which it surely goes on if it succeeds.
Instruction& AfterSuccess(AtomicCmpXchgInst& exchange) {
  auto* branch = dyn_cast<BranchInst>(exchange.getParent()->getTerminator());
  for (const bool value : {true, false}) {
    if (branch != nullptr && branch->isConditional() &&
        IsOnSuccess(branch->getCondition(), value, exchange)) {
      return branch->getSuccessor(value ? 0 : 1)->front();
    }
  }
  return *exchange.getNextNode();
}

// Whether it may go round for any reason but a compare-exchange that failed, as a wait does.
bool MayWait(const Stretch& stretch) {
  return any_of(stretch.inside, [&](Instruction* each) {
    auto* exchange = dyn_cast<AtomicCmpXchgInst>(each);
    if (exchange == nullptr && !isa<LoadInst>(each)) return false;
    const auto belongs = [&](Instruction& next) {
      return stretch.inside.contains(&next) && (exchange || !isa<AtomicCmpXchgInst>(next));
    };
    Instruction& next = exchange != nullptr ? AfterSuccess(*exchange) : *each->getNextNode();
    return belongs(next) && Stretch(next, belongs).inside.contains(each);
  });
}

std::optional<Stretch> FindAtomicStatistic(LoadInst& load) {
  const Value* variable = load.getPointerOperand();
  const auto belongs = [&](Instruction& each) {
    if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&each))
      return exchange->getPointerOperand() == variable;
    return each.isAtomic() ? getLoadStorePointerOperand(&each) == variable : IsPure(each);
  };
  const auto acquires = [](const Instruction* each) {
    if (const auto* exchange = dyn_cast<AtomicCmpXchgInst>(each))
      return isAcquireOrStronger(exchange->getMergedOrdering());
    return isa<LoadInst>(each) && isAcquireOrStronger(cast<LoadInst>(each)->getOrdering());
  };
  const auto writes = [](const Instruction* each) {
    return isa<StoreInst, AtomicCmpXchgInst>(each);
  };
  if (none_of(Stretch(load, belongs).inside, writes)) return std::nullopt;
  return ShortestStretch(load, belongs, [&](const Stretch& stretch) {
    SmallVector<Value*> reads;
    for (Instruction* each : stretch.inside) {
      if (isa<LoadInst, AtomicCmpXchgInst>(each)) reads.push_back(each);
      const auto* exchange = dyn_cast<AtomicCmpXchgInst>(each);
      if (exchange != nullptr && !IsLatestValue(*exchange->getCompareOperand(), stretch))
        return false;
    }
    return any_of(stretch.inside, writes) && any_of(stretch.inside, acquires) &&
           HidesItsPath(stretch) && !MayWait(stretch) &&
           none_of(stretch.Spread(reads),
                   [&](Value* each) { return stretch.IsUsedOutside(*each); });
  });
}

// Whether the value depends on a load, other than through the address of another load.
bool IsComputedFrom(const Value& value, const LoadInst& load, const Stretch& stretch) {
  SmallSetVector<const Value*, 16> sources;
  sources.insert(&value);
  for (size_t i = 0; i < sources.size(); ++i) {
    auto* source = const_cast<Instruction*>(dyn_cast<Instruction>(sources[i]));
    if (source != nullptr && stretch.inside.contains(source) && !isa<LoadInst>(source))
      sources.insert(source->value_op_begin(), source->value_op_end());
  }
  return sources.contains(&load);
}

// Whether the store only moves what it has read there on. Where a branch may skip it, it must be
// the variable that the branch has tested, as for a maximum.
bool IsBlindStore(const StoreInst& store, const Stretch& stretch, ArrayRef<Value*> loads,
                  ArrayRef<Value*> decisions) {
  const auto is_skipped_by = [&](Value* decision) {
    auto& branch = *cast<BranchInst>(decision);
    const auto reaches = [&](const auto& belongs) { return Stretch(branch, belongs); };
    const Stretch after =
        reaches([&](Instruction& each) { return stretch.inside.contains(&each); });
    const Stretch around = reaches(
        [&](Instruction& each) { return &each != &store && stretch.inside.contains(&each); });
    return after.inside.contains(const_cast<StoreInst*>(&store)) && around.exits.size() > 1;
  };
  return all_of(loads, [&](Value* each) {
    const auto& load = *cast<LoadInst>(each);
    if (load.getPointerOperand() == store.getPointerOperand()) return true;
    return !IsComputedFrom(*store.getValueOperand(), load, stretch) &&
           none_of(decisions, [&](Value* decision) {
             return IsComputedFrom(*decision, load, stretch) && is_skipped_by(decision);
           });
  });
}

std::optional<Stretch> FindBlindSection(Instruction& lock) {
  const auto belongs = [](Instruction& each) {
    return IsPure(each) || Unlocks(each) || (isa<LoadInst, StoreInst>(each) && !each.isAtomic());
  };
  if (!belongs(*lock.getNextNode())) return std::nullopt;
  return ShortestStretch(*lock.getNextNode(), belongs, [&](const Stretch& stretch) {
    SmallVector<Value*> loads;
    for (Instruction* each : stretch.inside) {
      if (isa<LoadInst>(each)) loads.push_back(each);
    }
    const auto derived = stretch.Spread(loads);
    const auto decisions = to_vector(make_filter_range(derived, Decides));
    return any_of(stretch.inside, [](const Instruction* each) { return Unlocks(*each); }) &&
           (decisions.empty() || HidesItsPath(stretch)) &&
           none_of(derived, [&](Value* each) { return stretch.IsUsedOutside(*each); }) &&
           all_of(stretch.inside, [&](const Instruction* each) {
             const auto* store = dyn_cast<StoreInst>(each);
             return store == nullptr || IsBlindStore(*store, stretch, loads, decisions);
           });
  });
}

void Announce(Instruction& before, bool begins) {
  IRBuilder<> builder(&before);
  CallRuntime(builder, "__racegate_blind", {builder.getInt32(begins)});
}

}  // namespace

Instructions AnnounceBlindUpdates(Function& function) {
  Instructions statistics;
  SmallVector<Stretch, 2> stretches;
  for (Instruction& instruction : instructions(function)) {
    std::optional<Stretch> stretch;
    if (auto* load = dyn_cast<LoadInst>(&instruction); load != nullptr && load->isAtomic()) {
      if (!statistics.contains(load)) stretch = FindAtomicStatistic(*load);
      if (stretch) statistics.insert(stretch->inside.begin(), stretch->inside.end());
    } else if (isa<CallInst>(instruction) && Locks(instruction)) {
      stretch = FindBlindSection(instruction);
    } else if (isa<AtomicRMWInst>(instruction) && instruction.use_empty() &&
               cast<AtomicRMWInst>(instruction).getOperation() >= AtomicRMWInst::Max &&
               cast<AtomicRMWInst>(instruction).getOperation() <= AtomicRMWInst::UMin) {
      statistics.insert(&instruction);
    }
    if (stretch) stretches.push_back(std::move(*stretch));
  }
  for (const Stretch& stretch : stretches) {
    for (Instruction* exit : stretch.exits) Announce(*exit, /*begins=*/false);
  }
  for (const Stretch& stretch : stretches) Announce(*stretch.inside.front(), /*begins=*/true);
  return statistics;
}

}  // namespace racegate::instrument
