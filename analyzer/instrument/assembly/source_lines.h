// Finds the source line of each line of an asm statement.
//
// Debug information has one location for the whole statement. Clang also notes where each line of
// the text starts, as positions whose differences are distances in the file. So the file is read
// again, and a line is believed only if the same word stands there.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_SOURCE_LINES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_SOURCE_LINES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace racegate::assembly {

class SourceFile {
 public:
  explicit SourceFile(std::string text);

  // For each line of `assembly`, its line in this file, or zero. The statement is at `line` and
  // `column`, and `positions` are the operands of its !srcloc.
  std::vector<uint32_t> LinesOf(std::string_view assembly, uint32_t line, uint32_t column,
                                std::span<const uint64_t> positions) const;

 private:
  std::string text_;
  std::vector<size_t> line_starts_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_SOURCE_LINES_H_
