// One line of assembly as LLVM prints it: macros, aliases and conditions are gone, every label has
// a name, and spacing and letter case are canonical. All analysis reads this form.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_STATEMENT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_STATEMENT_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace racegate::assembly {

struct Statement {
  // The first three are bytes that may run.
  enum class Kind : uint8_t {
    kInstruction,
    kWord,  // Data, or an instruction written as a number: only the control flow tells.
    kData,
    kAlignment,
    kLabel,
    kSection,
    kOther,  // A directive that takes no space.
  };

  Kind kind = Kind::kOther;
  std::string text;         // What the assembler is given.
  std::string instruction;  // What is analyzed; on x86-64 in Intel syntax. Empty if undecodable.
  // Only x86-64 needs these three.
  std::string att;      // The instruction in AT&T syntax.
  bool stores = false;  // LLVM's opinion.
  uint8_t bytes = 0;    // How many statements from here on are the bytes of the instruction.
  uint32_t file = 0;    // An index into Listing::files.
  uint32_t line = 0;

  // Classifies `line`, and takes an instruction's text for its meaning.
  static Statement FromLine(std::string_view line);

  std::string_view label() const { return std::string_view(text).substr(0, text.size() - 1); }
};

// An instruction or a directive, split at the commas outside brackets, braces and parentheses.
struct Words {
  explicit Words(std::string_view text);

  std::string_view mnemonic;
  std::vector<std::string_view> operands;
};

std::vector<std::string_view> SplitOperands(std::string_view text);
std::string_view Trim(std::string_view text);
bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> choices);
bool StartsWithOneOf(std::string_view text, std::initializer_list<std::string_view> prefixes);
bool ConsumePrefix(std::string_view& text, std::string_view prefix);
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

// Decimal or hexadecimal, with an optional '#' and sign. Nothing if `text` holds anything else.
std::optional<int64_t> ParseInteger(std::string_view text);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_STATEMENT_H_
