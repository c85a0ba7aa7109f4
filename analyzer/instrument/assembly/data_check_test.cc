#include "analyzer/instrument/assembly/data_check.h"

#include <string>

#include "analyzer/instrument/assembly/whole_file.h"
#include "gtest/gtest.h"

namespace racegate::assembly {
namespace {

const Lister& ListerOf(Processor processor) {
  static const Lister a64(Processor::kAArch64);
  static const Lister x86(Processor::kX86_64);
  return processor == Processor::kAArch64 ? a64 : x86;
}

// Compares the text with itself, once with nothing and once with a nop in place of each '@'.
bool NopsChangeData(const std::string& text, Processor processor = Processor::kAArch64) {
  const std::string plain = ReplaceAll(text, "@", "");
  const std::string error =
      CheckData(ListerOf(processor), {.text = plain}, ReplaceAll(text, "@", "nop;"));
  EXPECT_TRUE(error.empty() || error.find("would change its data") != error.npos) << error;
  return !error.empty();
}

std::string CheckRewriter(const std::string& text) {
  const Lister& lister = ListerOf(Processor::kAArch64);
  const Source source = {.text = text, .name = "kernel.S"};
  return CheckData(lister, source, InstrumentFile(Processor::kAArch64, lister.List(source)));
}

TEST(DataCheck, FindsCodeInADataSection) {
  for (const Processor processor : {Processor::kAArch64, Processor::kX86_64}) {
    EXPECT_TRUE(NopsChangeData(".section .rodata; t: @.byte 2, 3, 5, 7", processor));
    EXPECT_TRUE(NopsChangeData(".data; .long 1; @.long 2", processor));
    EXPECT_TRUE(NopsChangeData(".data; t: @.incbin \"table\"", processor));
  }
}

TEST(DataCheck, FindsCodeInATableAmongInstructions) {
  for (const std::string use : {"adr x0, t", "ldr x0, t", "ldr d0, t", "adrp x0, t", "ldr x0, =t",
                                ".globl t", ".data; .quad t; .text"}) {
    EXPECT_TRUE(NopsChangeData(use + "; ret; t: @.word 1, 2; ret")) << use;
    EXPECT_TRUE(NopsChangeData("t: .word 1; @.word 0; " + use + "; ret")) << use;
    EXPECT_FALSE(NopsChangeData("@" + use + "; @ret; t: .word 1, 2; @ret")) << use;
  }
}

TEST(DataCheck, FindsOneChangedByte) {
  const Lister& lister = ListerOf(Processor::kAArch64);
  EXPECT_NE(CheckData(lister, {.text = ".data; .ascii \"abc\""}, ".data; .ascii \"abd\""), "");
  EXPECT_NE(CheckData(lister, {.text = "ldr x0, =0x12345678"}, "ldr x0, =0x12345679"), "");
}

TEST(DataCheck, AllowsWhatRightlyFollowsTheSizeOfCode) {
  for (const char* text :
       {"adr x0, t; 1: @ret; t: .hword t - 1b, 5",
        "1: @ret; 2:; .data; .word (2b - 1b) / 4, 1b - .",
        "1: @ret; .set size, . - 1b; .data; .quad size; .uleb128 size",
        "adr x0, t; @ret; t: .byte 1; .p2align 4, 0xff; ret",
        "adr x0, t; ldr x1, =0x1122334455; ldr w2, =0x11223344; @ret; t: .word 1",
        ".cfi_startproc; @ret; .cfi_endproc", "1: @.word 0xf9400020; b 1b",
        ".globl f; .type f, %function; f: @.word 0xf9400020; adr x0, f"}) {
    EXPECT_FALSE(NopsChangeData(text)) << text;
  }
}

TEST(DataCheck, AgreesWithTheListingOnEverySpellingOfData) {
  for (const std::string section : {".data", ".text"}) {
    EXPECT_EQ(CheckRewriter("f: ldr x0, [x1]; adr x0, t; ret; " + section + R"(; t:
        .byte 'a', -1; .2byte 1; .dc.w 2; .int 3; .dword 4; .octa 5; .float 1.5; .double 2.5
        .uleb128 1, 300, t - t; .sleb128 -200; .ascii "a;b"; .string "c"; .fill 3, 2, 7; .space 3, 9
        .set n, 6; .word n * 2; .align 3; .byte 1; .balign 4, 5; .zero 2; .dcb.w 2, 8)"),
              "");
  }
}

TEST(DataCheck, ComparesAStatementThatNeedsItsSurroundings) {
  const Lister& lister = ListerOf(Processor::kAArch64);
  const std::string code = "b.eq .Lelsewhere; mov x0, #set_elsewhere; adr x1, 1f; ret; 1: ";
  const std::string plain = code + ".byte 1";
  EXPECT_EQ(CheckData(lister, {.text = plain, .is_block = true}, "nop; " + plain), "");
  EXPECT_NE(CheckData(lister, {.text = plain, .is_block = true}, code + "nop; .byte 1"), "");
}

TEST(DataCheck, RefusesADistanceThatHooksMakeTooLong) {
  const auto check = [](const std::string& load, const std::string& entry, int stores) {
    return CheckRewriter(
        "adr x9, t; " + load + " w0, [x9]; add x9, x9, w0, sxtw; br x9; t: " + entry +
        "; .p2align 2; 1: .rept " + std::to_string(stores) + "; str x1, [x2]; .endr; 2: ret");
  };
  // A store and its hook take 44 bytes.
  EXPECT_EQ(check("ldrh", ".hword 2f - t", 1400), "");
  EXPECT_NE(check("ldrh", ".hword 2f - t", 1500).find("from 6004 to 66004"), std::string::npos);
  EXPECT_EQ(check("ldrsh", ".hword 2f - t", 700), "");
  EXPECT_NE(check("ldrsh", ".hword 2f - t", 800), "");
  EXPECT_NE(check("ldrsh", ".hword t - 2f", 800), "");
  EXPECT_EQ(check("ldrb", ".byte (2f - t) / 4", 20), "");
  EXPECT_NE(check("ldrb", ".byte (2f - t) / 4", 30), "");
  // The linker checks a distance between sections.
  EXPECT_EQ(CheckRewriter("1: ldr x0, [x1]; .data; .hword 1b - ., elsewhere"), "");
}

TEST(DataCheck, RefusesATableThatTheRewriterTakesForCode) {
  // The words run into an instruction that has no label. 0xf9400020 is ldr x0, [x1].
  EXPECT_TRUE(CheckRewriter("adr x0, table; ret; table: .word 0xf9400020; ret")
                  .starts_with("instrumenting kernel.S would change its data at table in section "
                               ".text."));
  EXPECT_EQ(CheckRewriter("adr x0, table; ret; table: .word 0xf9400020; f: ret"), "");
}

}  // namespace
}  // namespace racegate::assembly
