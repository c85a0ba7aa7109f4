#include "analyzer/instrument/loops/prediction.h"

#include "analyzer/instrument/ir/footprints.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// More would cost about as much as probing a short loop.
constexpr size_t kMaxConditions = 96;
// Narrower indices are meant to wrap around.
constexpr unsigned kIndexBits = 32;
// Keeps the product of a count and a 32-bit step from overflowing.
constexpr uint64_t kMaxIterations = uint64_t{1} << 31;

}  // namespace

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how the visitor is extended.
class Prediction::Rewriter : public SCEVRewriteVisitor<Rewriter> {
 public:
  explicit Rewriter(Prediction& prediction)
      : SCEVRewriteVisitor(prediction.evolution_), prediction_(prediction) {}

  const SCEV* visitUnknown(const SCEVUnknown* unknown) {
    const SCEV* resolved = prediction_.Resolve(unknown->getValue());
    return resolved != nullptr ? resolved : unknown;
  }
  const SCEV* visitZeroExtendExpr(const SCEVZeroExtendExpr* extension) {
    return prediction_.Extend(visit(extension->getOperand()), extension->getType(), false);
  }
  const SCEV* visitSignExtendExpr(const SCEVSignExtendExpr* extension) {
    return prediction_.Extend(visit(extension->getOperand()), extension->getType(), true);
  }

 private:
  Prediction& prediction_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

Prediction::Prediction(const Loop& loop, const Analyses& analyses)
    : loop_(loop),
      analyses_(analyses),
      evolution_(analyses.evolution),
      before_(loop.getLoopPreheader()->getTerminator()) {
  for (BasicBlock* block : loop.blocks()) {
    for (Instruction& instruction : *block) {
      if (instruction.mayWriteToMemory()) writes_.push_back(&instruction);
    }
  }
}

const SCEV* Prediction::Rewrite(const SCEV* value) { return Rewriter(*this).visit(value); }

const SCEV* Prediction::Resolve(Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || !loop_.contains(instruction)) return nullptr;
  if (auto* load = dyn_cast<LoadInst>(value)) return ResolveLoad(*load);
  auto* phi = dyn_cast<PHINode>(value);
  if (phi == nullptr || phi->getParent() != loop_.getHeader()) return nullptr;
  return Solve(phi, evolution_.getSCEV(phi->getIncomingValueForBlock(before_->getParent())),
               phi->getIncomingValueForBlock(loop_.getLoopLatch()));
}

// A field that the loop stores to is a variable like any other, if every iteration does so.
const SCEV* Prediction::ResolveLoad(LoadInst& load) {
  const SCEV* pointer = evolution_.getSCEV(load.getPointerOperand());
  const SCEV* address = Rewrite(pointer);
  if (!load.isSimple() || !IsKnown(address)) return nullptr;

  const DominatorTree& dominators = analyses_.dominators;
  StoreInst* last = nullptr;
  StoreInst* last_before = nullptr;
  for (Instruction* write : writes_) {
    auto* store = dyn_cast<StoreInst>(write);
    if (store == nullptr || evolution_.getSCEV(store->getPointerOperand()) != pointer) continue;
    if (store->getValueOperand()->getType() != load.getType() ||
        !dominators.dominates(store->getParent(), loop_.getLoopLatch())) {
      return nullptr;
    }
    if (last == nullptr || dominators.dominates(last, store)) last = store;
    if (dominators.dominates(store, &load) &&
        (last_before == nullptr || dominators.dominates(last_before, store))) {
      last_before = store;
    }
  }

  const SCEV* value = nullptr;
  if (last_before != nullptr) {
    value = Rewrite(evolution_.getSCEV(last_before->getValueOperand()));
  } else if (const SCEV* initial = Preload(load, address)) {
    value = last != nullptr ? Solve(&load, initial, last->getValueOperand()) : initial;
  }
  if (value != nullptr) fields_.insert(&load);
  return value;
}

// A variable that is `initial` in the first iteration and then the previous iteration's `next`.
// The answer is always right for the first iteration, whether or not the conditions hold.
const SCEV* Prediction::Solve(Value* variable, const SCEV* initial, Value* next) {
  if (const auto [entry, is_new] = solved_.try_emplace(variable); !is_new) return entry->second;
  const SCEV* following = Rewrite(evolution_.getSCEV(next));
  const SCEV* step = evolution_.getMinusSCEV(following, evolution_.getUnknown(variable));
  if (!IsKnown(step)) {
    // It may trail another variable by one iteration.
    const SCEVAddRecExpr* leader = AsWalk(following);
    if (leader == nullptr && !IsKnown(following)) return nullptr;
    step = leader != nullptr ? leader->getStepRecurrence(evolution_)
                             : evolution_.getZero(evolution_.getEffectiveSCEVType(next->getType()));
    Require(CmpInst::ICMP_EQ, evolution_.getAddExpr(initial, step),
            leader != nullptr ? leader->getStart() : following);
  }
  return solved_[variable] = evolution_.getAddRecExpr(initial, step, &loop_, SCEV::FlagAnyWrap);
}

// Reads the field before the loop, if that cannot fault.
const SCEV* Prediction::Preload(LoadInst& load, const SCEV* address) {
  if (const SCEV* known = preloaded_.lookup({address, load.getType()})) return known;
  const DominatorTree& dominators = analyses_.dominators;
  SmallVector<BasicBlock*> ends = {loop_.getLoopLatch()};
  loop_.getExitingBlocks(ends);
  Value* pointer = load.getPointerOperand();
  const bool surely_runs = all_of(
      ends, [&](const BasicBlock* end) { return dominators.dominates(load.getParent(), end); });
  const bool has_this_address =
      address == evolution_.getSCEV(pointer) ||
      all_of(writes_, [&](const Instruction* write) { return dominators.dominates(&load, write); });
  if (!(surely_runs && has_this_address) &&
      !(loop_.isLoopInvariant(pointer) &&
        isDereferenceablePointer(pointer, load.getType(), evolution_.getDataLayout()))) {
    return nullptr;
  }
  Value* expanded = analyses_.expansion.Expand(address, before_);
  IRBuilder<> builder(before_);
  Value* value =
      builder.CreateFreeze(builder.CreateAlignedLoad(load.getType(), expanded, Align(1)));
  return preloaded_[{address, load.getType()}] = evolution_.getUnknown(value);
}

const SCEV* Prediction::Extend(const SCEV* narrow, Type* type, bool is_signed) {
  const auto extend = [&](const SCEV* value) {
    return is_signed ? evolution_.getSignExtendExpr(value, type)
                     : evolution_.getZeroExtendExpr(value, type);
  };
  const SCEVAddRecExpr* walk = AsWalk(narrow);
  const SCEV* exact = extend(narrow);
  if (walk == nullptr || AsWalk(exact) != nullptr || !walk->getType()->isIntegerTy(kIndexBits) ||
      !type->isIntegerTy(64)) {
    return exact;
  }
  const SCEV* wide = evolution_.getAddRecExpr(
      extend(walk->getStart()),
      evolution_.getSignExtendExpr(walk->getStepRecurrence(evolution_), type), &loop_,
      SCEV::FlagAnyWrap);
  const uint64_t bias = is_signed ? uint64_t{1} << (kIndexBits - 1) : 0;
  unwrapped_.insert(evolution_.getAddExpr(wide, evolution_.getConstant(type, bias)));
  return wide;
}

// Returns the counter, if the guard compares one with an invariant.
const SCEVAddRecExpr* Prediction::PutCounterFirst(Guard& guard) {
  guard.left = AsInteger(Rewrite(guard.left));
  guard.right = AsInteger(Rewrite(guard.right));
  if (IsKnown(guard.left)) {
    guard = {CmpInst::getSwappedPredicate(guard.predicate), guard.right, guard.left};
  }
  return IsKnown(guard.right) ? AsWalk(guard.left) : nullptr;
}

const SCEV* Prediction::BackEdgesWhile(Guard stay) {
  const SCEVAddRecExpr* walk = PutCounterFirst(stay);
  if (walk == nullptr || stay.predicate == CmpInst::ICMP_EQ) return nullptr;
  const SCEV* bound = stay.right;
  const SCEV* start = walk->getStart();
  const SCEV* step = walk->getStepRecurrence(evolution_);

  // Complementing both sides turns a walk down into a walk up, signed or not.
  const bool must_hit = stay.predicate == CmpInst::ICMP_NE;
  if (must_hit ? evolution_.isKnownNegative(step)
               : ICmpInst::isGT(stay.predicate) || ICmpInst::isGE(stay.predicate)) {
    start = evolution_.getNotSCEV(start);
    bound = evolution_.getNotSCEV(bound);
    step = evolution_.getNegativeSCEV(step);
  }
  Type* type = step->getType();
  const SCEV* one = evolution_.getOne(type);
  const SCEV* divisor = evolution_.getUMaxExpr(step, one);
  Require(CmpInst::ICMP_SGE, step, one);
  if (must_hit) {
    const SCEV* distance = evolution_.getMinusSCEV(bound, start);
    const SCEV* steps = evolution_.getUDivExpr(distance, divisor);
    Require(CmpInst::ICMP_EQ, evolution_.getMulExpr(steps, step), distance);
    return steps;
  }

  // The step that passes the bound must not wrap around.
  const bool is_signed = CmpInst::isSigned(stay.predicate);
  const unsigned bits = type->getIntegerBitWidth();
  const SCEV* highest =
      evolution_.getConstant(is_signed ? APInt::getSignedMaxValue(bits) : APInt::getMaxValue(bits));
  Require(is_signed ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE, bound,
          evolution_.getMinusSCEV(highest, step));
  if (!CmpInst::isStrictPredicate(stay.predicate)) bound = evolution_.getAddExpr(bound, one);
  const SCEV* end =
      is_signed ? evolution_.getSMaxExpr(bound, start) : evolution_.getUMaxExpr(bound, start);
  const SCEV* rounded_up = evolution_.getAddExpr(evolution_.getMinusSCEV(end, start),
                                                 evolution_.getMinusSCEV(step, one));
  return evolution_.getUDivExpr(rounded_up, divisor);
}

// A counter that does not wrap around passes each signed bound once.
bool Prediction::Narrow(Guard guard, const SCEV* iterations, Span& span) {
  const SCEVAddRecExpr* walk = PutCounterFirst(guard);
  if (walk == nullptr || guard.predicate == CmpInst::ICMP_NE) return false;
  const auto* step = dyn_cast<SCEVConstant>(walk->getStepRecurrence(evolution_));
  Type* type = walk->getType();
  if (step == nullptr || (!type->isIntegerTy(kIndexBits) && !type->isIntegerTy(64))) return false;

  Type* word = iterations->getType();
  const bool rises = step->getAPInt().isStrictlyPositive();
  const SCEV* room = evolution_.getMinusSCEV(
      evolution_.getConstant(APInt::getSignedMaxValue(type->getIntegerBitWidth())),
      rises ? walk->getStart() : evolution_.getNotSCEV(walk->getStart()));
  room = evolution_.getUDivExpr(room, evolution_.getConstant(step->getAPInt().abs()));
  Require(CmpInst::ICMP_ULE, iterations, evolution_.getNoopOrZeroExtend(room, word));

  const auto narrow = [&](CmpInst::Predicate predicate, const SCEV* bound) {
    const bool holds_at_first = rises == (ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate));
    if (!holds_at_first) predicate = CmpInst::getInversePredicate(predicate);
    const SCEV* turn =
        evolution_.getNoopOrZeroExtend(BackEdgesWhile({predicate, walk, bound}), word);
    if (holds_at_first) {
      span.end = evolution_.getUMinExpr(span.end, turn);
    } else {
      span.first = evolution_.getUMaxExpr(span.first, turn);
    }
  };
  const SCEV* zero = evolution_.getZero(type);
  if (guard.predicate == CmpInst::ICMP_EQ) {
    narrow(CmpInst::ICMP_SGE, guard.right);
    narrow(CmpInst::ICMP_SLE, guard.right);
  } else if (CmpInst::isSigned(guard.predicate)) {
    narrow(guard.predicate, guard.right);
  } else {
    Require(CmpInst::ICMP_SGE, guard.right, zero);
    if (ICmpInst::isLT(guard.predicate) || ICmpInst::isLE(guard.predicate)) {
      narrow(CmpInst::ICMP_SGE, zero);
    } else {
      const SCEV* last = evolution_.getMinusSCEV(iterations, evolution_.getOne(word));
      Require(CmpInst::ICMP_SGE,
              rises ? walk->getStart() : walk->evaluateAtIteration(last, evolution_), zero);
    }
    narrow(ICmpInst::getSignedPredicate(guard.predicate), guard.right);
  }
  return true;
}

std::optional<std::vector<Guard>> Prediction::Conditions(const SCEV* iterations) {
  Type* word = iterations->getType();
  const SCEV* back_edges = evolution_.getMinusSCEV(iterations, evolution_.getOne(word));
  // Bounding a write may bring in further fields.
  for (size_t i = 0; i < fields_.size(); ++i) {
    for (Instruction* write : writes_) {
      if (!can_hold_ || !KeepApart(*write, *fields_[i], back_edges)) return std::nullopt;
    }
  }
  if (!unwrapped_.empty()) {
    Require(CmpInst::ICMP_ULT, back_edges, evolution_.getConstant(word, kMaxIterations));
  }
  for (const SCEV* wide : unwrapped_) {
    Require(CmpInst::ICMP_ULT, AsWalk(wide)->evaluateAtIteration(back_edges, evolution_),
            evolution_.getConstant(word, uint64_t{1} << kIndexBits));
  }
  if (!can_hold_) return std::nullopt;
  return conditions_;
}

// Requires that the field lies outside the span that `write` covers in all iterations.
bool Prediction::KeepApart(Instruction& write, LoadInst& field, const SCEV* back_edges) {
  if (isa<LoadInst>(write)) return true;  // A volatile load counts as a write.
  const SCEV* pointer = evolution_.getSCEV(field.getPointerOperand());
  auto* store = dyn_cast<StoreInst>(&write);
  if (store != nullptr && evolution_.getSCEV(store->getPointerOperand()) == pointer) return true;
  if (!isModSet(analyses_.aliases.getModRefInfo(&write, MemoryLocation::get(&field)))) return true;

  const std::optional<Access> run = WrittenRun(write);
  if (!run) return false;
  const SCEV* low = AsInteger(Rewrite(evolution_.getSCEV(run->pointer)));
  const SCEV* length = Rewrite(evolution_.getSCEV(run->size));
  if (const SCEVAddRecExpr* walk = AsWalk(low)) {
    const SCEV* step = walk->getStepRecurrence(evolution_);
    const SCEV* down = evolution_.getSMinExpr(step, evolution_.getZero(step->getType()));
    low = evolution_.getAddExpr(walk->getStart(), evolution_.getMulExpr(down, back_edges));
    length = evolution_.getAddExpr(
        length, evolution_.getMulExpr(evolution_.getAbsExpr(step, /*IsNSW=*/false), back_edges));
  }
  if (!IsKnown(low) || !IsKnown(length)) return false;
  const SCEV* tail = evolution_.getConstant(
      low->getType(), evolution_.getDataLayout().getTypeStoreSize(field.getType()) - 1);
  const SCEV* last_byte = evolution_.getAddExpr(AsInteger(Rewrite(pointer)), tail);
  Require(CmpInst::ICMP_UGE, evolution_.getMinusSCEV(last_byte, low),
          evolution_.getAddExpr(length, tail));
  return true;
}

void Prediction::Require(CmpInst::Predicate predicate, const SCEV* left, const SCEV* right) {
  const Guard guard = {predicate, left, right};
  if (left == right && CmpInst::isTrueWhenEqual(predicate)) return;
  if (isa<SCEVConstant>(left) && isa<SCEVConstant>(right)) {
    can_hold_ &= evolution_.isKnownPredicate(predicate, left, right);
  } else if (!is_contained(conditions_, guard)) {
    conditions_.push_back(guard);
    can_hold_ &= IsKnown(left) && IsKnown(right) && conditions_.size() <= kMaxConditions;
  }
}

bool Prediction::IsKnown(const SCEV* value) const {
  return !isa<SCEVCouldNotCompute>(value) && evolution_.isLoopInvariant(value, &loop_) &&
         analyses_.expansion.CanExpand(value, before_);
}

const SCEVAddRecExpr* Prediction::AsWalk(const SCEV* value) const {
  const auto* walk = dyn_cast<SCEVAddRecExpr>(value);
  return walk != nullptr && walk->getLoop() == &loop_ && walk->isAffine() ? walk : nullptr;
}

const SCEV* Prediction::AsInteger(const SCEV* value) const {
  if (!value->getType()->isPointerTy()) return value;
  return evolution_.getPtrToIntExpr(value, evolution_.getEffectiveSCEVType(value->getType()));
}

}  // namespace racegate::instrument
