// A libFuzzer target for all the parsing that is ours, which is everything after LLVM's assembler.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "analyzer/instrument/assembly/a64_marks.h"
#include "analyzer/instrument/assembly/line_events.h"
#include "analyzer/instrument/assembly/macros.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/source_lines.h"
#include "analyzer/instrument/assembly/x86_operands.h"
#include "analyzer/instrument/assembly/x86_rewriter.h"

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
    statement.att = statement.instruction;
  }
  const Listing listing{.statements = statements, .files = {}, .errors = {}};
  a64::EffectOf(listing);
  a64::MarkFunctions(listing, "1");
  for (const x86::Setting setting : {x86::Setting::kFile, x86::Setting::kNakedFunction}) {
    if (x86::Rewrite(statements, setting).code.size() != statements.size()) std::abort();
  }
}

void FuzzOperands(std::string_view text) {
  using Form = Operand::Form;
  const std::vector<Operand> operands = {{.code = "r", .is_output = true, .bits = 32},
                                         {.code = "w", .bits = 64},
                                         {.form = Form::kMemory, .code = "m"},
                                         {.form = Form::kNumber, .code = "i", .number = INT64_MIN},
                                         {.code = "0", .tied_to = 0},
                                         {.form = Form::kLabel, .code = "i"}};
  ExpandForA64(text, operands);
  x86::StandIns stand_ins(text, operands, {}, /*is_intel=*/false);
  Expand(text, 1, [&](size_t index, char modifier) { return stand_ins.Spell(index, modifier); });
  stand_ins.Restore(text);
}

}  // namespace
}  // namespace racegate::assembly

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace assembly = racegate::assembly;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  assembly::FuzzStatements(text);
  assembly::FuzzOperands(text);
  assembly::MacrosOf(text);
  assembly::SpellLineEvents(assembly::WithLineEvents(
      text, static_cast<assembly::Processor>(size % 2), racegate::records::LineRole::kInFile,
      [](const auto& statement) { return assembly::SourceLine{0, statement.line}; }));
  const uint64_t positions[] = {7, size / 2, size * 2, 0};
  assembly::SourceFile(std::string(text)).LinesOf(text, size % 4, size % 9, positions);
  return 0;
}
