// Puts a hook beside each AArch64 instruction that needs one, and repairs the branches over them.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_REWRITER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_REWRITER_H_

#include <span>

#include "analyzer/instrument/assembly/rewritten.h"
#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::a64 {

// `is_block` tells an asm statement inside a function from a file's worth of functions. In a block,
// the caller replaces kSitePlaceholder; elsewhere each hook is its own site.
// Without `checks_accesses`, only atomics and fences get hooks.
Rewritten Rewrite(std::span<const Statement> statements, bool is_block,
                  bool checks_accesses = true);

}  // namespace racegate::assembly::a64

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_REWRITER_H_
