#include "analyzer/instrument/source_lines.h"

#include <memory>
#include <vector>

#include "analyzer/abi/abi.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/xxhash.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// How many instructions on each side are searched for a line.
constexpr int kNeighbourhood = 32;

bool HasLine(const Instruction& instruction) {
  return instruction.getDebugLoc() && instruction.getDebugLoc().getLine() != 0;
}

bool IsChecked(const Function& function) {
  return function.hasFnAttribute(Attribute::SanitizeThread);
}

bool MayBeShared(const Instruction& instruction) {
  const Value* pointer = getLoadStorePointerOperand(&instruction);
  return pointer != nullptr && !isa<AllocaInst>(pointer->stripInBoundsOffsets());
}

// Acts around single passes, and leaves nothing of its own in the code between them.
class LineKeeper {
 public:
  void Before(StringRef pass, const Any& unit) {
    if (pass == "InstCombinePass") {
      const Function& function = **any_cast<const Function*>(&unit);
      if (IsChecked(function)) SeparateBranches(const_cast<Function&>(function));
    } else if (pass == "LICMPass") {
      const Loop& loop = **any_cast<const Loop*>(&unit);
      if (IsChecked(*loop.getHeader()->getParent())) Record(loop);
    }
  }

  void After(StringRef pass) {
    if (pass == "InstCombinePass") RemoveSeparators();
    if (pass == "LICMPass") Restore();
  }

 private:
  struct Recorded {
    WeakVH instruction;
    WeakTrackingVH pointer;
    unsigned opcode;
    DebugLoc location;
  };

  // InstCombine sinks the last accesses of two branches into their common successor, unless
  // something that may write memory follows them.
  void SeparateBranches(Function& function) {
    auto* type = FunctionType::get(Type::getVoidTy(function.getContext()), false);
    for (BasicBlock& block : function) {
      const BasicBlock* next = block.getSingleSuccessor();
      if (next == nullptr || !next->hasNPredecessorsOrMore(2) || none_of(block, MayBeShared)) {
        continue;
      }
      separators_.emplace_back(CallInst::Create(InlineAsm::get(type, "", "", true), "",
                                                block.getTerminator()->getIterator()));
    }
  }

  void RemoveSeparators() {
    for (Value* separator : separators_) {
      if (separator != nullptr) cast<Instruction>(separator)->eraseFromParent();
    }
    separators_.clear();
  }

  void Record(const Loop& loop) {
    loop.getUniqueExitBlocks(surroundings_);
    if (BasicBlock* preheader = loop.getLoopPreheader()) surroundings_.push_back(preheader);
    for (BasicBlock* block : loop.blocks()) {
      for (Instruction& instruction : *block) {
        if (!instruction.mayReadOrWriteMemory() || !HasLine(instruction)) continue;
        recorded_.push_back({&instruction, getLoadStorePointerOperand(&instruction),
                             instruction.getOpcode(), instruction.getDebugLoc()});
      }
    }
  }

  // A hoisted access gets its line back. One that stands for accesses which now use a register gets
  // the line of the first of them.
  void Restore() {
    DenseMap<std::pair<Value*, unsigned>, DebugLoc> replaced;
    for (const Recorded& entry : recorded_) {
      if (auto* instruction = cast_or_null<Instruction>(entry.instruction)) {
        if (!HasLine(*instruction)) instruction->setDebugLoc(entry.location);
      } else if (entry.pointer != nullptr) {
        replaced.try_emplace({entry.pointer, entry.opcode}, entry.location);
      }
    }
    for (BasicBlock* block : surroundings_) {
      for (Instruction& instruction : *block) {
        Value* pointer = getLoadStorePointerOperand(&instruction);
        if (pointer == nullptr || HasLine(instruction)) continue;
        // Outside its own loop, a pointer comes through a phi.
        auto* phi = dyn_cast<PHINode>(pointer);
        if (phi != nullptr && phi->getParent() == block && phi->hasConstantValue() != nullptr) {
          pointer = phi->hasConstantValue();
        }
        DebugLoc location = replaced.lookup({pointer, instruction.getOpcode()});
        if (!location) location = replaced.lookup({pointer, Instruction::Store});
        if (location) instruction.setDebugLoc(location);
      }
    }
    surroundings_.clear();
    recorded_.clear();
  }

  std::vector<WeakVH> separators_;
  std::vector<Recorded> recorded_;
  SmallVector<BasicBlock*> surroundings_;  // Where accesses go when they leave the loop.
};

}  // namespace

void KeepSourceLines(PassInstrumentationCallbacks& callbacks) {
  // The last one would merge even calls marked nomerge, once a reload has been folded into them.
  for (const char* name :
       {"simplifycfg-hoist-common", "simplifycfg-sink-common", "simplifycfg-hoist-cond-stores",
        "simplifycfg-merge-cond-stores", "enable-tail-merge"}) {
    cl::Option* option = cl::getRegisteredOptions().lookup(name);
    if (option->getNumOccurrences() == 0) option->addOccurrence(0, name, "false");
  }
  // The second moves a callee's loads into its callers, even those that it might not have made.
  callbacks.registerShouldRunOptionalPassCallback([](StringRef pass, const Any&) {
    return pass != "MergedLoadStoreMotionPass" && pass != "ArgumentPromotionPass";
  });
  const auto keeper = std::make_shared<LineKeeper>();
  callbacks.registerBeforeNonSkippedPassCallback(
      [keeper](StringRef pass, const Any& unit) { keeper->Before(pass, unit); });
  callbacks.registerAfterPassCallback(
      [keeper](StringRef pass, const Any&, const PreservedAnalyses&) { keeper->After(pass); });
}

DebugLoc SourceLocation(const Instruction& instruction) {
  DISubprogram* function = instruction.getFunction()->getSubprogram();
  if (function == nullptr || HasLine(instruction)) return instruction.getDebugLoc();
  for (const User* user : instruction.users()) {
    if (HasLine(*cast<Instruction>(user))) return cast<Instruction>(user)->getDebugLoc();
  }
  const Instruction* later = &instruction;
  const Instruction* earlier = &instruction;
  for (int distance = 0; distance < kNeighbourhood; ++distance) {
    if (later != nullptr) later = later->getNextNode();
    if (later != nullptr && HasLine(*later)) return later->getDebugLoc();
    if (earlier != nullptr) earlier = earlier->getPrevNode();
    if (earlier != nullptr && HasLine(*earlier)) return earlier->getDebugLoc();
  }
  return DILocation::get(function->getContext(), function->getLine(), 0, function);
}

uint64_t LineKey(const DebugLoc& location) {
  uint64_t key = 0;
  for (const DILocation* frame = location.get(); frame != nullptr; frame = frame->getInlinedAt()) {
    key = abi::StackHash(key, xxh3_64bits(frame->getFilename()) + frame->getLine());
    key = abi::StackHash(key, xxh3_64bits(frame->getScope()->getSubprogram()->getName()));
  }
  return key;
}

}  // namespace racegate::instrument
