// What the control flow of x86-64 assembly says about each of its statements.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_FLOW_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_FLOW_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::x86 {

enum class Setting : uint8_t {
  kFile,
  kStatement,  // In a function that has a shadow frame.
  kNakedFunction,
};

struct Node {
  bool is_code = false;  // An instruction, or numbers that control reaches.
  size_t function = 0;
  std::optional<size_t> target;  // The label of a direct branch, if the text defines it.
  // From rsp to the return address, where that is known and there is no shadow frame.
  std::optional<int64_t> depth;
};

// It lasts from a global or typed label to the next. A statement is one as well.
struct Function {
  size_t begin = 0;  // Just after that label.
  // The program counts on the size of some of its code, so no hook may go inside.
  bool is_rigid = false;
  bool is_rigid_from_start = false;  // Nor at `begin`.
};

struct Flow {
  std::vector<Node> nodes;
  std::vector<Function> functions;
};

Flow AnalyzeFlow(std::span<const Statement> statements, Setting setting);

// A call or any kind of jump, by its mnemonic in Intel syntax.
bool Branches(std::string_view mnemonic);

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_FLOW_H_
