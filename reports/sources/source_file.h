// Names the statements of a source file in a way that outlives edits elsewhere in it.
//
// Nothing here parses: the compiler says which function a place is in, and on which line that
// begins. A statement is the tokens around the place, up to the nearest semicolons or braces. It is
// named by those, and by how many statements of its function before it have the same ones. Where no
// braces of the function are around the place, as in assembly, its line is the statement.
//
// A wrapper, such as `vstore(pointer, value)` or `Tensor::Set(index, value)`, is a function that
// touches whatever memory its caller picks. We take for one a function that is in a header or is
// declared inline, uses a pointer, a reference or a subscript, and is short, with no loop or
// lambda. A virtual one is none: its caller is a scheduler, and differs from thread to thread. The
// body of a function that a macro defines is out of sight, and in a header it is taken for a
// wrapper's.

#ifndef RACEGATE_REPORTS_SOURCES_SOURCE_FILE_H_
#define RACEGATE_REPORTS_SOURCES_SOURCE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "llvm/ADT/StringRef.h"
#include "reports/sources/tokens.h"

namespace racegate::reports {

// For one thread at a time.
class SourceFile {
 public:
  // As debug information gives it. Lines and columns count from 1, and 0 is unknown.
  struct Place {
    uint64_t line = 0;
    uint64_t column = 0;
    uint64_t function_line = 0;
    bool in_lambda = false;
  };

  struct Statement {
    uint64_t name = 0;
    uint64_t body_digest = 0;  // Changes with any token of the function; 0 if that is out of sight.
    std::string head;  // Such as "voidAdd(intn){". A lambda has that of the function around it.
    bool in_wrapper = false;
    bool in_virtual = false;
  };

  SourceFile(std::string text, SourceSort sort);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;

  std::string_view text() const { return text_; }
  uint64_t digest() const { return digest_; }  // Changes with any token.

  std::string_view Line(uint64_t line) const;
  Statement StatementAt(Place place) const;

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Token {
    llvm::StringRef text;
    size_t statement = 0;      // Its index in `statements_`.
    size_t closing = kNone;    // For an opening brace that has one.
    size_t enclosing = kNone;  // The innermost opening brace around it.
    bool is_directive = false;
  };

  // Tokens, by their indexes.
  struct Run {
    size_t begin;
    size_t end;
  };

  // Pieces of text, among which some are alike.
  class Pieces {
   public:
    void Add(uint64_t hash);
    // Its hash, mixed with the number of its like from piece `first` on.
    uint64_t NameOf(size_t piece, size_t first) const;

   private:
    std::vector<uint64_t> hashes_;
    std::unordered_map<uint64_t, std::vector<size_t>> alike_;
  };

  void Tokenize();
  void FindStatements();
  size_t TokenAt(uint64_t line, uint64_t column = 0) const;
  std::string Code(Run run) const;
  uint64_t Digest(Run run) const;
  size_t EndOfBraces(size_t opening) const;
  std::optional<size_t> BodyAround(size_t token, size_t first) const;
  size_t OutermostBody(size_t opening) const;
  Run HeadOf(size_t opening) const;
  bool IsWrapper(Run head, Run body) const;
  const Statement& FunctionAt(size_t opening, bool is_lambda) const;

  std::string text_;
  SourceSort sort_;
  std::vector<size_t> line_starts_;
  std::vector<Token> tokens_;
  std::vector<size_t> statement_starts_;
  Pieces statements_;
  Pieces lines_;
  uint64_t digest_ = 0;
  // What all statements in a body share, by its opening brace and whether it is a lambda's.
  mutable std::map<std::pair<size_t, bool>, Statement> functions_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_SOURCE_FILE_H_
