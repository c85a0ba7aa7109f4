// How machine code uses its return address and its stack frame.

#ifndef RACEGATE_ANALYZER_PATCHING_FRAMES_H_
#define RACEGATE_ANALYZER_PATCHING_FRAMES_H_

#include <cstdint>

#include "analyzer/patching/code_map.h"
#include "analyzer/patching/decoder.h"

namespace racegate::patching {

// Sets CodeMap::kHasCaller and CodeMap::kPrivate.
void MarkFrames(CodeMap& map);

// Whether it stores x30 on the stack, or loads it from there.
bool MovesLinkRegister(const Instruction& instruction);

// Whether the instruction stores the return address. From there until it is loaded again, the
// function has a shadow frame; elsewhere x30 names its caller.
bool SavesReturnAddress(const CodeMap& map, uint64_t address);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_FRAMES_H_
