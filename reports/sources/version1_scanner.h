// How version 1 of the stored formats named statements. It serves only to match baselines of that
// version, so it must never change, not even to mend a fault.
//
// The text is cut at semicolons and braces, without its comments and blanks. A statement is named
// by its own text, by the heads of the namespaces, classes and function around it, and by how many
// statements with that same text and scope precede it. So two statements of a file never share a
// name, even where macros mislead the scan, and no name depends on the compiler or its options.
//
// A wrapper, such as `vstore(pointer, value)` or `Tensor::Set(index, value)`, is a function that
// touches whatever memory its caller picks. We take for one a function that is in a header or is
// declared inline, uses a pointer, a reference or a subscript, and is short, with no loop or
// lambda. A virtual one is none: its caller is a scheduler, and differs from thread to thread. The
// body of a function that a macro defines is out of sight, and in a header it is taken for a
// wrapper's.

#ifndef RACEGATE_REPORTS_SOURCES_VERSION1_SCANNER_H_
#define RACEGATE_REPORTS_SOURCES_VERSION1_SCANNER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "reports/sources/tokens.h"

namespace racegate::reports {

class Version1Scanner {
 public:
  struct Statement {
    uint64_t name = 0;
    bool in_wrapper = false;
    std::string_view text;  // With the blanks and comments before it.
  };

  // The text must outlive this. In assembly, each line is a statement and each named label starts
  // a scope.
  Version1Scanner(std::string_view text, SourceSort sort);

  // Lines and columns count from 1, and column 0 is unknown.
  Statement StatementAt(uint64_t line, uint64_t column) const;

 private:
  class Scanner;

  std::string_view Line(uint64_t line) const;

  struct Span {
    size_t end;  // Past its last character. It begins where the one before it ends.
    uint64_t name;
    size_t scope;
    bool in_wrapper = false;
  };

  std::string_view text_;
  std::vector<size_t> line_starts_;
  std::vector<Span> spans_;
  std::vector<std::string> scopes_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_VERSION1_SCANNER_H_
