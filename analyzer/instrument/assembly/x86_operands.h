// The operands of an x86-64 asm statement. Each is spelled as a register or a symbol that the
// statement does not otherwise use, so the rewritten text can be given its operands back.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_OPERANDS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_OPERANDS_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/instrument/assembly/operands.h"

namespace racegate::assembly::x86 {

class StandIns {
 public:
  // No register that `text` or one of the `clobbers` names stands in.
  StandIns(std::string_view text, std::span<const Operand> operands,
           std::span<const std::string> clobbers, bool is_intel);

  // As a Speller.
  std::optional<std::string> Spell(size_t index, char modifier);

  // Makes the text of LLVM's inline assembly from one in AT&T syntax. Nothing if some stand-in
  // cannot be told from another, or from what else the compiler may choose.
  std::optional<std::string> Restore(std::string_view text) const;

 private:
  const std::string& RegisterOf(size_t index);
  std::string SpellRegister(size_t index, char modifier);

  std::span<const Operand> operands_;
  bool is_intel_;
  bool is_ambiguous_ = false;
  std::set<std::string> words_;                      // In lower case.
  std::vector<std::string> registers_;               // Of each operand, once it is spelled.
  std::map<std::string, std::string> placeholders_;  // By the name of a register.
};

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_OPERANDS_H_
