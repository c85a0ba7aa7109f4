#include "analyzer/instrument/loops/loops.h"

#include "analyzer/instrument/ir/rounding.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PatternMatch.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Up to this many probes are cheaper than a call to the runtime.
constexpr uint64_t kFewProbes = 8;

// Whether accesses that would each be a probe have become a call.
bool NeedsCall(const Summary& summary) {
  return isa<SCEVConstant>(summary.size) &&
         any_of(summary.dimensions, [&](const Dimension& dimension) {
           return dimension.stride != summary.size || !isa<SCEVConstant>(dimension.count);
         });
}

// Whether an iteration that runs `from` goes on to run `to`, given that inner loops end.
bool AlwaysReaches(const Loop& loop, const BasicBlock* from, const BasicBlock* to) {
  SmallPtrSet<const BasicBlock*, 16> seen = {to};
  SmallVector<const BasicBlock*> pending = {from};
  while (!pending.empty()) {
    for (const BasicBlock* next : successors(pending.pop_back_val())) {
      if (next == loop.getHeader() || !loop.contains(next)) return false;
      if (seen.insert(next).second) pending.push_back(next);
    }
  }
  return true;
}

// LLVM rewrites the counter of a loop that runs twice as a choice between its two values, in which
// ScalarEvolution sees no walk.
const SCEV* RestoreCounters(ScalarEvolution& evolution, const Loop& loop, const SCEV* value) {
  if (evolution.getSmallConstantMaxTripCount(&loop) != 2) return value;
  ValueToSCEVMapTy walks;
  for (PHINode& counter : loop.getHeader()->phis()) {
    if (!counter.getType()->isIntegerTy() || counter.getType()->isIntegerTy(1)) continue;
    const SCEV* first =
        evolution.getSCEV(counter.getIncomingValueForBlock(loop.getLoopPreheader()));
    const SCEV* second = evolution.getSCEV(counter.getIncomingValueForBlock(loop.getLoopLatch()));
    if (!evolution.isLoopInvariant(second, &loop)) continue;
    walks[&counter] = evolution.getAddRecExpr(first, evolution.getMinusSCEV(second, first), &loop,
                                              SCEV::FlagAnyWrap);
  }
  return SCEVParameterRewriter::rewrite(value, evolution, walks);
}

}  // namespace

void AddGuards(ScalarEvolution& evolution, Value* condition, bool holds,
               SmallVectorImpl<Guard>& guards) {
  using namespace PatternMatch;
  Value* first = nullptr;
  Value* second = nullptr;
  if (holds ? match(condition, m_LogicalAnd(m_Value(first), m_Value(second)))
            : match(condition, m_LogicalOr(m_Value(first), m_Value(second)))) {
    AddGuards(evolution, first, holds, guards);
    AddGuards(evolution, second, holds, guards);
  } else if (const auto* comparison = dyn_cast<ICmpInst>(condition)) {
    guards.push_back({holds ? comparison->getPredicate() : comparison->getInversePredicate(),
                      evolution.getSCEV(comparison->getOperand(0)),
                      evolution.getSCEV(comparison->getOperand(1))});
  } else {
    guards.push_back({holds ? CmpInst::ICMP_NE : CmpInst::ICMP_EQ, evolution.getSCEV(condition),
                      evolution.getZero(condition->getType())});
  }
}

void LoopSummarizer::Hoist(std::vector<Summary>& summaries) {
  // The summaries whose way out of an innermost loop is decided when it runs.
  struct Undecided {
    SmallVector<Summary*> all;
    SmallVector<Summary*> proven;
  };
  MapVector<const Loop*, Undecided> undecided;
  for (Summary& summary : summaries) {
    const Loop* loop = analyses_.loops.getLoopFor(summary.site.before->getParent());
    if (loop == nullptr) continue;
    const Summary hoisted = HoistProven(summary);
    const bool is_proven = hoisted.origin == nullptr;
    const bool may_be_short = is_proven && NeedsCall(hoisted) &&
                              hoisted.site.before->getParent() == loop->getLoopPreheader() &&
                              !isa<SCEVConstant>(hoisted.dimensions.front().count) &&
                              MayProbeIfShort(*loop);
    if (!loop->isInnermost() || (is_proven && !may_be_short)) {
      summary = hoisted;
      continue;
    }
    undecided[loop].all.push_back(&summary);
    if (is_proven) undecided[loop].proven.push_back(&summary);
  }
  std::vector<Summary> conditional;
  for (const auto& [loop, members] : undecided) {
    const unsigned trips = evolution_.getSmallConstantMaxTripCount(loop);
    if (!RunsUndisturbed(*loop) || (trips != 0 && trips <= kFewProbes)) continue;
    if (!HoistOnConditions(*loop, members.all, conditional) && !members.proven.empty()) {
      HoistOnConditions(*loop, members.proven, conditional);
    }
  }
  append_range(summaries, conditional);
}

Summary LoopSummarizer::HoistProven(const Summary& summary) {
  Summary best = summary;
  Summary hoisted = summary;
  uint64_t most_executions = summary.origin != nullptr ? 1 : UINT64_MAX;
  for (const Loop* loop = analyses_.loops.getLoopFor(summary.site.before->getParent());
       loop != nullptr && HoistOnce({*loop, nullptr}, hoisted); loop = loop->getParentLoop()) {
    const uint64_t trips = evolution_.getSmallConstantMaxTripCount(loop);
    most_executions = SaturatingMultiply(most_executions, trips != 0 ? trips : UINT64_MAX);
    if (!NeedsCall(hoisted) || most_executions > kFewProbes) best = hoisted;
  }
  return best;
}

bool LoopSummarizer::HoistOnConditions(const Loop& loop, ArrayRef<Summary*> summaries,
                                       std::vector<Summary>& conditional) {
  Prediction prediction(loop, analyses_);
  const View view = {loop, &prediction};
  schedules_.clear();  // Those of an earlier prediction rely on its conditions.
  const SCEV* iterations = IterationsReaching(view, loop.getHeader());
  if (iterations == nullptr) return false;
  std::vector<std::pair<Summary*, Summary>> moves;
  for (Summary* summary : summaries) {
    if (Summary moved = *summary; HoistOnce(view, moved)) moves.emplace_back(summary, moved);
  }
  if (moves.empty()) return false;
  std::optional<std::vector<Guard>> conditions = prediction.Conditions(iterations);
  if (!conditions) return false;
  const uint64_t longest_probed = MayProbeIfShort(loop) ? kFewProbes : 0;
  conditions->push_back({CmpInst::ICMP_UGT, iterations,
                         evolution_.getConstant(iterations->getType(), longest_probed)});

  Instruction* before = loop.getLoopPreheader()->getTerminator();
  Value* holds = analyses_.expansion.Expand(*conditions, before);
  IRBuilder<> builder(before);
  Value* fails = builder.CreateNot(builder.CreateFreeze(holds));
  for (auto& [original, moved] : moves) {
    original->only_if = fails;
    moved.guards.insert(moved.guards.begin(), conditions->begin(), conditions->end());
    conditional.push_back(HoistProven(moved));
  }
  return true;
}

// Leaves `summary` unusable if it fails.
bool LoopSummarizer::HoistOnce(const View& view, Summary& summary) {
  if (!RunsUndisturbed(view.loop)) return false;
  const BasicBlock* block = summary.site.before->getParent();
  const auto [entry, is_new] = schedules_.try_emplace({block, view.prediction != nullptr});
  std::optional<Schedule>& schedule = entry->second;
  if (is_new) schedule = FindSchedule(view, block);
  if (!schedule) return false;

  summary.base = Evaluate(view, summary.base);
  const auto* walk = dyn_cast<SCEVAddRecExpr>(summary.base);
  const bool moves = walk != nullptr && walk->getLoop() == &view.loop;
  if (moves ? !walk->isAffine() || schedule->iterations == nullptr ||
                  summary.dimensions.size() == abi::kMaxDimensions
            : !IsKnownBefore(view, summary.base)) {
    return false;
  }

  summary.guards.insert(summary.guards.begin(), schedule->guards.begin(), schedule->guards.end());
  Prediction::Span span = {evolution_.getZero(summary.size->getType()), schedule->iterations};
  for (Guard& guard : summary.guards) {
    if (IsKnownBefore(view, guard.left) && IsKnownBefore(view, guard.right)) continue;
    if (view.prediction == nullptr || schedule->iterations == nullptr ||
        !view.prediction->Narrow(guard, schedule->iterations, span)) {
      return false;
    }
    guard = {CmpInst::ICMP_ULT, span.first, span.end};
  }
  if (moves) {
    summary.base = walk->evaluateAtIteration(span.first, evolution_);
    summary.dimensions.push_back(
        {walk->getStepRecurrence(evolution_), evolution_.getMinusSCEV(span.end, span.first)});
  }

  bool known = IsKnownBefore(view, summary.base) && IsKnownBefore(view, summary.size);
  for (Dimension& dimension : summary.dimensions) {
    known = known && IsKnownBefore(view, dimension.stride) && IsKnownBefore(view, dimension.count);
  }
  summary.site.before = view.loop.getLoopPreheader()->getTerminator();
  summary.origin = nullptr;
  return known;
}

// Climbs the dominator tree, and collects the branches that decide whether `block` runs.
std::optional<LoopSummarizer::Schedule> LoopSummarizer::FindSchedule(const View& view,
                                                                     const BasicBlock* block) {
  const Loop& loop = view.loop;
  const DominatorTree& dominators = analyses_.dominators;
  Schedule schedule = {IterationsReaching(view, block), {}};
  const auto is_counted = [&](const BasicBlock* candidate) {
    return schedule.iterations != nullptr && dominators.dominates(candidate, loop.getLoopLatch());
  };
  while (block != loop.getHeader() && !is_counted(block)) {
    const BasicBlock* above = dominators.getNode(block)->getIDom()->getBlock();
    if (!AlwaysReaches(loop, above, block)) {
      const auto* branch = dyn_cast<BranchInst>(above->getTerminator());
      if (branch == nullptr || block->getSinglePredecessor() != above ||
          analyses_.loops.getLoopFor(above) != &loop) {
        return std::nullopt;
      }
      SmallVector<Guard, 2> guards;
      AddGuards(evolution_, branch->getCondition(), branch->getSuccessor(0) == block, guards);
      schedule.guards.insert(schedule.guards.begin(), guards.begin(), guards.end());
    }
    block = above;
  }
  if (schedule.iterations != nullptr && loop.getExitingBlock() != loop.getLoopLatch()) {
    const SCEV* none = evolution_.getZero(schedule.iterations->getType());
    schedule.guards.insert(schedule.guards.begin(), {CmpInst::ICMP_NE, schedule.iterations, none});
  }
  return schedule;
}

// An exit that is taken after n back edges lets n iterations past it, and n + 1 up to it.
const SCEV* LoopSummarizer::IterationsReaching(const View& view, const BasicBlock* block) {
  const Loop& loop = view.loop;
  const DominatorTree& dominators = analyses_.dominators;
  SmallVector<BasicBlock*> exits;
  loop.getExitingBlocks(exits);
  const auto is_tested_once = [&](const BasicBlock* exit) {
    return analyses_.loops.getLoopFor(exit) == &loop &&
           dominators.dominates(exit, loop.getLoopLatch());
  };
  if (exits.empty() || !all_of(exits, is_tested_once)) return nullptr;
  sort(exits, [&](const BasicBlock* first, const BasicBlock* second) {
    return dominators.properlyDominates(first, second);
  });

  Type* word = Type::getInt64Ty(block->getContext());
  SmallVector<const SCEV*> limits;
  for (const BasicBlock* exit : exits) {
    const SCEV* limit = BackEdgesBefore(view, exit);
    if (limit == nullptr) return nullptr;
    if (!dominators.properlyDominates(exit, block)) {
      // One of several exits may be 2^64 - 1 back edges away, where the sum would wrap around.
      if (exits.size() > 1) {
        limit = evolution_.getUMinExpr(limit, evolution_.getConstant(word, UINT64_MAX - 1));
      }
      limit = evolution_.getAddExpr(limit, evolution_.getOne(word));
    }
    limits.push_back(limit);
  }
  const SCEV* iterations = evolution_.getUMinExpr(limits, /*Sequential=*/true);
  return IsKnownBefore(view, iterations) ? iterations : nullptr;
}

// A 64-bit count, or null.
const SCEV* LoopSummarizer::BackEdgesBefore(const View& view, const BasicBlock* exit) {
  const auto widen = [&](const SCEV* count) -> const SCEV* {
    if (count == nullptr || isa<SCEVCouldNotCompute>(count) ||
        evolution_.getTypeSizeInBits(count->getType()) > 64 || !IsKnownBefore(view, count)) {
      return nullptr;
    }
    return evolution_.getNoopOrZeroExtend(count, Type::getInt64Ty(exit->getContext()));
  };
  if (const SCEV* proven = widen(evolution_.getExitCount(&view.loop, exit))) return proven;
  const auto* branch = dyn_cast<BranchInst>(exit->getTerminator());
  if (view.prediction == nullptr || branch == nullptr) return nullptr;

  SmallVector<Guard, 2> reasons_to_stay;
  AddGuards(evolution_, branch->getCondition(), view.loop.contains(branch->getSuccessor(0)),
            reasons_to_stay);
  SmallVector<const SCEV*> limits;
  for (const Guard& stay : reasons_to_stay) {
    limits.push_back(widen(view.prediction->BackEdgesWhile(stay)));
    if (limits.back() == nullptr) return nullptr;
  }
  return evolution_.getUMinExpr(limits, /*Sequential=*/true);
}

// The copy of a loop that has the probes is neither vectorized nor unrolled.
bool LoopSummarizer::MayProbeIfShort(const Loop& loop) {
  const auto [entry, is_new] = rounds_by_shape_.try_emplace(&loop);
  if (is_new) entry->second = RoundsByShape(loop);
  return !entry->second;
}

// Whether every iteration that starts also finishes, without synchronizing.
bool LoopSummarizer::RunsUndisturbed(const Loop& loop) {
  if (const auto known = undisturbed_.find(&loop); known != undisturbed_.end())
    return known->second;
  const bool undisturbed =
      intervals_.EffectOf(loop) == Effect::kNone && loop.isLoopSimplifyForm() &&
      all_of(loop, [this](const Loop* inner) { return IsSelfContained(*inner); });
  return undisturbed_[&loop] = undisturbed;
}

// The language lets us assume that a loop without volatile accesses ends, if it has an exit.
bool LoopSummarizer::Ends(const Loop& loop) {
  if (!isa<SCEVCouldNotCompute>(evolution_.getSymbolicMaxBackedgeTakenCount(&loop))) return true;
  return isMustProgress(&loop) && !loop.hasNoExitBlocks() &&
         none_of(loop.blocks(), [](const BasicBlock* block) {
           return any_of(*block, [](const Instruction& step) { return step.isVolatile(); });
         });
}

// Replaces what inner loops compute by their final values.
const SCEV* LoopSummarizer::Evaluate(const View& view, const SCEV* value) {
  value = RestoreCounters(evolution_, view.loop, evolution_.getSCEVAtScope(value, &view.loop));
  return view.prediction != nullptr ? view.prediction->Rewrite(value) : value;
}

bool LoopSummarizer::IsKnownBefore(const View& view, const SCEV*& value) {
  value = Evaluate(view, value);
  return evolution_.isLoopInvariant(value, &view.loop) &&
         analyses_.expansion.CanExpand(value, view.loop.getLoopPreheader()->getTerminator());
}

}  // namespace racegate::instrument
