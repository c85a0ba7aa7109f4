// Names the statements of a source file in a way that outlives edits elsewhere in it.
//
// The text is cut at semicolons and braces, without its comments and blanks. A statement is named
// by its own text, by the heads of the namespaces, classes and function around it, and by how many
// statements with that same text and scope precede it. So two statements of a file never share a
// name, even where macros mislead the scan, and no name depends on the compiler or its options.

#ifndef RACEGATE_REPORTS_SOURCE_FILE_H_
#define RACEGATE_REPORTS_SOURCE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace racegate::reports {

class SourceFile {
 public:
  struct Statement {
    uint64_t name = 0;
    std::string_view scope;  // Such as "namespacenn{voidAdd(intn){".
  };

  // In assembly, each line is a statement and each named label starts a scope.
  SourceFile(std::string text, bool assembly);

  // Lines and columns count from 1, and column 0 is unknown.
  std::string_view Line(uint64_t line) const;
  Statement StatementAt(uint64_t line, uint64_t column) const;

 private:
  class Scanner;

  struct Span {
    size_t end;  // Past its last character. It begins where the one before it ends.
    uint64_t name;
    size_t scope;
  };

  std::string text_;
  std::vector<size_t> line_starts_;
  std::vector<Span> spans_;
  std::vector<std::string> scopes_;
};

// A hash that is the same on every machine and in every release.
uint64_t StableHash(std::string_view text, uint64_t seed = 0);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCE_FILE_H_
