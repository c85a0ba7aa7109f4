#include "analyzer/instrument/assembly/a64_marks.h"

#include <string>

#include "gtest/gtest.h"

namespace racegate::assembly::a64 {
namespace {

Listing List(std::string_view text, bool is_block = true) {
  static const Lister lister(Processor::kAArch64);
  return lister.List({.text = text, .is_block = is_block});
}

TEST(A64Marks, AStatementWithNoAccessHasNoEffect) {
  for (const char* text :
       {"fmla v0.4s, v1.4s, v2.4s", "1: subs x0, x0, #1; b.ne 1b; b 2f; 2:", "prfm pldl1keep, [x0]",
        ".inst 0xd503201f", "nop; .pushsection .rodata; .word 0xf9400020; .popsection"}) {
    EXPECT_EQ(EffectOf(List(text)), Effect::kNone) << text;
  }
}

TEST(A64Marks, WhatIsNotUnderstoodMaySynchronize) {
  EXPECT_EQ(EffectOf(List("ldr x0, [x1]; .word 0xf9400020")), Effect::kAccesses);
  for (const char* text : {"ldar x0, [x1]", "dmb ish", "bl f", "b elsewhere", "br x0", "svc #0",
                           "unknown_macro", ".byte 0x20, 0, 0x40, 0xf9"}) {
    EXPECT_EQ(EffectOf(List(text)), Effect::kSynchronizes) << text;
  }
}

TEST(A64Marks, OnlySectionsOfCodeAreMarked) {
  const Marks marks = MarkFunctions(
      List(".data; .word 1; .section .text.f,\"ax\"; .if 2f - 1f; .endif; 1: ret; 2:", false), "1");
  EXPECT_NE(marks.before.find(".text.f"), std::string::npos);
  EXPECT_EQ(marks.before.find(".data"), std::string::npos);
  EXPECT_EQ(MarkFunctions(List(".symver f, f@V1", false), "1").before, "");
}

TEST(A64Marks, AStatementMustReturnToItsSection) {
  EXPECT_TRUE(EndsWhereItBegan(List(".subsection 1; nop; .previous")));
  EXPECT_FALSE(EndsWhereItBegan(List(".subsection 1; nop")));
}

}  // namespace
}  // namespace racegate::assembly::a64
