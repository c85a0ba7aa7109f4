#include "analyzer/instrument/libraries/openmp_loops.h"

#include <string>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/instrument/ir/markers.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Of __kmpc_for_static_init_*.
enum StaticLoopArgument : uint8_t { kSchedule = 2, kLowerBound = 4, kUpperBound, kStride, kStep };

// clang steps to a thread's next chunk by adding the stride to the lower bound that libomp gave.
void MarkStaticChunks(CallInst& start) {
  SmallVector<StoreInst*> steps;
  for (User* access : start.getArgOperand(kLowerBound)->users()) {
    auto* store = dyn_cast<StoreInst>(access);
    if (store != nullptr && isa<BinaryOperator>(store->getValueOperand())) steps.push_back(store);
  }
  for (StoreInst* step : steps) {
    IRBuilder<> builder(step);
    CallRuntime(builder, "__racegate_next_static_chunk", {});
  }
}

// The branches that end the loop once its index passes the upper bound. A loop may have two forms.
SmallVector<BranchInst*> FindLoopTests(CallInst& start) {
  const DominatorTree dominators(*start.getFunction());
  SmallVector<BranchInst*> tests;
  for (User* access : start.getArgOperand(kUpperBound)->users()) {
    BasicBlock* block = cast<Instruction>(access)->getParent();
    auto* test = dyn_cast<BranchInst>(block->getTerminator());
    if (isa<LoadInst>(access) && test != nullptr && test->isConditional() &&
        dominators.dominates(&start, block) && any_of(predecessors(block), [&](BasicBlock* latch) {
          return dominators.isReachableFromEntry(latch) && dominators.dominates(block, latch);
        })) {
      tests.push_back(test);
    }
  }
  return tests;
}

// Whether the value only goes into sums and the like that are stored back in the local.
bool OnlyUpdates(const Value& value, const AllocaInst& local) {
  return all_of(value.users(), [&](const User* user) {
    const auto* store = dyn_cast<StoreInst>(user);
    return store != nullptr ? store->getPointerOperand() == &local
                            : isa<BinaryOperator, CastInst, IntrinsicInst>(user) &&
                                  !user->getType()->isVoidTy() && OnlyUpdates(*user, local);
  });
}

// Whether an iteration may act on what the one before left in the local. The address of a
// reduction's variable is stored for libomp.
bool IsCarried(const AllocaInst& local, const Loop& loop, const DominatorTree& dominators) {
  SmallVector<const StoreInst*> stores;
  for (const User* user : local.users()) {
    const auto* store = dyn_cast<StoreInst>(user);
    if (store == nullptr) continue;
    if (store->getPointerOperand() != &local && !loop.contains(store)) return false;
    if (loop.contains(store)) stores.push_back(store);
  }
  return !stores.empty() && any_of(local.users(), [&](const User* user) {
    const auto* load = dyn_cast<LoadInst>(user);
    return load != nullptr && loop.contains(load) && !OnlyUpdates(*load, local) &&
           none_of(stores,
                   [&](const StoreInst* store) { return dominators.dominates(store, load); });
  });
}

// A local that the loop's own test reads is its index. One that lives only inside is new each time.
bool CarriesState(const Loop& loop, const DominatorTree& dominators) {
  return any_of(loop.getHeader()->getParent()->getEntryBlock(), [&](const Instruction& each) {
    const auto* local = dyn_cast<AllocaInst>(&each);
    return local != nullptr &&
           none_of(local->users(),
                   [&](const User* user) {
                     const auto* use = cast<Instruction>(user);
                     return use->getParent() == loop.getHeader() ||
                            (use->isLifetimeStartOrEnd() && loop.contains(use));
                   }) &&
           IsCarried(*local, loop, dominators);
  });
}

// Whether the compiler may keep one of the function's floating-point reductions in several lanes.
bool SumsInLanes(const Function& function, const Loop& loop) {
  const bool is_simd = getBooleanLoopAttribute(&loop, "llvm.loop.vectorize.enable");
  bool reduces = false;
  bool reorders = false;
  for (const Instruction& instruction : instructions(function)) {
    if (const auto* call = dyn_cast<CallBase>(&instruction); call != nullptr)
      reduces |= call->getCalledOperand()->getName().starts_with("__kmpc_reduce");
    reorders |= isa<FPMathOperator>(instruction) && (is_simd || instruction.hasAllowReassoc());
  }
  return reduces && reorders;
}

uint32_t TraitsOf(Function& function, ArrayRef<BranchInst*> tests) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  uint32_t traits = 0;
  for (const BranchInst* test : tests) {
    const Loop& loop = *loops.getLoopFor(test->getParent());
    if (CarriesState(loop, dominators)) traits |= abi::kCarriesState;
    if (SumsInLanes(function, loop)) traits |= abi::kSumsInLanes;
  }
  return traits;
}

// A thread gets one chunk, as it does of sections. This repeats the loop for each piece of that.
void AllowPieces(CallInst& start) {
  const SmallVector<BranchInst*> tests = FindLoopTests(start);
  if (tests.empty()) return;
  const uint32_t traits = TraitsOf(*start.getFunction(), tests);
  BasicBlock* again = SplitBlock(start.getParent(), start.getNextNode());
  IRBuilder<> builder(start.getNextNode());
  Value* lower = start.getArgOperand(kLowerBound);
  Value* upper = start.getArgOperand(kUpperBound);
  Value* width = builder.getInt32(start.getArgOperand(kStep)->getType()->getIntegerBitWidth() / 8);
  builder.SetCurrentDebugLocation(start.getDebugLoc());
  CallRuntime(builder, "__racegate_begin_static_pieces",
              {lower, upper, width, builder.getInt32(traits)});
  for (BranchInst* test : tests) {
    BasicBlock* exit = test->getSuccessor(1);
    BasicBlock* ask = BasicBlock::Create(start.getContext(), "", start.getFunction(), exit);
    exit->replacePhiUsesWith(test->getParent(), ask);
    test->setSuccessor(1, ask);
    builder.SetInsertPoint(ask);
    builder.SetCurrentDebugLocation(start.getDebugLoc());
    Value* more = CallRuntime(builder, "__racegate_next_static_piece", {lower, upper, width},
                              builder.getInt32Ty());
    builder.CreateCondBr(builder.CreateIsNotNull(more), again, exit);
  }
}

bool HasOneChunk(const CallInst& start) {
  constexpr uint64_t kScheduleBits = 0xff;
  constexpr uint64_t kPlainStatic = 34;
  const auto* schedule = dyn_cast<ConstantInt>(start.getArgOperand(kSchedule));
  return schedule != nullptr && (schedule->getZExtValue() & kScheduleBits) == kPlainStatic;
}

// Whether the number one is written in the expression, as in `is_safe ? threads : 1`.
bool NamesOne(const Value& count) {
  if (const auto* constant = dyn_cast<ConstantInt>(&count)) return constant->isOne();
  return isa<PHINode, SelectInst, CastInst>(count) &&
         any_of(cast<User>(count).operand_values(),
                [](const Value* each) { return !isa<PHINode>(each) && NamesOne(*each); });
}

void MarkChoicesOfOneThread(Module& module) {
  Function* function = module.getFunction("__kmpc_push_num_threads");
  if (function == nullptr) return;
  for (User* user : function->users()) {
    auto* call = dyn_cast<CallInst>(user);
    if (call == nullptr || call->arg_size() != 3 || !NamesOne(*call->getArgOperand(2))) continue;
    IRBuilder<> builder(call);
    CallRuntime(builder, "__racegate_may_choose_one_thread", {});
  }
}

}  // namespace

void HookStaticLoops(Module& module) {
  MarkChoicesOfOneThread(module);
  for (const char* suffix : {"4", "4u", "8", "8u"}) {
    Function* function = module.getFunction(std::string("__kmpc_for_static_init_") + suffix);
    if (function == nullptr) continue;
    for (User* user : function->users()) {
      auto* start = dyn_cast<CallInst>(user);
      if (start == nullptr || start->arg_size() <= kStep) continue;
      HasOneChunk(*start) ? AllowPieces(*start) : MarkStaticChunks(*start);
    }
  }
}

}  // namespace racegate::instrument
