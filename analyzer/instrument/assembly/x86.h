// x86-64 assembly is not followed. It is only sorted into what touches nothing, what touches an
// "m" operand, whose address the compiler knows, and what is unseen.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/instrument/assembly/rewritten.h"
#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::x86 {

inline constexpr std::string_view kUnseenHook =
    "leaq -128(%rsp), %rsp\n"
    "callq *__racegate_asm_unseen@GOTPCREL(%rip)\n"
    "leaq 128(%rsp), %rsp\n";

struct OperandAccess {
  size_t operand = 0;
  int64_t offset = 0;
  uint32_t size = 0;  // Zero for the whole operand.
  bool writes = false;
  bool atomic = false;
  bool may_be_skipped = false;  // A branch before it may lead past it.
};

struct BlockSummary {
  std::vector<OperandAccess> accesses;
  std::vector<std::string> callees;  // The operands of calls and jumps that may leave it.
  bool branches = false;
  bool calls = false;
  bool fences = false;
  bool fences_loads = false;
  bool fences_stores = false;
  bool unseen = false;
};

// Memory operands are spelled as OperandSymbol() does.
BlockSummary SummarizeBlock(std::span<const Statement> statements);

// Puts a hook before the first access or fence of each stretch of code between labels, and
// before each call or jump that may leave the file.
Rewritten RewriteFile(std::span<const Statement> statements);

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_H_
