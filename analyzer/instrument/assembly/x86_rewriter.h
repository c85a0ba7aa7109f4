// Puts hooks into x86-64 assembly. Its instructions differ in length, so they cannot be patched in
// place as AArch64's are.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_REWRITER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_REWRITER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/instrument/assembly/effect.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/instrument/assembly/x86_flow.h"

namespace racegate::assembly::x86 {

struct Rewritten {
  Effect effect = Effect::kNone;
  // For each statement, the whole lines that replace it. Labels that were added begin with ".Ltmp",
  // as LLVM's own do.
  std::vector<std::string> code;
  // Some code is unseen and has no room for a hook, so that must be said when the program starts.
  bool has_unhooked_gap = false;
};

inline constexpr std::string_view kUnhookedGap =
    "x86-64 assembly that counts on the size of its own code";

// Without `checks_accesses`, only atomics, fences and calls get hooks.
Rewritten Rewrite(std::span<const Statement> statements, Setting setting,
                  std::span<const Operand> operands = {}, bool checks_accesses = true);

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_REWRITER_H_
