// A libFuzzer target for all the parsing that is ours, which is everything after LLVM's assembler.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "analyzer/instrument/assembly/a64_rewriter.h"
#include "analyzer/instrument/assembly/macros.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/source_lines.h"
#include "analyzer/instrument/assembly/x86.h"

namespace racegate::assembly {
namespace {

void FuzzStatements(std::string_view text) {
  std::vector<Statement> statements;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    Statement& statement = statements.emplace_back(Statement::FromLine(line));
    // As if the disassembler had decoded the word.
    if (statement.kind == Statement::Kind::kWord) {
      statement.instruction = Trim(std::string_view(statement.text).substr(5));
    }
  }
  for (const bool is_block : {false, true}) {
    if (a64::Rewrite(statements, is_block).code.size() != statements.size()) std::abort();
  }
  if (x86::RewriteFile(statements).code.size() != statements.size()) std::abort();
  x86::SummarizeBlock(statements);
}

void FuzzOperands(std::string_view text) {
  using Form = Operand::Form;
  const std::vector<Operand> operands = {{.code = "r", .is_output = true, .bits = 32},
                                         {.code = "w", .bits = 64},
                                         {.form = Form::kMemory, .code = "m"},
                                         {.form = Form::kNumber, .code = "i", .number = INT64_MIN},
                                         {.code = "0", .tied_to = 0},
                                         {.form = Form::kLabel, .code = "i"}};
  if (const std::optional<A64Binding> binding = A64Binding::Make(text, operands, {})) {
    Expand(text, 0, [&](size_t index, char modifier) { return binding->Spell(index, modifier); });
  }
  Expand(text, 1, [&](size_t index, char modifier) {
    return SpellForX86(operands, index, modifier, /*intel=*/false);
  });
}

}  // namespace
}  // namespace racegate::assembly

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace assembly = racegate::assembly;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  assembly::FuzzStatements(text);
  assembly::FuzzOperands(text);
  assembly::MacrosOf(text);
  const uint64_t positions[] = {7, size / 2, size * 2, 0};
  assembly::SourceFile(std::string(text)).LinesOf(text, size % 4, size % 9, positions);
  return 0;
}
