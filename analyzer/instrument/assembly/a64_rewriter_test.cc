#include "analyzer/instrument/assembly/a64_rewriter.h"

#include <string>
#include <utility>

#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/whole_file.h"
#include "gtest/gtest.h"

namespace racegate::assembly::a64 {
namespace {

Listing List(const std::string& text) {
  static const Lister lister(Processor::kAArch64);
  return lister.List({.text = text, .name = "kernel.S"});
}

// The mnemonics of the instrumented file, with each hook as one word.
std::string Outline(const std::string& text) {
  const Listing listing = List(text);
  EXPECT_EQ(listing.errors, "");
  std::string code;
  for (const std::string& each : RewriteFunctions(Processor::kAArch64, listing).code) code += each;
  const Listing result = List(code);
  EXPECT_EQ(result.errors, "");

  std::string outline;
  std::string hook;
  for (const Statement& statement : result.statements) {
    const std::string_view instruction = statement.instruction;
    if (instruction.starts_with("stp\tx0, x1, [sp, #-496]")) hook = "HOOK";
    if (instruction.starts_with("stp\tx16, x17, [sp, #-496]")) hook = "CALL";
    if (hook.empty() && statement.kind == Statement::Kind::kWord) {
      outline += " word";
    } else if (hook.empty() && !instruction.empty()) {
      outline.append(" ").append(Words(instruction).mnemonic);
    } else if (instruction.starts_with("mov\tx1, #") && !hook.empty()) {
      if ((*ParseInteger(Words(instruction).operands[1]) & 15) == 11) hook = "UNSEEN";
    } else if (instruction.ends_with("[sp], #496")) {
      outline += " " + std::exchange(hook, "");
    }
  }
  return std::string(Trim(outline));
}

TEST(Rewriter, LeavesOnlyPrefetchesAndLinkerTablesAlone) {
  EXPECT_EQ(Outline("stp x29, x30, [sp, #-16]!; st1 {v8.2d}, [sp]; prfm pldl1keep, [x0]\n"
                    "ldr x0, [x0, :got_lo12:name]; ldr x0, [x29]"),
            "HOOK stp HOOK st1 prfm ldr HOOK ldr");
}

TEST(Rewriter, ChecksTheBranchesThatMayLeaveTheFile) {
  EXPECT_EQ(Outline("f: bl f; bl g; blr x1; cbz x0, g; cbz x0, f; b g"),
            "bl CALL bl CALL blr cbnz CALL b cbz CALL b");
}

TEST(Rewriter, PutsNothingInsideAnExclusiveSequence) {
  EXPECT_EQ(Outline("1: ldaxr w0, [x1]; add w0, w0, #1; stlxr w2, w0, [x1]; cbnz w2, 1b"),
            "HOOK ldaxr add stlxr HOOK cbnz");
}

TEST(Rewriter, EndsASequenceOnTheBranchThatLeavesIt) {
  EXPECT_EQ(Outline("1: ldaxr w0, [x1]; cbnz w0, 1b; stxr w2, w3, [x1]; cbnz w2, 1b"),
            "HOOK ldaxr cbz HOOK b stxr HOOK cbnz");
  EXPECT_EQ(Outline("ldxr w0, [x1]; cbz w0, 2f; ret; 2: stxr w2, w3, [x1]; ret"),
            "HOOK ldxr cbz HOOK ret stxr HOOK ret");
}

TEST(Rewriter, FollowsASequenceToEachOfItsStores) {
  EXPECT_EQ(Outline("ldxp x0, x1, [x2]; b.ne 2f; stxp w3, x4, x5, [x2]; ret\n"
                    "2: stxp w3, x0, x1, [x2]; ret"),
            "HOOK ldxp b.ne stxp HOOK ret stxp HOOK ret");
}

TEST(Rewriter, ASequenceThatHoldsAnAccessIsUnseen) {
  EXPECT_EQ(Outline("ldxr x0, [x1]; ldr x2, [x0]; stxr w3, x2, [x1]"), "UNSEEN ldxr ldr stxr HOOK");
  EXPECT_EQ(Outline("stxr w3, x2, [x1]"), "stxr UNSEEN");
}

TEST(Rewriter, TellsEncodedInstructionsFromData) {
  // 0xf9400020 is ldr x0, [x1].
  EXPECT_EQ(Outline("nop; .word 0xf9400020; ret; table: .word 0xf9400020"),
            "nop HOOK word ret word");
  EXPECT_EQ(Outline("bl abort; table: .word 0xf9400020"), "CALL bl word");
  EXPECT_EQ(Outline("b 1f; .word 0xf9400020; 1: .word 0xf9400020"), "b word HOOK word");
  EXPECT_EQ(Outline(".type f, %function; f: .word 0xf9400020"), "HOOK word");
  EXPECT_EQ(Outline("f: .word 0xf9400020; ret"), "HOOK word ret");
  EXPECT_EQ(Outline("nop; .data; .word 0xf9400020; ldr x0, [x1]; ret"), "nop");
  EXPECT_EQ(Outline("nop; .inst 0xffffffff"), "nop UNSEEN");
}

TEST(Rewriter, CommentsChangeNothing) {
  EXPECT_EQ(
      Outline("ret\ntable: // a label:\n# hash\n// ldr x0, [x1]\n/* block */ .word 0xf9400020"),
      "ret word");
  EXPECT_EQ(Outline("1: // again\nldar x0, [x1] // wait\n.word 0xf9400020 // load\ncbz x0, 1b"),
            "HOOK ldar HOOK HOOK word cbz");
}

TEST(Rewriter, AJumpComputedFromCodeSizeFreezesItsFunctionOnly) {
  EXPECT_EQ(Outline(".globl f, g; f: adr x9, 1f; add x9, x9, x2, lsl #2; br x9\n"
                    "1: str x0, [x1]; str x0, [x1, #8]; ret; g: str x0, [x1]"),
            "UNSEEN adr add br str str ret HOOK str");
  EXPECT_EQ(Outline("adr x9, 1f; mov x8, x9; b 2f; 1: str x0, [x1]; ret\n"
                    "2: add x8, x8, x2; mov x7, x8; br x7"),
            "UNSEEN adr mov b str ret add mov br");
  EXPECT_EQ(Outline("adr x9, 1f; mov x8, x9; br x8; 1: str x0, [x1]"), "adr mov CALL br HOOK str");
  EXPECT_EQ(Outline("adr x9, 2f; sub x9, x9, w2, uxtw; br x9; 1: str x0, [x1]; ret\n"
                    "2: .hword 2b - 1b"),
            "adr sub CALL br HOOK str ret");
}

TEST(Rewriter, LengthensOnlyTheBranchesThatMayFallShort) {
  EXPECT_EQ(Outline("tbz x0, #1, 1f; ldr x0, [x1]; 1: ret"), "tbz HOOK ldr ret");
  EXPECT_TRUE(Outline("tbz x0, #1, 1f; b.lo 1f; .rept 1000; ldr x0, [x1]; .endr; 1: ret")
                  .starts_with("tbnz b b.lo HOOK"));
}

TEST(Rewriter, NamesTheCallerOnlyWhereTheReturnAddressIsKept) {
  const auto names_caller = [](const std::string& body) {
    return InstrumentFile(Processor::kAArch64, List(".globl f; f: ldr x0, [x1]; " + body))
               .find("adr x2, .+1") != std::string::npos;
  };
  EXPECT_TRUE(names_caller("stp x29, x30, [sp, #-16]!; ldp x29, x30, [sp], #16; ret"));
  EXPECT_FALSE(names_caller("mov w30, #1"));
  EXPECT_FALSE(names_caller("bl g"));
  EXPECT_FALSE(names_caller("paciasp"));
}

TEST(Listing, LocatesStatementsThroughMarkersAndMacros) {
  const Listing listing = List(
      "\xef\xbb\xbf.macro load\r\nLDR X0, [X1]\r\n.endm\r\n# 40 \"real.S\"\nnop\nload\n.inst 1\n");
  std::string places;
  for (const Statement& statement : listing.statements) {
    if (statement.kind != Statement::Kind::kInstruction) continue;
    places += listing.files[statement.file] + ":" + std::to_string(statement.line) + " ";
  }
  EXPECT_EQ(places, "real.S:40 real.S:41 real.S:42 ");
}

TEST(Listing, LeavesBinaryFilesToTheAssembler) {
  EXPECT_EQ(List(".incbin \"no such file\", 4").statements.back().text,
            ".incbin\t\"no such file\", 4");
}

TEST(Listing, NamesTheCauseOfAnError) {
  EXPECT_NE(List("nop\nlrd x0, [x1]").errors.find("kernel.S:2:1: error: unrecognized instruction"),
            std::string::npos);
  EXPECT_NE(List(".macro again\nagain\n.endm\nagain").errors.find("more than 20 levels deep"),
            std::string::npos);
  EXPECT_NE(List(std::string(kMaxSourceSize + 1, ' ')).errors.find("larger than 64 MiB"),
            std::string::npos);
}

}  // namespace
}  // namespace racegate::assembly::a64
