#include "reports/sources/source_file.h"

#include <algorithm>

#include "llvm/ADT/STLExtras.h"
#include "reports/sources/stable_hash.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

constexpr size_t kMostWrapperStatements = 6;
constexpr size_t kMaxHeadBytes = 2048;

bool IsOneOf(StringRef token, std::initializer_list<StringRef> tokens) {
  return llvm::is_contained(tokens, token);
}

bool EndsStatement(StringRef token) { return IsOneOf(token, {";", "{", "}"}); }

}  // namespace

void SourceFile::Pieces::Add(uint64_t hash) {
  alike_[hash].push_back(hashes_.size());
  hashes_.push_back(hash);
}

uint64_t SourceFile::Pieces::NameOf(size_t piece, size_t first) const {
  const std::vector<size_t>& alike = alike_.at(hashes_[piece]);
  return Mix(hashes_[piece], std::ranges::lower_bound(alike, piece) -
                                 std::ranges::lower_bound(alike, std::min(first, piece)));
}

SourceFile::SourceFile(std::string text, SourceSort sort) : text_(std::move(text)), sort_(sort) {
  line_starts_.push_back(0);
  for (size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n') line_starts_.push_back(at + 1);
  }
  Tokenize();
  FindStatements();
  for (size_t line = 1; line <= line_starts_.size(); ++line)
    lines_.Add(StableHash(Code({TokenAt(line), TokenAt(line + 1)})));
  digest_ = Digest({0, tokens_.size()});
}

void SourceFile::Tokenize() {
  StringRef rest = text_;
  rest.consume_front("\xef\xbb\xbf");
  while (!rest.empty()) {
    if (const size_t blank = BlankLength(rest)) {
      rest = rest.drop_front(blank);
      continue;
    }
    const bool is_directive = rest[0] == '#' && sort_ != SourceSort::kAssembly;
    const StringRef token =
        rest.take_front(is_directive ? DirectiveLength(rest) : TokenLength(rest));
    rest = rest.drop_front(token.size());
    tokens_.push_back({.text = token.rtrim(), .is_directive = is_directive});
    constexpr size_t kPragmaTokens = 4;  // _Pragma ( "text" )
    if (token == ")" && tokens_.size() >= kPragmaTokens &&
        tokens_[tokens_.size() - kPragmaTokens].text == "_Pragma") {
      for (Token& part : llvm::MutableArrayRef(tokens_).take_back(kPragmaTokens))
        part.is_directive = true;
    }
  }
}

// A brace that an #if leaves unclosed disturbs no pair that comes after it.
void SourceFile::FindStatements() {
  size_t enclosing = kNone;
  size_t begin = 0;
  for (size_t i = 0; i < tokens_.size(); ++i) {
    Token& token = tokens_[i];
    token.statement = statement_starts_.size();
    token.enclosing = enclosing;
    if (token.text == "{") enclosing = i;
    if (token.text == "}" && enclosing != kNone) {
      tokens_[enclosing].closing = i;
      enclosing = tokens_[enclosing].enclosing;
    }
    if (EndsStatement(token.text) || i + 1 == tokens_.size()) {
      statements_.Add(StableHash(Code({begin, i + 1})));
      statement_starts_.push_back(std::exchange(begin, i + 1));
    }
  }
}

// The first token that ends after the place.
size_t SourceFile::TokenAt(uint64_t line, uint64_t column) const {
  if (line == 0 || line > line_starts_.size()) return tokens_.size();
  const char* at = text_.data() + line_starts_[line - 1] +
                   (column == 0 || column > Line(line).size() ? 0 : column - 1);
  return std::ranges::partition_point(tokens_,
                                      [&](const Token& token) { return token.text.end() <= at; }) -
         tokens_.begin();
}

std::string SourceFile::Code(Run run) const {
  std::string code;
  for (size_t i = run.begin; i < run.end; ++i) {
    if (!tokens_[i].is_directive) code += tokens_[i].text;
  }
  return code;
}

uint64_t SourceFile::Digest(Run run) const {
  std::string all;
  for (size_t i = run.begin; i < run.end; ++i) all.append(tokens_[i].text).append(" ");
  return StableHash(all);
}

size_t SourceFile::EndOfBraces(size_t opening) const {
  const size_t closing = tokens_[opening].closing;
  return closing == kNone ? tokens_.size() : closing + 1;
}

// The first opening brace from `first` on whose pair holds the token.
std::optional<size_t> SourceFile::BodyAround(size_t token, size_t first) const {
  std::optional<size_t> body;
  for (size_t at = token; at != kNone && at >= first; at = tokens_[at].enclosing) {
    if (tokens_[at].text == "{") body = at;
  }
  return body;
}

// The body of the function that a lambda stands in, which debug information does not give.
size_t SourceFile::OutermostBody(size_t opening) const {
  for (size_t at = opening; at != kNone && at > 0; at = tokens_[at].enclosing) {
    if (tokens_[at].closing != kNone &&
        IsOneOf(tokens_[at - 1].text, {")", "const", "noexcept", "override", "final"})) {
      opening = at;
    }
  }
  return opening;
}

SourceFile::Run SourceFile::HeadOf(size_t opening) const {
  return {statement_starts_[tokens_[opening].statement], opening + 1};
}

bool SourceFile::IsWrapper(Run head, Run body) const {
  if (tokens_[body.end - 1].statement - tokens_[head.begin].statement > kMostWrapperStatements + 1)
    return false;
  bool is_inline = sort_ == SourceSort::kHeader;
  bool indirect = false;
  for (size_t i = head.begin; i < body.end; ++i) {
    const StringRef token = tokens_[i].text;
    is_inline |= token == "inline";
    indirect |= IsOneOf(token, {"*", "&", "["});
    const bool opens_lambda =
        i > body.begin && token == "{" &&
        (tokens_[i - 1].text == "]" || StringRef(Code(HeadOf(i))).contains("]("));
    if (opens_lambda || IsOneOf(token, {"for", "while"})) return false;
  }
  return is_inline && indirect;
}

const SourceFile::Statement& SourceFile::FunctionAt(size_t opening, bool is_lambda) const {
  const auto [known, added] = functions_.try_emplace({opening, is_lambda});
  Statement& function = known->second;
  if (!added) return function;
  const Run head = HeadOf(opening);
  const Run body{opening, EndOfBraces(opening)};
  function.body_digest = Digest(body);
  function.head = Code(is_lambda ? HeadOf(OutermostBody(opening)) : head).substr(0, kMaxHeadBytes);
  for (size_t i = head.begin; i < head.end; ++i)
    function.in_virtual |= IsOneOf(tokens_[i].text, {"virtual", "override", "final"});
  function.in_wrapper = !is_lambda && !function.in_virtual && IsWrapper(head, body);
  return function;
}

std::string_view SourceFile::Line(uint64_t line) const {
  if (line == 0 || line > line_starts_.size()) return {};
  const std::string_view rest = std::string_view(text_).substr(line_starts_[line - 1]);
  return rest.substr(0, rest.find('\n'));
}

SourceFile::Statement SourceFile::StatementAt(Place place) const {
  const size_t first = place.function_line == 0 ? tokens_.size() : TokenAt(place.function_line);
  size_t token = TokenAt(place.line, place.column);
  // Code that the optimizer has merged from several lines has none.
  if (place.line == 0) {
    for (token = first; token < tokens_.size() && !EndsStatement(tokens_[token].text);) ++token;
  }
  if (token >= tokens_.size()) return {};
  if (const std::optional<size_t> body =
          sort_ == SourceSort::kAssembly ? std::nullopt : BodyAround(token, first)) {
    Statement statement = FunctionAt(*body, place.in_lambda);
    // The lambdas of one function share a name, so their statements are counted together.
    const size_t counted_from = place.in_lambda ? OutermostBody(*body) : *body;
    statement.name = statements_.NameOf(tokens_[token].statement, tokens_[counted_from].statement);
    return statement;
  }
  Statement statement;
  if (place.line == 0) return statement;
  statement.name = lines_.NameOf(place.line - 1, std::max<uint64_t>(place.function_line, 1) - 1);
  const StringRef word = tokens_[TokenAt(place.line)].text;
  statement.in_wrapper = sort_ == SourceSort::kHeader && place.line == place.function_line &&
                         word.size() > 1 && word == word.upper();
  return statement;
}

}  // namespace racegate::reports
