// The machine code of one ELF file, and what its symbols and its unwind table say about it.

#ifndef RACEGATE_REPORTS_SOURCES_CODE_FILE_H_
#define RACEGATE_REPORTS_SOURCES_CODE_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/disassembly/disassembler.h"

namespace racegate::reports {

struct CodeSpan {
  bool Contains(uint64_t offset) const { return begin <= offset && offset < end; }
  uint64_t size() const { return end - begin; }

  uint64_t begin = 0;
  uint64_t end = 0;
};

struct CodeSymbol {
  CodeSpan span;  // Empty if it has no size.
  std::string_view name;
  bool is_label = false;  // Local, and with no type.
};

// Each part is read when it is first asked for.
class CodeFile {
 public:
  // Null unless that is an ELF file for AArch64 or x86-64.
  static std::unique_ptr<CodeFile> Open(const std::string& path);
  ~CodeFile();

  bool is_arm() const { return is_arm_; }

  // Each of these is in the order of addresses.
  std::vector<CodeSpan> Sections() const;
  const std::vector<CodeSymbol>& Symbols();
  const std::vector<CodeSpan>& UnwoundFunctions();

  // From there to the end of its section; empty if that is no code.
  std::string_view BytesFrom(uint64_t offset) const;
  std::optional<disassembly::Instruction> InstructionAt(uint64_t offset);

 private:
  struct Object;

  explicit CodeFile(std::unique_ptr<Object> object);

  std::unique_ptr<Object> object_;
  bool is_arm_;
  disassembly::Disassembler disassembler_;
  std::optional<std::vector<CodeSymbol>> symbols_;
  std::optional<std::vector<CodeSpan>> unwound_;
};

// Null if none of those, which are in order, holds the offset.
const CodeSpan* SpanAround(const std::vector<CodeSpan>& spans, uint64_t offset);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_CODE_FILE_H_
