// Names the source lines of accesses.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_SOURCE_LINES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_SOURCE_LINES_H_

#include <cstdint>

#include "llvm/IR/DebugLoc.h"
#include "llvm/IR/Instruction.h"

namespace racegate::instrument {

bool HasLine(const llvm::Instruction& instruction);

// The instruction's own location or, if it has no line, the nearest one that has.
llvm::DebugLoc SourceLocation(const llvm::Instruction& instruction);

// Equal for locations that have the same line in each of their inlined frames.
uint64_t LineKey(const llvm::DebugLoc& location);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_SOURCE_LINES_H_
