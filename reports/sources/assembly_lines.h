// The lines inside asm statements and assembler macros; see analyzer/records/assembly.h.

#ifndef RACEGATE_REPORTS_SOURCES_ASSEMBLY_LINES_H_
#define RACEGATE_REPORTS_SOURCES_ASSEMBLY_LINES_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/records/assembly.h"

namespace racegate::reports {

class AssemblyLines {
 public:
  struct Line {
    std::string_view file;
    uint32_t line;
    records::LineRole role;
  };

  explicit AssemblyLines(const std::string& binary);

  // The line of the instruction there, and then those of the macros' calls, if they are known.
  std::vector<Line> At(uint64_t offset) const;

 private:
  struct Opened {
    records::LineEvent event;
    size_t outer;  // An index among them, plus one.
  };
  struct Extent {
    uint64_t end;
    size_t opened;  // Likewise.
  };

  void Read(std::string_view events);

  std::vector<Opened> opened_;
  std::map<uint64_t, Extent> extents_;  // Of the lines with none inside them.
  std::map<uint32_t, std::string> files_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_ASSEMBLY_LINES_H_
