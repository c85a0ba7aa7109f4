#include "analyzer/instrument/libraries/pthreadpool.h"

#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/libraries/library_fit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

enum LaunchArgument : uint8_t { kPool, kTask, kContext, kFirstRange };

// A task gets no more integers than its launch does, and __racegate_run_tile passes on this many.
constexpr size_t kMostIntegers = 10;

// Such as pthreadpool_parallelize_2d_tile_1d.
bool IsLaunch(const Function& function) {
  StringRef name = function.getName();
  return (name.consume_front("pthreadpool_parallelize_") ||
          name.consume_front("pthreadpool_compute_")) &&
         name.size() >= 2 && isDigit(name[0]) && name[1] == 'd';
}

// A pool, a task and a context, and then integers.
bool HasKnownForm(const Function& launch) {
  return launch.arg_size() > kFirstRange && launch.arg_size() <= kFirstRange + kMostIntegers &&
         all_of(launch.args(), [](const Argument& each) {
           return each.getArgNo() < kFirstRange ? each.getType()->isPointerTy()
                                                : each.getType()->isIntegerTy();
         });
}

void Redirect(CallBase& call, bool tells_thread) {
  IRBuilder<> builder(&call);
  Value* tiles = CallRuntime(
      builder, "__racegate_tiles_begin",
      {call.getArgOperand(kTask), call.getArgOperand(kContext), builder.getInt32(tells_thread)},
      builder.getPtrTy());
  call.setArgOperand(kTask, call.getModule()
                                ->getOrInsertFunction("__racegate_run_tile", builder.getVoidTy())
                                .getCallee());
  call.setArgOperand(kContext, tiles);
  if (auto* invoke = dyn_cast<InvokeInst>(&call)) {
    BasicBlock* next = invoke->getNormalDest();
    if (next->getSinglePredecessor() == nullptr) next = SplitEdge(invoke->getParent(), next);
    builder.SetInsertPoint(next, next->getFirstInsertionPt());
  } else {
    builder.SetInsertPoint(call.getNextNode());
  }
  builder.SetCurrentDebugLocation(call.getDebugLoc());
  CallRuntime(builder, "__racegate_tiles_end", {tiles});
}

}  // namespace

void HookPthreadpool(Module& module) {
  SmallVector<Function*> launches;
  for (Function& function : module) {
    if (IsLaunch(function)) launches.push_back(&function);
  }
  for (Function* function : launches) {
    for (const Use& use : function->uses()) {
      auto* call = dyn_cast<CallBase>(use.getUser());
      // Inside the library one form may pass its work on to another.
      if (call == nullptr || !call->isCallee(&use) || IsLaunch(*call->getFunction())) continue;
      if (HasKnownForm(*function) && call->arg_size() > kFirstRange && !call->isMustTailCall()) {
        Redirect(*call, function->getName().contains("_with_thread"));
      } else {
        AnnounceMisfit(*call, abi::Library::kPthreadpool,
                       (function->getName() + " has parameters that racegate does not know").str());
      }
    }
    if (function->isDeclaration()) continue;
    IRBuilder<> entry(&*function->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    CallRuntime(entry, "__racegate_tiles_instrumented", {});
  }
}

}  // namespace racegate::instrument
