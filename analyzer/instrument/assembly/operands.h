// The operands of an asm statement, and their expansion into its text.
//
// The text can only be parsed once every operand is spelled out, and the compiler picks registers
// long after the pass has run. So each operand gets a stand-in of the right kind.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_OPERANDS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_OPERANDS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace racegate::assembly {

struct Operand {
  enum class Form : uint8_t { kRegister, kMemory, kNumber, kSymbol, kLabel };

  Form form = Form::kRegister;
  std::string code;  // The constraint that is used, such as "r", "Upl" or "{x3}".
  bool is_output = false;
  bool scalable = false;
  uint64_t bits = 0;
  int64_t number = 0;
  std::optional<size_t> tied_to = std::nullopt;
};

// Stands for an operand whose text only the compiler knows.
inline constexpr std::string_view kOperandPrefix = "__racegate_operand_";
std::string OperandSymbol(size_t operand);
std::optional<size_t> OperandOfSymbol(std::string_view symbol);

std::string Negated(int64_t number);

// Stands for `%=`. It is a number because it may be part of a numeric label.
inline constexpr std::string_view kUniqueNumber = "7031954";

// Spells an operand under a modifier, which is 0 if there is none. Nothing if it cannot.
using Speller = std::function<std::optional<std::string>(size_t operand, char modifier)>;

// Expands the text of LLVM's inline assembly, keeping its lines. `dialect` picks among variants.
std::optional<std::string> Expand(std::string_view text, int dialect, const Speller& spell);

// Expands the text of an AArch64 statement, which is only ever read. Nothing if a constraint or a
// modifier is not known.
std::optional<std::string> ExpandForA64(std::string_view text, std::span<const Operand> operands);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_OPERANDS_H_
