#include "analyzer/instrument/assembly/operands.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {
namespace {

using Form = Operand::Form;
using Register = A64Binding::Register;

constexpr size_t kNpos = std::string_view::npos;
constexpr std::string_view kSymbolPrefix = "__racegate_operand_";

std::string_view WithoutBraces(std::string_view code) {
  return code.starts_with('{') ? code.substr(1, code.size() - 2) : code;
}

std::string Negated(int64_t number) {
  return std::to_string(static_cast<int64_t>(-static_cast<uint64_t>(number)));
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

// The registers that meet a constraint, best first.
std::vector<Register> Candidates(const Operand& operand) {
  std::vector<Register> result;
  const auto add = [&](char bank, int first, int last) {
    for (int number = first; number <= last; ++number) result.push_back({bank, number});
  };
  const std::string& code = operand.code;
  if (operand.form == Form::kMemory || (IsOneOf(code, {"r", "p"}) && operand.bits <= 64)) {
    // x19 may be needed as the frame's base pointer, and x29 is the frame pointer.
    add('x', 0, 17);
    add('x', 20, 28);
    add('x', 30, 30);
    add('x', 18, 19);
  }
  if (code == "Uci") add('x', 8, 11);
  if (code == "Ucj") add('x', 12, 15);
  if (operand.scalable || (std::has_single_bit(operand.bits) && operand.bits <= 128)) {
    if (code == "w") add('v', 0, 31);
    if (code == "x") add('v', 0, 15);
    if (code == "y") add('v', 0, 7);
  }
  if (code == "Upa") add('p', 0, 15);
  if (code == "Upl") add('p', 0, 7);
  if (code == "Uph") add('p', 8, 15);
  return result;
}

class Allocator {
 public:
  Allocator(std::string_view text, std::span<const Operand> operands,
            std::span<const std::string> unavailable)
      : operands_(operands), mentioned_(Mentioned(text)), registers_(operands.size()) {
    for (const std::string& name : unavailable) {
      if (const auto found = ParseRegister(WithoutBraces(name))) unavailable_.push_back(*found);
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].code.starts_with('{')) {
        registers_[i] = ParseRegister(WithoutBraces(operands[i].code));
      }
    }
  }

  bool Assign(size_t i) {
    if (registers_[i]) return true;
    // Sharing a register, or taking one that the text names, is legal but the last resort.
    for (int strictness = 2; strictness >= 0; --strictness) {
      for (const Register& candidate : Candidates(operands_[i])) {
        if (!Fits(i, candidate, strictness)) continue;
        registers_[i] = candidate;
        return true;
      }
    }
    return false;
  }

  std::vector<std::optional<Register>> Take() && { return std::move(registers_); }

 private:
  bool Fits(size_t i, const Register& candidate, int strictness) const {
    if (Contains(unavailable_, candidate)) return false;
    if (strictness >= 1 && Contains(mentioned_, candidate)) return false;
    for (size_t other = 0; other < operands_.size(); ++other) {
      if (registers_[other] == candidate && (strictness == 2 || !MayShare(i, other))) return false;
    }
    return true;
  }

  bool MayShare(size_t a, size_t b) const {
    if (!Writes(a) && !Writes(b)) return operands_[a].value == operands_[b].value;
    if (Writes(a) && Writes(b)) return false;
    const size_t output = Writes(a) ? a : b;
    return !operands_[output].early_clobber &&
           std::none_of(operands_.begin(), operands_.end(),
                        [output](const Operand& each) { return each.tied_to == output; });
  }

  bool Writes(size_t i) const {
    return operands_[i].is_output && operands_[i].form == Form::kRegister;
  }

  static bool Contains(const std::vector<Register>& registers, const Register& wanted) {
    return std::find(registers.begin(), registers.end(), wanted) != registers.end();
  }

  std::span<const Operand> operands_;
  std::vector<Register> mentioned_;
  std::vector<Register> unavailable_;
  std::vector<std::optional<Register>> registers_;
};

std::string X86GeneralRegister(std::string_view code, uint64_t bits, char modifier) {
  std::string stem(code.starts_with('{') ? WithoutBraces(code) : "bx");
  if (stem.size() == 3 && (stem[0] == 'e' || stem[0] == 'r') && stem[1] >= 'a') stem.erase(0, 1);
  const size_t by_modifier = std::string_view("bwkq").find(modifier);
  const size_t width =
      by_modifier != kNpos ? by_modifier : std::clamp<int>(std::bit_width(bits / 16), 0, 3);
  if (stem.starts_with('r')) return stem + std::vector<std::string>{"b", "w", "d", ""}[width];
  if (modifier == 'h') return stem.substr(0, 1) + "h";
  if (width == 0) return (stem.ends_with('x') ? stem.substr(0, 1) : stem) + "l";
  return std::vector<std::string>{"", "", "e", "r"}[width] + stem;
}

std::string X86Register(const Operand& operand, size_t index, char modifier) {
  const std::string_view code = WithoutBraces(operand.code);
  if (IsOneOf(code, {"x", "v", "Yz", "Yi", "Yt", "Y2"}) ||
      StartsWithOneOf(code, {"xmm", "ymm", "zmm"})) {
    size_t width = std::string_view("xtg").find(modifier);
    if (width == kNpos) width = operand.bits > 256 ? 2 : operand.bits > 128 ? 1 : 0;
    return "xyz"[width] + ("mm" + std::to_string(code == "Yz" ? 0 : index % 16));
  }
  if (code == "y" || code == "Ym") return "mm0";
  if (code == "k" || code == "Yk") return "k1";
  if (code == "f") return "st(1)";
  if (StartsWithOneOf(code, {"st", "mm", "k"})) return std::string(code);
  return X86GeneralRegister(operand.code, operand.bits, modifier);
}

}  // namespace

std::string OperandSymbol(size_t operand) {
  return std::string(kSymbolPrefix) + std::to_string(operand) + "_";
}

std::optional<size_t> OperandOfSymbol(std::string_view symbol) {
  if (!ConsumePrefix(symbol, kSymbolPrefix) || !symbol.ends_with('_')) return std::nullopt;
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

std::optional<std::string> SpellForX86(std::span<const Operand> operands, size_t index,
                                       char modifier, bool intel) {
  if (index < operands.size()) index = operands[index].tied_to.value_or(index);
  if (index >= operands.size()) return std::nullopt;
  const Operand& operand = operands[index];
  const bool bare = intel || std::string_view("acnpP").find(modifier) != kNpos;
  switch (operand.form) {
    case Form::kNumber:
      if (modifier == 'n') return Negated(operand.number);
      return (bare ? "" : "$") + std::to_string(operand.number);
    case Form::kSymbol:
      return bare ? "__racegate_symbol" : "$__racegate_symbol";
    case Form::kLabel:
      return "__racegate_symbol";
    case Form::kMemory: {
      // The sign lets the text put a displacement in front, as in "8%0".
      const std::string address = OperandSymbol(index) + (modifier == 'H' ? "+8" : "");
      return intel ? "[" + address + "]" : "+" + address;
    }
    case Form::kRegister:
      break;
  }
  const std::string name =
      (intel || modifier == 'V' ? "" : "%") + X86Register(operand, index, modifier);
  if (modifier == 'a') return intel ? "[" + name + "]" : "(" + name + ")";
  return modifier == 'A' ? "*" + name : name;
}

std::optional<A64Binding> A64Binding::Make(std::string_view text, std::span<const Operand> operands,
                                           std::span<const std::string> unavailable) {
  std::vector<size_t> used;
  const std::optional<std::string> bare = Expand(text, 0, [&](size_t index, char /*modifier*/) {
    if (index < operands.size()) index = operands[index].tied_to.value_or(index);
    if (std::find(used.begin(), used.end(), index) == used.end()) used.push_back(index);
    return index < operands.size() ? std::optional<std::string>(" ") : std::nullopt;
  });
  if (!bare) return std::nullopt;
  // The most constrained operands choose first.
  std::sort(used.begin(), used.end(), [&](size_t a, size_t b) {
    return std::pair(Candidates(operands[a]).size(), a) <
           std::pair(Candidates(operands[b]).size(), b);
  });
  Allocator allocator(*bare, operands, unavailable);
  for (const size_t index : used) {
    const Form form = operands[index].form;
    if ((form == Form::kRegister || form == Form::kMemory) && !allocator.Assign(index)) {
      return std::nullopt;
    }
  }
  A64Binding binding;
  binding.operands_ = operands;
  binding.registers_ = std::move(allocator).Take();
  return binding;
}

std::optional<std::string> A64Binding::Spell(size_t index, char modifier) const {
  index = operands_[index].tied_to.value_or(index);
  const Operand& operand = operands_[index];
  if (operand.form == Form::kSymbol || operand.form == Form::kLabel) return OperandSymbol(index);
  if (operand.form == Form::kNumber) {
    if (operand.number == 0 && modifier == 'w') return "wzr";
    if (operand.number == 0 && (modifier == 'x' || operand.code == "z")) return "xzr";
    return modifier == 'n' ? Negated(operand.number) : std::to_string(operand.number);
  }
  const auto [bank, number] = *registers_[index];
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

std::optional<std::string> A64Binding::Constraint(size_t index) const {
  const Operand& operand = operands_[index];
  if (operand.code.starts_with('{')) return std::nullopt;
  if (!registers_[index]) {
    return operand.form == Form::kMemory ? std::optional<std::string>("r") : std::nullopt;
  }
  auto [bank, number] = *registers_[index];
  if (bank == 'x' && number == 30) return "{lr}";
  if (bank == 'v') {
    bank = operand.scalable ? 'z' : "bhsdq"[std::bit_width(operand.bits / 16)];
  }
  return "{" + (bank + std::to_string(number)) + "}";
}

}  // namespace racegate::assembly
