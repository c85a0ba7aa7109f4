#include "reports/sources/version1_scanner.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "llvm/ADT/StringExtras.h"
#include "reports/sources/stable_hash.h"
#include "reports/sources/tokens.h"

namespace racegate::reports {
namespace {

// Such as "DEFINE_KERNEL(".
bool StartsWithMacroCall(llvm::StringRef text) {
  constexpr size_t kMaxNameBytes = 256;
  const llvm::StringRef name = text.take_front(kMaxNameBytes).take_while([](char c) {
    return IsWordCharacter(c) && !llvm::isLower(c);
  });
  return name.size() > 1 && text.substr(name.size()).starts_with("(");
}

}  // namespace

class Version1Scanner::Scanner {
 public:
  Scanner(Version1Scanner& file, bool header) : file_(file), header_(header) {
    file_.scopes_.emplace_back();
  }

  void ScanCode() {
    const llvm::StringRef text = file_.text_;
    for (size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size();) {
      const llvm::StringRef rest = text.substr(at);
      if (const size_t skipped = rest[0] == '#' ? DirectiveLength(rest) : BlankLength(rest)) {
        // The two sides of an #if may each open a parenthesis that is closed only once.
        if (rest[0] == '#') blocks_.back().open_parentheses = 0;
        at += skipped;
        continue;
      }
      const llvm::StringRef token = rest.take_front(TokenLength(rest));
      if (IsWordCharacter(token[0])) EndMacroCall();
      at += token.size();
      Take(token, at);
    }
    EndMacroCall();
    EndStatement(text.size());
  }

  void ScanAssembly() {
    for (size_t line = 1; line <= file_.line_starts_.size(); ++line) {
      const llvm::StringRef text = file_.Line(line);
      for (char c : text.split("//").first) {
        if (!llvm::isSpace(c)) pending_ += c;
      }
      if (pending_.ends_with(':') && !llvm::isDigit(pending_[0]) && pending_[0] != '.') {
        blocks_.back().scope = AddScope(pending_);
      }
      EndStatement(file_.line_starts_[line - 1] + text.size() + 1);
    }
  }

 private:
  // The heads of scopes are cut to this, which only makes their statements' names less stable.
  static constexpr size_t kMaxScopeBytes = 2048;

  static constexpr size_t kMostWrapperStatements = 6;

  struct Block {
    size_t scope = 0;
    bool in_function = false;
    int open_parentheses = 0;
  };

  // Of the latest definition, from its head on.
  struct Traits {
    size_t first_span = 0;
    bool is_inline = false;
    bool indirect = false;
    bool does_own_work = false;
  };

  void Take(llvm::StringRef token, size_t end) {
    Block& block = blocks_.back();
    if (token == ":" &&
        (pending_ == "public" || pending_ == "protected" || pending_ == "private")) {
      pending_.clear();
      return;
    }
    Observe(token);
    pending_ += token;
    last_end_ = end;
    if (token == "(") ++block.open_parentheses;
    if (token == ")" && block.open_parentheses > 0) --block.open_parentheses;
    if (token == "{") {
      Open();
    } else if (token == "}") {
      Close();
    } else if (token == ";" && block.open_parentheses == 0) {
      EndMember(/*is_macro_call=*/StartsWithMacroCall(pending_));
    } else if (token == "class" || token == "struct" || token == "namespace") {
      heads_function_ = false;
    } else if (token == ")" || token == "]") {
      heads_function_ = true;
    }
  }

  void Observe(llvm::StringRef token) {
    traits_.is_inline |= token == "inline";
    traits_.indirect |= token == "*" || token == "&" || token == "[";
    traits_.does_own_work |= token == "for" || token == "while" || token == "virtual" ||
                             token == "override" || token == "final";
  }

  void Open() {
    const Block outer = blocks_.back();
    Block inner{.scope = outer.scope, .in_function = true};
    if (outer.in_function) {
      const llvm::StringRef head = pending_;
      traits_.does_own_work |= head.contains("](") || head.ends_with("]{");
    } else {
      inner.scope = AddScope(file_.scopes_[outer.scope] + pending_);
      inner.in_function = heads_function_;
      if (!inner.in_function) traits_ = {};
      traits_.first_span = file_.spans_.size() + 1;
    }
    EndStatement(last_end_);
    blocks_.push_back(inner);
  }

  void Close() {
    EndStatement(last_end_);
    const bool in_function = blocks_.back().in_function;
    if (blocks_.size() > 1) blocks_.pop_back();
    if (blocks_.back().in_function) return;
    const Traits traits = std::exchange(traits_, {});
    if (!in_function) return;
    // The last span is the closing brace.
    const std::span<Span> body = std::span(file_.spans_).subspan(traits.first_span);
    if ((header_ || traits.is_inline) && traits.indirect && !traits.does_own_work &&
        body.size() <= kMostWrapperStatements + 1) {
      for (Span& span : body) span.in_wrapper = true;
    }
  }

  // A macro that defines a function needs no semicolon. Called if a word or the end follows.
  void EndMacroCall() {
    if (pending_.ends_with(')') && blocks_.back().open_parentheses == 0 &&
        StartsWithMacroCall(pending_)) {
      EndMember(/*is_macro_call=*/true);
    }
  }

  void EndMember(bool is_macro_call) {
    EndStatement(last_end_);
    if (blocks_.back().in_function) return;
    file_.spans_.back().in_wrapper = header_ && is_macro_call;
    traits_ = {};
  }

  size_t AddScope(const std::string& head) {
    file_.scopes_.push_back(head.substr(0, kMaxScopeBytes));
    scope_hashes_.push_back(StableHash(file_.scopes_.back()));
    return file_.scopes_.size() - 1;
  }

  void EndStatement(size_t end) {
    const size_t scope = blocks_.back().scope;
    const uint64_t text = StableHash(pending_, scope_hashes_[scope]);
    file_.spans_.push_back({end, StableHash(std::to_string(seen_[text]++), text), scope});
    pending_.clear();
    heads_function_ = false;
  }

  Version1Scanner& file_;
  bool header_;
  std::string pending_;
  size_t last_end_ = 0;  // Of the last token in `pending_`.
  Traits traits_;
  bool heads_function_ = false;  // A bracket closed, and no keyword such as `class` followed.
  std::vector<Block> blocks_{1};
  std::vector<uint64_t> scope_hashes_{0};
  std::unordered_map<uint64_t, uint64_t> seen_;
};

Version1Scanner::Version1Scanner(std::string_view text, SourceSort sort) : text_(text) {
  line_starts_.push_back(0);
  for (size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n') line_starts_.push_back(at + 1);
  }
  Scanner scanner(*this, sort == SourceSort::kHeader);
  if (sort == SourceSort::kAssembly) {
    scanner.ScanAssembly();
  } else {
    scanner.ScanCode();
  }
}

std::string_view Version1Scanner::Line(uint64_t line) const {
  if (line == 0 || line > line_starts_.size()) return {};
  const std::string_view rest = text_.substr(line_starts_[line - 1]);
  return rest.substr(0, rest.find('\n'));
}

Version1Scanner::Statement Version1Scanner::StatementAt(uint64_t line, uint64_t column) const {
  const std::string_view text = Line(line);
  const size_t first = text.find_first_not_of(" \t\r");
  if (first == std::string_view::npos) return {};
  const size_t at =
      line_starts_[line - 1] + (column == 0 || column > text.size() ? first : column - 1);
  const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                         [&](const Span& other) { return other.end <= at; });
  const size_t begin = span == spans_.begin() ? 0 : std::prev(span)->end;
  return {span->name, span->in_wrapper, text_.substr(begin, span->end - begin)};
}

}  // namespace racegate::reports
