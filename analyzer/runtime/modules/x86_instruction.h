// The length of the common x86-64 instructions, and what in them depends on their address.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_X86_INSTRUCTION_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_X86_INSTRUCTION_H_

#include <cstdint>
#include <optional>

namespace racegate::runtime {

struct X86Instruction {
  enum class Flow : uint8_t { kOnward, kBranch, kJump, kCall, kIndirectCall, kLeave };

  uint32_t size = 0;
  Flow flow = Flow::kOnward;
  bool is_padding = false;
  uint8_t condition = 0;     // Of a branch.
  uintptr_t target = 0;      // Of a branch, a jump or a call.
  uint32_t relative_at = 0;  // The offset of a displacement from its end, or 0.
};

// Nothing for one that is not known here.
std::optional<X86Instruction> DecodeX86(const uint8_t* code);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_X86_INSTRUCTION_H_
