#include "analyzer/instrument/assembly/operands.h"

#include "analyzer/instrument/assembly/macros.h"
#include "analyzer/instrument/assembly/source_lines.h"
#include "gtest/gtest.h"

namespace racegate::assembly {
namespace {

using Form = Operand::Form;

std::string Bind(std::string_view text, const std::vector<Operand>& operands) {
  return ExpandForA64(text, operands).value_or("no text");
}

TEST(Operands, AvoidsRegistersThatAreFixedOrNamed) {
  const std::vector<Operand> operands = {{.code = "r", .is_output = true, .bits = 32},
                                         {.code = "{x2}", .bits = 64},
                                         {.form = Form::kMemory, .code = "Q"},
                                         {.code = "0", .tied_to = 0},
                                         {.code = "w", .bits = 128}};
  EXPECT_EQ(Bind("W1 ${0:w} $1 $2 $3 ${4:q} $4.4s d0", operands), "W1 w0 x2 [x3] x0 q1 v1.4s d0");
}

TEST(Operands, SpellsNumbers) {
  const std::vector<Operand> operands = {{.form = Form::kNumber, .code = "i", .number = 5},
                                         {.form = Form::kNumber, .code = "i", .number = 0}};
  EXPECT_EQ(Bind("#$0 ${0:n} ${1:w} $$ $(a$|b$)", operands), "#5 -5 wzr $ a");
  EXPECT_EQ(Bind("$2", operands), "no text");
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
