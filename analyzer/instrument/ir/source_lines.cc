#include "analyzer/instrument/ir/source_lines.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/xxhash.h"

namespace racegate::instrument {

using namespace llvm;

// How many instructions on each side are searched for a line.
constexpr int kNeighbourhood = 32;

bool HasLine(const Instruction& instruction) {
  return instruction.getDebugLoc() && instruction.getDebugLoc().getLine() != 0;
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
    const uint64_t parts[] = {key, xxh3_64bits(frame->getFilename()), frame->getLine(),
                              xxh3_64bits(frame->getScope()->getSubprogram()->getName())};
    key = xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t*>(parts), sizeof parts));
  }
  return key;
}

}  // namespace racegate::instrument
