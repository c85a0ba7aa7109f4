// From addresses in binaries to functions, source lines and global variables.

#ifndef RACEGATE_REPORTS_SOURCES_SYMBOLIZER_H_
#define RACEGATE_REPORTS_SOURCES_SYMBOLIZER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

struct Module {
  std::string path;
  std::string build_id;
  std::string processor;
  uint64_t bias = 0;
  uint64_t end = 0;
};

struct Global {
  std::string name;
  std::string file;  // The name of the file that defines it, if known.
  uint64_t offset = 0;
  uint64_t size = 0;
};

class Symbolizer {
 public:
  virtual ~Symbolizer() = default;

  // The frames of one instruction, innermost first; at least one.
  virtual std::vector<SharedFrame> Code(const Module& module, uint64_t offset) = 0;
  virtual std::optional<Global> Data(const Module& module, uint64_t offset) = 0;

  // One for many addresses, which reads no source file and keeps its problems to itself.
  virtual Symbolizer& WithoutSources() { return *this; }

  // Why some frames have no names or lines, in sentences.
  virtual std::set<std::string> Problems() const = 0;
};

// Names a frame that has no line, by its offset in its function or else in its module.
void NameByOffset(Frame& frame, uint64_t offset);

// Reads ELF and DWARF from this machine's files only, and nothing before it is asked.
std::unique_ptr<Symbolizer> MakeSymbolizer();

// Where Debian keeps a foreign processor's libraries; empty for this machine's own.
std::string EmulatorRoot(const std::string& processor);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_SYMBOLIZER_H_
