#include "analyzer/instrument/assembly/source_text.h"

#include <string>

#include "analyzer/instrument/assembly/line_events.h"
#include "gtest/gtest.h"

namespace racegate::assembly {
namespace {

std::string Split(std::string_view text, Processor processor = Processor::kAArch64) {
  std::string result;
  for (const WrittenStatement& each : SplitStatements(text, processor)) {
    result.append(each.file).append(std::to_string(each.line)).append("<").append(each.word);
    result.append("|").append(each.text) += ">";
  }
  return result;
}

TEST(SourceText, CommentsAndStringsHideSeparators) {
  EXPECT_EQ(Split("mov x0, #';' // a; b\n/* c\n; */ .ascii \"\\\";//\"; # d; e\nnop /* f */"),
            "1<mov|mov x0, #';'>3<.ascii|.ascii \"\\\";//\">4<nop|nop>");
  EXPECT_EQ(Split("nop # a; b", Processor::kX86_64), "1<nop|nop>");
  EXPECT_EQ(Split("1: # a; b"), "1<|1:>");
}

TEST(SourceText, TheWordFollowsTheLabels) {
  EXPECT_EQ(Split("1: row${:uid}:\"a b\" : .rept 2"), "1<.rept|1: row${:uid}:\"a b\" : .rept 2>");
  EXPECT_EQ(Split("load :lo12:table"), "1<load|load :lo12:table>");
}

TEST(SourceText, FollowsLineMarkers) {
  EXPECT_EQ(Split("# 7 \"a.h\" 1\nnop\n# no marker\nret"), "a.h7<nop|nop>a.h9<ret|ret>");
}

TEST(LineEvents, EncloseInstructionsCallsAndRepeats) {
  const std::string text =
      WithLineEvents(".macro m\nnop // n\n.endm\n.rept 2\nm\n.endr\n.byte 1", Processor::kAArch64,
                     records::LineRole::kInFile,
                     [](const WrittenStatement& each) { return SourceLine{9, each.line}; });
  EXPECT_EQ(ReplaceAll(text, kLineDirective, "@"),
            ".macro m\n@ 9,2,1; nop; @ 9,2,0 // n\n.endm\n@ 9,4,1; .rept 2\n@ 9,5,1; m; @ 9,5,0\n"
            ".endr; @ 9,4,0\n.byte 1");
}

}  // namespace
}  // namespace racegate::assembly
