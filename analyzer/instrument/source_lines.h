// Keeps each access on its own source line while LLVM optimizes, and names those lines.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_SOURCE_LINES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_SOURCE_LINES_H_

#include <cstdint>

#include "llvm/IR/DebugLoc.h"
#include "llvm/IR/Instruction.h"

namespace llvm {
class PassInstrumentationCallbacks;
}

namespace racegate::instrument {

// From now on, in functions with the sanitize_thread attribute, accesses on different branches are
// not merged into one, and those that leave a loop keep their lines.
void KeepSourceLines(llvm::PassInstrumentationCallbacks& callbacks);

// The instruction's own location or, if it has no line, the nearest one that has.
llvm::DebugLoc SourceLocation(const llvm::Instruction& instruction);

// Equal for locations that have the same line in each of their inlined frames.
uint64_t LineKey(const llvm::DebugLoc& location);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_SOURCE_LINES_H_
