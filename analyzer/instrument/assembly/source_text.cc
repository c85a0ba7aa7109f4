#include "analyzer/instrument/assembly/source_text.h"

#include <algorithm>
#include <optional>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {
namespace {

size_t SizeUpTo(std::string_view text, std::string_view end, size_t from = 0) {
  return std::min(text.find(end, from), text.size());
}

// Of the string, the character constant or the placeholder of an operand that starts the text. Or
// else of its first byte.
size_t SizeOfToken(std::string_view text) {
  size_t size = 1;
  if (text.starts_with('"')) {
    while (size < text.size() && text[size] != '"') size += text[size] == '\\' ? 2 : 1;
    ++size;
  } else if (text.starts_with('\'') && text.size() > 2) {
    const size_t close = text[1] == '\\' ? 3 : 2;
    if (close < text.size() && text[close] == '\'') size = close + 1;
  } else if (text.starts_with("${")) {
    size = SizeUpTo(text, "}") + 1;
  }
  return std::min(size, text.size());
}

std::string_view WordAfterLabels(std::string_view text) {
  for (;;) {
    size_t size = 0;
    while (size < text.size() && std::string_view(" \t\r,:").find(text[size]) == text.npos)
      size += SizeOfToken(text.substr(size));
    const std::string_view rest = Trim(text.substr(size));
    // What follows a macro's name may be an argument such as ":lo12:table".
    const bool is_label =
        text.substr(size).starts_with(':') || rest == ":" || rest.starts_with(": ");
    if (!is_label) return text.substr(0, size);
    text = Trim(rest.substr(1));
  }
}

class Splitter {
 public:
  Splitter(std::string_view text, Processor processor) : rest_(text), processor_(processor) {}

  std::vector<WrittenStatement> Run() && {
    while (!rest_.empty()) {
      if (rest_.starts_with("/*")) {
        Take(std::min(SizeUpTo(rest_, "*/", 2) + 2, rest_.size()));
      } else if (rest_.starts_with("//") ||
                 (rest_.starts_with('#') && (!open_ || processor_ == Processor::kX86_64))) {
        const std::string_view comment = Take(SizeUpTo(rest_, "\n"));
        if (!open_) ReadLineMarker(comment);
      } else if (rest_.starts_with('\n') || rest_.starts_with(';')) {
        Close();
        Take(1);
      } else {
        Extend();
      }
    }
    Close();
    return std::move(statements_);
  }

 private:
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  void Extend() {
    const uint32_t line = line_;
    const std::string_view token = Take(SizeOfToken(rest_));
    if (Trim(token).empty()) return;
    if (!open_) open_ = {.text = token, .word = {}, .file = file_, .line = line};
    open_->text = {open_->text.begin(), token.end()};
    // A comment may follow a label, as it may begin a line.
    if (token == ":" &&
        Trim(rest_.substr(0, SizeUpTo(rest_.substr(0, 80), "\n"))).starts_with('#') &&
        WordAfterLabels(open_->text).empty()) {
      Close();
    }
  }

  void Close() {
    if (!open_) return;
    open_->word = WordAfterLabels(open_->text);
    statements_.push_back(*open_);
    open_.reset();
  }

  // # 12 "file" 1
  void ReadLineMarker(std::string_view comment) {
    if (!ConsumePrefix(comment, "# ")) return;
    const size_t blank = SizeUpTo(comment, " \"");
    const std::optional<int64_t> number = ParseInteger(comment.substr(0, blank));
    if (!number || blank == comment.size()) return;
    const std::string_view quoted = comment.substr(blank + 1);
    file_ = quoted.substr(1, SizeOfToken(quoted) - 2);
    line_ = *number - 1;
  }

  std::string_view rest_;
  const Processor processor_;
  std::string_view file_;
  uint32_t line_ = 1;
  std::optional<WrittenStatement> open_;
  std::vector<WrittenStatement> statements_;
};

}  // namespace

std::vector<WrittenStatement> SplitStatements(std::string_view text, Processor processor) {
  return Splitter(text, processor).Run();
}

}  // namespace racegate::assembly
