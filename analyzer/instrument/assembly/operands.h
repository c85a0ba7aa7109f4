// The operands of an asm statement, and their expansion into its text.
//
// The text can only be parsed once every operand is spelled out, and the compiler picks registers
// long after the pass has run. So on AArch64 the pass picks them itself, and pins each operand to
// its register. On x86-64, where the text is only read, any register of the right kind will do.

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
  bool early_clobber = false;
  bool scalable = false;
  uint64_t bits = 0;
  int64_t number = 0;
  std::optional<size_t> tied_to = std::nullopt;
  const void* value = nullptr;  // Equal for inputs that are one value.
};

// Stands for an operand whose text only the compiler knows.
std::string OperandSymbol(size_t operand);
std::optional<size_t> OperandOfSymbol(std::string_view symbol);

// Stands for `%=`. It is a number because it may be part of a numeric label.
inline constexpr std::string_view kUniqueNumber = "7031954";

// Spells an operand under a modifier, which is 0 if there is none. Nothing if it cannot.
using Speller = std::function<std::optional<std::string>(size_t operand, char modifier)>;

// Expands the text of LLVM's inline assembly, keeping its lines. `dialect` picks among variants.
std::optional<std::string> Expand(std::string_view text, int dialect, const Speller& spell);

std::optional<std::string> SpellForX86(std::span<const Operand> operands, size_t index,
                                       char modifier, bool intel);

class A64Binding {
 public:
  // Gives a register to each operand that `text` uses. `unavailable` names the clobbered and
  // reserved registers. Nothing if there are too few, or if a constraint is not known.
  static std::optional<A64Binding> Make(std::string_view text, std::span<const Operand> operands,
                                        std::span<const std::string> unavailable);

  std::optional<std::string> Spell(size_t index, char modifier) const;

  // The constraint that pins the operand, or nothing if the one that it has will do. A memory
  // operand becomes an input that holds its address.
  std::optional<std::string> Constraint(size_t index) const;

  struct Register {
    char bank = 0;  // 'x', 'v' or 'p'.
    int number = 0;
    bool operator==(const Register&) const = default;
  };

 private:
  std::span<const Operand> operands_;
  std::vector<std::optional<Register>> registers_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_OPERANDS_H_
