// Which bytes an instruction reads and writes, atomic operations and assembly apart.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_FOOTPRINTS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_FOOTPRINTS_H_

#include <optional>
#include <string>
#include <vector>

#include "analyzer/instrument/ir/access.h"
#include "analyzer/instrument/ir/effects.h"

namespace racegate::instrument {

struct UnseenAccess {
  llvm::Instruction* instruction;
  std::string what;
};

struct Footprints {
  std::vector<Access> runs;
  std::vector<LaneAccess> lanes;
  std::vector<UnseenAccess> unseen;
};

// Adds the accesses of `instruction` that can race. It may insert arithmetic, but no blocks.
void AddFootprints(llvm::Instruction& instruction, PrivateMemory& private_memory,
                   Footprints& footprints);

// The bytes that a store or an intrinsic writes, whoever can reach them, if they are one run.
std::optional<Access> WrittenRun(llvm::Instruction& instruction);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_FOOTPRINTS_H_
