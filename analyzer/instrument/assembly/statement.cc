#include "analyzer/instrument/assembly/statement.h"

#include <algorithm>
#include <charconv>

namespace racegate::assembly {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

std::string_view FirstWord(std::string_view text) {
  return text.substr(0, text.find_first_of(kBlanks));
}

Statement::Kind KindOf(std::string_view line) {
  using Kind = Statement::Kind;
  if (line.ends_with(':')) return Kind::kLabel;
  const std::string_view name = FirstWord(line);
  if (line.empty() || line.substr(name.size()).starts_with(" = ")) return Kind::kOther;
  if (!name.starts_with('.') || name == ".inst") return Kind::kInstruction;
  if (name == ".word") return Kind::kWord;
  if (IsOneOf(name, {".section", ".subsection", ".text", ".data", ".bss"})) return Kind::kSection;
  if (StartsWithOneOf(name, {".p2align", ".balign", ".org"})) return Kind::kAlignment;
  if (IsOneOf(name, {".byte", ".hword", ".short", ".long", ".xword", ".quad", ".ascii", ".asciz",
                     ".zero", ".fill", ".incbin", ".uleb128", ".sleb128"})) {
    return Kind::kData;
  }
  return Kind::kOther;
}

}  // namespace

Statement Statement::FromLine(std::string_view line) {
  Statement statement;
  statement.text = Trim(line);
  statement.kind = KindOf(statement.text);
  if (statement.kind == Kind::kInstruction && !statement.text.starts_with('.')) {
    statement.instruction = statement.text;
  }
  return statement;
}

Words::Words(std::string_view text)
    : mnemonic(FirstWord(text)), operands(SplitOperands(text.substr(mnemonic.size()))) {}

std::vector<std::string_view> SplitOperands(std::string_view text) {
  std::vector<std::string_view> operands;
  if (Trim(text).empty()) return operands;
  size_t begin = 0;
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '[' || c == '{' || c == '(') ++depth;
    if (c == ']' || c == '}' || c == ')') --depth;
    if (c == ',' && depth == 0) {
      operands.push_back(Trim(text.substr(begin, i - begin)));
      begin = i + 1;
    }
  }
  operands.push_back(Trim(text.substr(begin)));
  return operands;
}

std::string_view Trim(std::string_view text) {
  const size_t begin = text.find_first_not_of(kBlanks);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kBlanks) + 1 - begin);
}

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

bool StartsWithOneOf(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [text](std::string_view prefix) { return text.starts_with(prefix); });
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  ConsumePrefix(text, "#");
  const bool negative = !ConsumePrefix(text, "+") && ConsumePrefix(text, "-");
  const int base = ConsumePrefix(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return static_cast<int64_t>(negative ? -value : value);
}

}  // namespace racegate::assembly
