#include "analyzer/instrument/assembly/x86_operands.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <utility>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::x86 {
namespace {

using Form = Operand::Form;

constexpr size_t kNpos = std::string_view::npos;

bool IsAlphanumeric(unsigned char c) { return std::isalnum(c) != 0; }

bool IsVector(std::string_view name) { return StartsWithOneOf(name, {"xmm", "ymm", "zmm"}); }

// The modifiers that select a part of the register. It is "ax", "r8", "xmm1", "mm1" or "k1".
std::string_view ModifiersOf(std::string_view name) {
  if (IsVector(name)) return "xtg";
  if (StartsWithOneOf(name, {"mm", "k", "st"})) return "";
  return name.ends_with('x') ? "bwkqh" : "bwkq";
}

std::string PartOf(const std::string& name, char modifier) {
  const size_t width = ModifiersOf(name).find(modifier);
  if (width == kNpos) return name;
  if (IsVector(name)) return "xyz"[width] + name.substr(1);
  if (name.starts_with('r')) return name + std::vector<std::string>{"b", "w", "d", ""}[width];
  if (modifier == 'h') return name.substr(0, 1) + "h";
  if (modifier == 'b') return (name.ends_with('x') ? name.substr(0, 1) : name) + "l";
  return std::vector<std::string>{"", "", "e", "r"}[width] + name;
}

// The part that the compiler prints with no modifier.
char DefaultModifier(std::string_view name, uint64_t bits) {
  if (IsVector(name)) return bits > 256 ? 'g' : bits > 128 ? 't' : 'x';
  return "bwkq"[std::clamp<int>(std::bit_width(bits / 16), 0, 3)];
}

// From a constraint such as "{rsi}" or "{r8d}".
std::string FixedRegister(std::string_view code) {
  std::string name(code.substr(1, code.size() - 2));
  if (name.size() == 3 && (name[0] == 'e' || name[0] == 'r') && name[1] >= 'a') name.erase(0, 1);
  if (name.starts_with('r')) name.resize(std::min(name.size(), name.find_first_of("bwd")));
  return name;
}

// First those that need no REX prefix, with which ah and its kin cannot be used.
std::vector<std::string> Candidates(const Operand& operand, bool needs_high_byte) {
  const std::string& code = operand.code;
  const auto numbered = [](const std::string& bank, int first, int count) {
    std::vector<std::string> names(count);
    for (int i = 0; i < count; ++i) names[i] = bank + std::to_string(first + i);
    return names;
  };
  // Some instructions imply xmm0, and print it.
  if (IsOneOf(code, {"x", "v", "Yi", "Yt", "Y2"})) return numbered("xmm", 1, code == "v" ? 31 : 15);
  if (IsOneOf(code, {"y", "Ym"})) return numbered("mm", 0, 8);
  if (IsOneOf(code, {"k", "Yk"})) return numbered("k", 1, 7);
  if (code == "f") return {"st(1)"};
  if (needs_high_byte) return {"bx", "dx", "cx", "ax"};
  std::vector<std::string> names = {"bp", "si", "di", "bx", "dx", "cx", "ax"};
  if (operand.bits == 8) std::ranges::rotate(names, names.begin() + 3);
  for (std::string& name : numbered("r", 8, 8)) names.push_back(std::move(name));
  return names;
}

}  // namespace

StandIns::StandIns(std::string_view text, std::span<const Operand> operands,
                   std::span<const std::string> clobbers, bool is_intel)
    : operands_(operands), is_intel_(is_intel), registers_(operands.size()) {
  std::string all(text);
  for (const std::string& clobber : clobbers) all += clobber;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string& code = operands[i].code;
    if (code == "Yz") registers_[i] = "xmm0";
    if (code.size() > 2 && code.starts_with('{'))
      all += " " + (registers_[i] = FixedRegister(code));
  }
  std::string word;
  for (const unsigned char c : all + " ") {
    if (IsAlphanumeric(c)) word += static_cast<char>(std::tolower(c));
    if (!IsAlphanumeric(c)) words_.insert(std::exchange(word, ""));
  }
  // These have the fewest to choose from.
  for (size_t i = 0; i < operands.size(); ++i) {
    if (text.find("${" + std::to_string(i) + ":h}") == kNpos) continue;
    words_.insert(":h" + std::to_string(operands[i].tied_to.value_or(i)));
    if (operands[i].tied_to.value_or(i) < operands.size())
      RegisterOf(operands[i].tied_to.value_or(i));
  }
}

const std::string& StandIns::RegisterOf(size_t index) {
  std::string& name = registers_[index];
  if (!name.empty()) return name;
  const Operand& operand = operands_[index];
  const std::vector<std::string> candidates =
      Candidates(operand, words_.contains(":h" + std::to_string(index)));
  const auto free = std::ranges::find_if(candidates, [&](const std::string& each) {
    return !words_.contains(each) && std::ranges::none_of(ModifiersOf(each), [&](char modifier) {
      return words_.contains(PartOf(each, modifier));
    });
  });
  is_ambiguous_ |= free == candidates.end() || IsOneOf(operand.code, {"f", "p", "A"});
  name = free != candidates.end() ? *free : candidates.front();
  words_.insert(name);
  words_.insert(PartOf(name, 'q'));
  const std::string number = std::to_string(index);
  for (const char modifier : ModifiersOf(name))
    placeholders_[PartOf(name, modifier)] = "${" + number + ":" + modifier + "}";
  // If the compiler puts the operand in memory after all, it takes few modifiers.
  placeholders_[PartOf(name, DefaultModifier(name, operand.bits))] = "${" + number + "}";
  return name;
}

std::string StandIns::SpellRegister(size_t index, char modifier) {
  const std::string& whole = RegisterOf(index);
  const bool selects = ModifiersOf(whole).find(modifier) != kNpos;
  const std::string name =
      (is_intel_ || modifier == 'V' ? "" : "%") +
      PartOf(whole, selects ? modifier : DefaultModifier(whole, operands_[index].bits));
  is_ambiguous_ |= modifier == 'V';
  if (modifier == 'a') return is_intel_ ? "[" + name + "]" : "(" + name + ")";
  return modifier == 'A' ? "*" + name : name;
}

std::optional<std::string> StandIns::Spell(size_t index, char modifier) {
  if (index < operands_.size()) index = operands_[index].tied_to.value_or(index);
  if (index >= operands_.size()) return std::nullopt;
  const Operand& operand = operands_[index];
  const std::string sign =
      is_intel_ || std::string_view("acnpPl").find(modifier) != kNpos ? "" : "$";
  std::string symbol = OperandSymbol(index);
  switch (operand.form) {
    case Form::kNumber:
      return modifier == 'n' ? Negated(operand.number) : sign + std::to_string(operand.number);
    case Form::kSymbol:
      is_ambiguous_ |= operand.code == "X" || modifier == 'n';
      return sign + symbol + (modifier == 'a' && !is_intel_ ? "(%rip)" : "");
    case Form::kLabel:
      return symbol;
    case Form::kMemory: {
      is_ambiguous_ |= modifier == 'P';
      // The sign lets the text put a displacement in front, as in "8%0".
      const std::string address = symbol + (modifier == 'H' ? "H" : "");
      return is_intel_ ? "[" + address + "]" : "+" + address;
    }
    case Form::kRegister:
      break;
  }
  return SpellRegister(index, modifier);
}

std::optional<std::string> StandIns::Restore(std::string_view text) const {
  if (is_ambiguous_) return std::nullopt;
  std::string result;
  while (!text.empty()) {
    if (ConsumePrefix(text, "$")) {
      result += "$$";
    } else if (ConsumePrefix(text, kUniqueNumber)) {
      result += "${:uid}";
    } else if (ConsumePrefix(text, ".Ltmp")) {
      result += ".Lracegate${:uid}_";
    } else if (ConsumePrefix(text, kOperandPrefix)) {
      const std::string number(text.substr(0, text.find('_')));
      text.remove_prefix(std::min(text.size(), number.size() + 1));
      const size_t index = ParseInteger(number).value_or(-1);
      if (index >= operands_.size()) return std::nullopt;
      if (operands_[index].form != Form::kMemory) {
        result += "${" + number + (operands_[index].form == Form::kLabel ? ":l}" : ":c}");
        continue;
      }
      const bool is_high = ConsumePrefix(text, "H");
      if (result.ends_with('+')) result.pop_back();
      if (result.ends_with('(') && ConsumePrefix(text, ")")) result.pop_back();
      if (StartsWithOneOf(text, {"+", "-", "("})) return std::nullopt;
      result += "${" + number + (is_high ? ":H}" : "}");
    } else if (ConsumePrefix(text, "%")) {
      const std::string name(text.begin(), std::ranges::find_if_not(text, IsAlphanumeric));
      text.remove_prefix(name.size());
      const auto placeholder = placeholders_.find(name);
      result += placeholder != placeholders_.end() ? placeholder->second : "%" + name;
    } else {
      result += text[0];
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace racegate::assembly::x86
