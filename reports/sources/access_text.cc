#include "reports/sources/access_text.h"

#include <string_view>

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"

namespace racegate::reports {
namespace {

// After its call, an x86-64 hook pops rsi and rdi, and raises rsp with lea.
constexpr std::string_view kEndOfHook = "\x5e\x5f\x48\x8d";
constexpr uint64_t kPopsSize = 2;

std::string AccessAfterHook(CodeFile& code, uint64_t return_address) {
  if (!code.BytesFrom(return_address).starts_with(kEndOfHook)) return "";
  uint64_t at = return_address + kPopsSize;
  const std::optional<disassembly::Instruction> raise = code.InstructionAt(at);
  if (!raise || !raise->text.ends_with("(%rsp), %rsp")) return "";
  at += raise->size;
  std::string text = TextOfAccess(code.InstructionAt(at));
  // LLVM takes this prefix for an instruction.
  if (text == "lock") text += " " + TextOfAccess(code.InstructionAt(at + 1));
  // Before a call through memory, another hook follows.
  return text.ends_with("(%rsp), %rsp") ? "" : text;
}

}  // namespace

std::string TextOfAccess(const std::optional<disassembly::Instruction>& instruction) {
  if (!instruction || instruction->is_call || instruction->is_jump) return "";
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(instruction->text, words, "\t");
  return llvm::join(words, " ");
}

std::string AccessAt(CodeFile& code, uint64_t offset) {
  if (!code.is_arm()) return AccessAfterHook(code, offset + 1);
  // A function that has only been entered is given by its first byte.
  if (offset % kArmInstructionSize == 0) return "";
  return TextOfAccess(code.InstructionAt(offset & -kArmInstructionSize));
}

}  // namespace racegate::reports
