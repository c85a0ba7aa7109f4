#include "analyzer/instrument/assembly/operands.h"

#include "analyzer/instrument/assembly/macros.h"
#include "analyzer/instrument/assembly/source_lines.h"
#include "gtest/gtest.h"

namespace racegate::assembly {
namespace {

using Form = Operand::Form;

std::string Bind(std::string_view text, const std::vector<Operand>& operands,
                 const std::vector<std::string>& unavailable = {}) {
  const std::optional<A64Binding> binding = A64Binding::Make(text, operands, unavailable);
  if (!binding) return "no binding";
  return Expand(text, 0,
                [&](size_t index, char modifier) { return binding->Spell(index, modifier); })
      .value_or("no text");
}

std::vector<std::string> AllBut(int kept) {
  std::vector<std::string> names;
  for (int i = 0; i <= 30; ++i) {
    if (i != kept) names.push_back("{x" + std::to_string(i) + "}");
  }
  return names;
}

TEST(Operands, AvoidsRegistersThatAreClobberedFixedOrNamed) {
  const std::vector<Operand> operands = {{.code = "r", .is_output = true, .bits = 32},
                                         {.code = "{x2}", .bits = 64},
                                         {.form = Form::kMemory, .code = "Q"},
                                         {.code = "0", .tied_to = 0},
                                         {.code = "w", .bits = 128}};
  EXPECT_EQ(Bind("W1 ${0:w} $1 $2 $3 ${4:q} $4.4s", operands, {"{x0}", "{v0}"}),
            "W1 w3 x2 [x4] x3 q1 v1.4s");
}

TEST(Operands, SharesARegisterOnlyWhereTheCompilerMay) {
  int value = 0;
  std::vector<Operand> operands = {{.code = "r", .is_output = true, .bits = 64},
                                   {.code = "r", .bits = 64, .value = &value}};
  EXPECT_EQ(Bind("$0 $1", operands, AllBut(7)), "x7 x7");
  operands[0].early_clobber = true;
  EXPECT_EQ(Bind("$0 $1", operands, AllBut(7)), "no binding");
}

TEST(Operands, SpellsNumbers) {
  const std::vector<Operand> operands = {{.form = Form::kNumber, .code = "i", .number = 5},
                                         {.form = Form::kNumber, .code = "i", .number = 0}};
  EXPECT_EQ(Bind("#$0 ${0:n} ${1:w} $$ $(a$|b$)", operands), "#5 -5 wzr $ a");
  EXPECT_EQ(Bind("$2", operands), "no binding");
}

TEST(Macros, FindsTheOutermostDefinitions) {
  const Macros macros = MacrosOf("nop\n.macro a, x\n.macro b\n.endm\n.endm\n.macro c; nop; .endm");
  EXPECT_EQ(macros, (Macros{{"a", ".macro a, x\n.macro b\n.endm\n.endm\n"},
                            {"c", ".macro c; nop; .endm\n"}}));
}

TEST(SourceFile, FindsEachLineAndDistrustsAMismatch) {
  const std::string text =
      "void f() {\r\n  asm(  // \"a comment\"\r\n \"ldr x0, [x1]\\n\\t\"\r\n /* gap */\r\n"
      " \"str x0, [x2]\\n\"\r\n \"ret\");";
  const SourceFile file(text);
  const std::vector<uint64_t> positions = {500 + text.find("\"ldr"), 500 + text.find("\\t"),
                                           500 + text.find("ret")};
  EXPECT_EQ(file.LinesOf("ldr x0, [x1]\n\tstr x0, [x2]\nret", 2, 3, positions),
            (std::vector<uint32_t>{3, 5, 6}));
  EXPECT_EQ(file.LinesOf("ldr x0, [x1]\n\tnop\nret", 2, 3, positions),
            (std::vector<uint32_t>{3, 0, 6}));
}

}  // namespace
}  // namespace racegate::assembly
