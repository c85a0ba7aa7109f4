#include "analyzer/instrument/assembly/source_lines.h"

#include <algorithm>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {
namespace {

// The most that is searched for one line's start.
constexpr size_t kMaxGap = 1 << 14;

void SkipPast(std::string_view& text, std::string_view end) {
  const size_t found = text.find(end);
  text.remove_prefix(found == std::string_view::npos ? text.size() : found + end.size());
}

bool SkipComment(std::string_view& text) {
  if (!text.starts_with("//") && !text.starts_with("/*")) return false;
  SkipPast(text, text[1] == '/' ? "\n" : "*/");
  return true;
}

// With the newline before it, and up to the one that ends it.
bool SkipDirective(std::string_view& text) {
  if (!text.starts_with('\n') || !Trim(text).starts_with('#')) return false;
  size_t end = text.find('#');
  do {
    end = text.find('\n', end + 1);
  } while (end != std::string_view::npos && text[end - 1] == '\\');
  text.remove_prefix(std::min(end, text.size()));
  return true;
}

// From the keyword to the first string literal.
std::string_view SkipToLiteral(std::string_view text) {
  while (!text.empty() && !StartsWithOneOf(text, {"\"", "R\""})) {
    if (!SkipComment(text) && !SkipDirective(text)) text.remove_prefix(1);
  }
  return text;
}

// Over the indentation, which may end one literal, and over the gap to the next.
std::string_view SkipToWord(std::string_view text) {
  if (text.starts_with("R\"")) SkipPast(text, "(");
  while (!text.empty()) {
    if (SkipComment(text) || SkipDirective(text) || ConsumePrefix(text, "\\t")) continue;
    if (text.starts_with("\\n") || std::string_view(" \t\r\n\"\\").find(text[0]) == text.npos)
      break;
    text.remove_prefix(1);
  }
  return text;
}

}  // namespace

SourceFile::SourceFile(std::string text) : text_(std::move(text)), line_starts_{0} {
  for (size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n') line_starts_.push_back(i + 1);
  }
}

std::vector<uint32_t> SourceFile::LinesOf(std::string_view assembly, uint32_t line, uint32_t column,
                                          std::span<const uint64_t> positions) const {
  std::vector<uint32_t> lines(positions.size());
  if (line == 0 || line > line_starts_.size()) return lines;
  const auto from = [this](size_t offset) {
    return std::string_view(text_).substr(std::min(offset, text_.size()), kMaxGap);
  };
  const auto offset_of = [this](std::string_view rest) -> size_t {
    return rest.data() - text_.data();
  };
  const size_t first_literal =
      offset_of(SkipToLiteral(from(line_starts_[line - 1] + std::max(column, 1U) - 1)));
  for (size_t i = 0; i < positions.size(); ++i) {
    std::string_view word = Trim(assembly.substr(0, assembly.find('\n')));
    word = word.substr(0, word.find_first_of(" \t$\""));
    SkipPast(assembly, "\n");
    const std::string_view found = SkipToWord(from(first_literal + positions[i] - positions[0]));
    if (word.empty() || !found.starts_with(word)) continue;
    lines[i] = std::upper_bound(line_starts_.begin(), line_starts_.end(), offset_of(found)) -
               line_starts_.begin();
  }
  return lines;
}

}  // namespace racegate::assembly
