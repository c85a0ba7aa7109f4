#include "analyzer/instrument/assembly/operands.h"

#include <algorithm>
#include <cctype>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {
namespace {

using Form = Operand::Form;

struct Register {
  char bank = 0;  // 'x', 'v' or 'p'.
  int number = 0;
  bool operator==(const Register&) const = default;
};

constexpr size_t kNpos = std::string_view::npos;

std::string_view WithoutBraces(std::string_view code) {
  return code.starts_with('{') ? code.substr(1, code.size() - 2) : code;
}

std::optional<Register> ParseRegister(std::string_view name) {
  if (name == "fp") return Register{'x', 29};
  if (name == "lr") return Register{'x', 30};
  if (name == "sp") return Register{'x', kRegister31};
  if (name.size() < 2 || std::isdigit(static_cast<unsigned char>(name[1])) == 0)
    return std::nullopt;
  const std::optional<int64_t> number = ParseInteger(name.substr(1));
  if (!number || *number < 0 || *number > 31) return std::nullopt;
  const auto in = [&](std::string_view letters) { return letters.find(name[0]) != kNpos; };
  if (!in("xwrvzqdshbp")) return std::nullopt;
  return Register{in("xwr") ? 'x' : in("p") ? 'p' : 'v', static_cast<int>(*number)};
}

// The registers that `text` names by itself.
std::vector<Register> Mentioned(std::string_view text) {
  std::vector<Register> registers;
  std::string word;
  for (size_t i = 0; i <= text.size(); ++i) {
    const auto c = static_cast<unsigned char>(i < text.size() ? text[i] : ' ');
    if (std::isalnum(c) != 0 || c == '_') {
      word += static_cast<char>(std::tolower(c));
      continue;
    }
    const std::optional<Register> found = ParseRegister(word);
    if (found && std::find(registers.begin(), registers.end(), *found) == registers.end()) {
      registers.push_back(*found);
    }
    word.clear();
  }
  return registers;
}

// The registers that meet a constraint.
std::vector<Register> Candidates(const Operand& operand) {
  std::vector<Register> result;
  const auto add = [&](char bank, int first, int last) {
    for (int number = first; number <= last; ++number) result.push_back({bank, number});
  };
  const std::string& code = operand.code;
  if (operand.form == Form::kMemory || IsOneOf(code, {"r", "p"})) add('x', 0, 30);
  if (code == "Uci") add('x', 8, 11);
  if (code == "Ucj") add('x', 12, 15);
  if (code == "w") add('v', 0, 31);
  if (code == "x") add('v', 0, 15);
  if (code == "y") add('v', 0, 7);
  if (code == "Upa") add('p', 0, 15);
  if (code == "Upl") add('p', 0, 7);
  if (code == "Uph") add('p', 8, 15);
  return result;
}

// Some instructions may not name one register twice, so it is one that is not yet taken, if any is.
std::optional<Register> Choose(const Operand& operand, std::vector<Register>& taken) {
  if (operand.code.starts_with('{')) return ParseRegister(WithoutBraces(operand.code));
  const std::vector<Register> candidates = Candidates(operand);
  if (candidates.empty()) return std::nullopt;
  const auto free = std::ranges::find_if(
      candidates, [&](const Register& each) { return std::ranges::count(taken, each) == 0; });
  return taken.emplace_back(free != candidates.end() ? *free : candidates.back());
}

std::optional<std::string> SpellRegister(const Operand& operand, Register chosen, char modifier) {
  const auto [bank, number] = chosen;
  std::string name = std::to_string(number);
  if (bank == 'x') {
    name = number == kRegister31 ? (modifier == 'w' ? "wsp" : "sp")
                                 : (modifier == 'w' ? "w" : "x") + name;
    if (operand.form == Form::kMemory || modifier == 'a') return "[" + name + "]";
    if (modifier == 0 || modifier == 'w' || modifier == 'x') return name;
    return std::nullopt;
  }
  if (modifier == 0) return (bank == 'v' && operand.scalable ? 'z' : bank) + name;
  if (bank == 'v' && std::string_view("bhsdqz").find(modifier) != kNpos) return modifier + name;
  return std::nullopt;
}

}  // namespace

std::string Negated(int64_t number) {
  return std::to_string(static_cast<int64_t>(-static_cast<uint64_t>(number)));
}

std::string OperandSymbol(size_t operand) {
  return std::string(kOperandPrefix) + std::to_string(operand) + "_";
}

std::optional<size_t> OperandOfSymbol(std::string_view symbol) {
  if (!ConsumePrefix(symbol, kOperandPrefix) || !symbol.ends_with('_')) return std::nullopt;
  return ParseInteger(symbol.substr(0, symbol.size() - 1));
}

std::optional<std::string> Expand(std::string_view text, int dialect, const Speller& spell) {
  std::string result;
  int variant = -1;
  while (!text.empty()) {
    std::optional<std::string> piece = "";
    if (!text.starts_with('$')) {
      piece = text.substr(0, text.find('$'));
      text.remove_prefix(piece->size());
    } else if (ConsumePrefix(text, "$$")) {
      piece = "$";
    } else if (ConsumePrefix(text, "$(")) {
      variant = 0;
    } else if (ConsumePrefix(text, "$|")) {
      if (variant < 0) piece = "|";
      if (variant >= 0) ++variant;
    } else if (ConsumePrefix(text, "$)")) {
      variant = -1;
    } else if (ConsumePrefix(text, "${:uid}")) {
      piece = kUniqueNumber;
    } else {
      const bool braced = ConsumePrefix(text, "${") || !ConsumePrefix(text, "$");
      const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
      text.remove_prefix(digits.size());
      char modifier = 0;
      if (braced && text.size() > 1 && ConsumePrefix(text, ":")) {
        modifier = text[0];
        text.remove_prefix(1);
      }
      const std::optional<int64_t> operand = ParseInteger(digits);
      if (!operand || (braced && !ConsumePrefix(text, "}"))) return std::nullopt;
      piece = spell(*operand, modifier);
    }
    if (!piece) return std::nullopt;
    if (variant < 0 || variant == dialect) result += *piece;
  }
  return result;
}

std::optional<std::string> ExpandForA64(std::string_view text, std::span<const Operand> operands) {
  std::vector<Register> taken = Mentioned(text);
  for (const Operand& operand : operands) {
    if (operand.code.starts_with('{')) taken.push_back(Choose(operand, taken).value_or(Register()));
  }
  std::vector<std::optional<Register>> chosen(operands.size());
  return Expand(text, 0, [&](size_t index, char modifier) -> std::optional<std::string> {
    if (index < operands.size()) index = operands[index].tied_to.value_or(index);
    if (index >= operands.size()) return std::nullopt;
    const Operand& operand = operands[index];
    if (operand.form == Form::kSymbol || operand.form == Form::kLabel) return OperandSymbol(index);
    if (operand.form == Form::kNumber) {
      if (operand.number == 0 && modifier == 'w') return "wzr";
      if (operand.number == 0 && (modifier == 'x' || operand.code == "z")) return "xzr";
      return modifier == 'n' ? Negated(operand.number) : std::to_string(operand.number);
    }
    std::optional<Register>& own = chosen[index];
    if (!own) own = Choose(operand, taken);
    return own ? SpellRegister(operand, *own, modifier) : std::nullopt;
  });
}

}  // namespace racegate::assembly
