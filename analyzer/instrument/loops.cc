#include "analyzer/instrument/loops.h"

#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Instructions.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Up to this many probes are cheaper than a call to the runtime.
constexpr uint64_t kFewProbes = 4;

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

}  // namespace

Guard GuardFor(ScalarEvolution& evolution, Value* condition, bool holds) {
  const auto* comparison = dyn_cast<ICmpInst>(condition);
  if (comparison == nullptr) {
    return {holds ? CmpInst::ICMP_NE : CmpInst::ICMP_EQ, evolution.getSCEV(condition),
            evolution.getZero(condition->getType())};
  }
  return {holds ? comparison->getPredicate() : comparison->getInversePredicate(),
          evolution.getSCEV(comparison->getOperand(0)),
          evolution.getSCEV(comparison->getOperand(1))};
}

void LoopSummarizer::Hoist(Summary& summary) {
  const Loop* loop = loops_.getLoopFor(summary.site.before->getParent());
  if (loop == nullptr) return;
  Summary hoisted = summary;
  uint64_t most_executions = 1;
  for (; loop != nullptr && HoistOnce(*loop, hoisted); loop = loop->getParentLoop()) {
    const uint64_t trips = evolution_.getSmallConstantMaxTripCount(loop);
    most_executions = SaturatingMultiply(most_executions, trips != 0 ? trips : UINT64_MAX);
    const bool needs_call = any_of(hoisted.dimensions, [&](const Dimension& dimension) {
      return dimension.stride != hoisted.size || !isa<SCEVConstant>(dimension.count);
    });
    if (!needs_call || most_executions > kFewProbes || !isa<SCEVConstant>(hoisted.size)) {
      summary = hoisted;
    }
  }
}

// Leaves `summary` unusable if it fails.
bool LoopSummarizer::HoistOnce(const Loop& loop, Summary& summary) {
  if (!RunsUndisturbed(loop)) return false;
  const std::optional<Schedule>& schedule = ScheduleOf(loop, summary.site.before->getParent());
  if (!schedule) return false;

  summary.base = evolution_.getSCEVAtScope(summary.base, &loop);
  const auto* walk = dyn_cast<SCEVAddRecExpr>(summary.base);
  if (walk != nullptr && walk->getLoop() == &loop) {
    if (!walk->isAffine() || schedule->iterations == nullptr ||
        summary.dimensions.size() == abi::kMaxDimensions) {
      return false;
    }
    summary.base = walk->getStart();
    summary.dimensions.push_back({walk->getStepRecurrence(evolution_), schedule->iterations});
  }
  summary.guards.insert(summary.guards.begin(), schedule->guards.begin(), schedule->guards.end());

  bool known = IsKnownBefore(loop, summary.base) && IsKnownBefore(loop, summary.size);
  for (Dimension& dimension : summary.dimensions) {
    known = known && IsKnownBefore(loop, dimension.stride) && IsKnownBefore(loop, dimension.count);
  }
  for (Guard& guard : summary.guards) {
    known = known && IsKnownBefore(loop, guard.left) && IsKnownBefore(loop, guard.right);
  }
  summary.site.before = loop.getLoopPreheader()->getTerminator();
  summary.origin = nullptr;
  return known;
}

const std::optional<LoopSummarizer::Schedule>& LoopSummarizer::ScheduleOf(const Loop& loop,
                                                                          const BasicBlock* block) {
  const auto [entry, is_new] = schedules_.try_emplace(block);
  if (is_new) entry->second = FindSchedule(loop, block);
  return entry->second;
}

// Climbs the dominator tree, and collects the branches that decide whether `block` runs.
std::optional<LoopSummarizer::Schedule> LoopSummarizer::FindSchedule(const Loop& loop,
                                                                     const BasicBlock* block) {
  Schedule schedule = {IterationsReaching(loop, block), {}};
  const auto is_counted = [&](const BasicBlock* candidate) {
    return schedule.iterations != nullptr && dominators_.dominates(candidate, loop.getLoopLatch());
  };
  while (block != loop.getHeader() && !is_counted(block)) {
    const BasicBlock* above = dominators_.getNode(block)->getIDom()->getBlock();
    if (!AlwaysReaches(loop, above, block)) {
      const auto* branch = dyn_cast<BranchInst>(above->getTerminator());
      if (branch == nullptr || block->getSinglePredecessor() != above ||
          loops_.getLoopFor(above) != &loop) {
        return std::nullopt;
      }
      schedule.guards.insert(schedule.guards.begin(), GuardFor(evolution_, branch->getCondition(),
                                                               branch->getSuccessor(0) == block));
    }
    block = above;
  }
  if (schedule.iterations != nullptr) {
    SmallVector<BasicBlock*> exits;
    loop.getExitingBlocks(exits);
    if (any_of(exits, [&](const BasicBlock* exit) { return exit != loop.getLoopLatch(); })) {
      const SCEV* none = evolution_.getZero(schedule.iterations->getType());
      schedule.guards.insert(schedule.guards.begin(),
                             {CmpInst::ICMP_NE, schedule.iterations, none});
    }
  }
  return schedule;
}

// An exit that is taken after n back edges lets n iterations past it, and n + 1 up to it.
const SCEV* LoopSummarizer::IterationsReaching(const Loop& loop, const BasicBlock* block) {
  SmallVector<BasicBlock*> exits;
  loop.getExitingBlocks(exits);
  const auto is_tested_once = [&](const BasicBlock* exit) {
    return loops_.getLoopFor(exit) == &loop && dominators_.dominates(exit, loop.getLoopLatch());
  };
  if (exits.empty() || !all_of(exits, is_tested_once)) return nullptr;
  sort(exits, [&](const BasicBlock* first, const BasicBlock* second) {
    return dominators_.properlyDominates(first, second);
  });

  Type* word = Type::getInt64Ty(block->getContext());
  SmallVector<const SCEV*> limits;
  for (const BasicBlock* exit : exits) {
    const SCEV* back_edges = evolution_.getExitCount(&loop, exit);
    if (isa<SCEVCouldNotCompute>(back_edges) ||
        evolution_.getTypeSizeInBits(back_edges->getType()) > 64) {
      return nullptr;
    }
    const SCEV* limit = evolution_.getNoopOrZeroExtend(back_edges, word);
    if (!dominators_.properlyDominates(exit, block)) {
      // One of several exits may be 2^64 - 1 back edges away, where the sum would wrap around.
      if (exits.size() > 1) limit = evolution_.getUMinExpr(limit, evolution_.getConstant(word, -2));
      limit = evolution_.getAddExpr(limit, evolution_.getOne(word));
    }
    limits.push_back(limit);
  }
  const SCEV* iterations = evolution_.getUMinExpr(limits, /*Sequential=*/true);
  return IsKnownBefore(loop, iterations) ? iterations : nullptr;
}

// Whether every iteration that starts also finishes, without synchronizing.
bool LoopSummarizer::RunsUndisturbed(const Loop& loop) {
  if (const auto known = undisturbed_.find(&loop); known != undisturbed_.end())
    return known->second;
  const bool undisturbed =
      intervals_.EffectOf(loop) == Effect::kNone && loop.isLoopSimplifyForm() &&
      all_of(loop, [this](const Loop* inner) { return RunsUndisturbed(*inner) && Ends(*inner); });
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

// Also replaces what inner loops compute by their final values.
bool LoopSummarizer::IsKnownBefore(const Loop& loop, const SCEV*& value) {
  value = evolution_.getSCEVAtScope(value, &loop);
  return evolution_.isLoopInvariant(value, &loop) &&
         expander_.isSafeToExpandAt(value, loop.getLoopPreheader()->getTerminator());
}

}  // namespace racegate::instrument
