#include "analyzer/instrument/libraries/openmp_loops.h"

#include <string>

#include "analyzer/instrument/ir/markers.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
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

// A thread gets one chunk, as it does of sections. This repeats the loop for each piece of that.
void AllowPieces(CallInst& start) {
  const SmallVector<BranchInst*> tests = FindLoopTests(start);
  if (tests.empty()) return;
  BasicBlock* again = SplitBlock(start.getParent(), start.getNextNode());
  IRBuilder<> builder(start.getNextNode());
  const auto call_with_bounds = [&](StringRef name, Type* result) {
    builder.SetCurrentDebugLocation(start.getDebugLoc());
    const unsigned width = start.getArgOperand(kStep)->getType()->getIntegerBitWidth() / 8;
    return CallRuntime(builder, name,
                       {start.getArgOperand(kLowerBound), start.getArgOperand(kUpperBound),
                        builder.getInt32(width)},
                       result);
  };
  call_with_bounds("__racegate_first_static_piece", nullptr);
  for (BranchInst* test : tests) {
    BasicBlock* exit = test->getSuccessor(1);
    BasicBlock* ask = BasicBlock::Create(start.getContext(), "", start.getFunction(), exit);
    exit->replacePhiUsesWith(test->getParent(), ask);
    test->setSuccessor(1, ask);
    builder.SetInsertPoint(ask);
    Value* more = call_with_bounds("__racegate_next_static_piece", builder.getInt32Ty());
    builder.CreateCondBr(builder.CreateIsNotNull(more), again, exit);
  }
}

bool HasOneChunk(const CallInst& start) {
  constexpr uint64_t kScheduleBits = 0xff;
  constexpr uint64_t kPlainStatic = 34;
  const auto* schedule = dyn_cast<ConstantInt>(start.getArgOperand(kSchedule));
  return schedule != nullptr && (schedule->getZExtValue() & kScheduleBits) == kPlainStatic;
}

}  // namespace

void HookStaticLoops(Module& module) {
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
