// The instruction that made an access in assembly or machine code, as a frame shows it.

#ifndef RACEGATE_REPORTS_SOURCES_ACCESS_TEXT_H_
#define RACEGATE_REPORTS_SOURCES_ACCESS_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "analyzer/disassembly/disassembler.h"
#include "reports/sources/code_file.h"

namespace racegate::reports {

inline constexpr uint64_t kArmInstructionSize = 4;

// Empty for a call or a jump.
std::string TextOfAccess(const std::optional<disassembly::Instruction>& instruction);

// `offset` is one less than a return address in a stack. Empty if that is of an ordinary call.
std::string AccessAt(CodeFile& code, uint64_t offset);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_ACCESS_TEXT_H_
