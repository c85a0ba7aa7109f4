#include "analyzer/instrument/assembly/x86.h"

#include <string>

#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/operands.h"
#include "gtest/gtest.h"

namespace racegate::assembly::x86 {
namespace {

Listing List(const std::string& text, bool is_block) {
  static const Lister lister(Processor::kX86_64);
  Listing listing = lister.List({.text = text, .is_block = is_block});
  EXPECT_EQ(listing.errors, "");
  return listing;
}

// $0 is memory, and $1 a register.
std::string Summarize(std::string_view text) {
  const std::vector<Operand> operands = {{.form = Operand::Form::kMemory, .code = "m"},
                                         {.code = "r", .bits = 32}};
  const std::optional<std::string> expanded = Expand(text, 0, [&](size_t index, char modifier) {
    return SpellForX86(operands, index, modifier, /*intel=*/false);
  });
  const BlockSummary summary = SummarizeBlock(List(*expanded, /*is_block=*/true).statements);
  std::string result = summary.unseen ? "unseen" : summary.fences ? "fence" : "";
  for (const OperandAccess& access : summary.accesses) {
    if (access.may_be_skipped) result += "perhaps ";
    result += access.atomic ? "atomic " : access.writes ? "write " : "read ";
    result += std::to_string(access.size) + "@" + std::to_string(access.offset);
  }
  return result;
}

TEST(X86, HarmlessAssemblyTouchesNothing) {
  for (const char* text :
       {"pause", "rep; nop", "xchgq %rbx, ${1:q}; cpuid", "lfence; rdtsc", ".byte 0x0f, 0x01, 0xd0",
        "prefetcht0 $0", "leaq 8(${1:q}), %rax", "pushfq; popq %rax", "movq %fs:0, %rax", "int3",
        "bswap $1", "nop; .pushsection .note; .quad 1; .byte 0x8b, 0; .popsection"}) {
    EXPECT_EQ(Summarize(text), "") << text;
  }
}

TEST(X86, OperandsAreAccessedWithTheInstructionsSize) {
  EXPECT_EQ(Summarize("movl $0, $1"), "read 4@0");
  EXPECT_EQ(Summarize("cmpb $$0, 3$0"), "read 1@3");
  EXPECT_EQ(Summarize("addw ${1:w}, -2+$0"), "write 2@-2");
  EXPECT_EQ(Summarize("vmovups %ymm0, ${0:H}"), "write 32@8");
  EXPECT_EQ(Summarize("ldmxcsr $0"), "read 4@0");
  EXPECT_EQ(Summarize("fnstcw $0"), "write 2@0");
  EXPECT_EQ(Summarize("stmxcsr $0"), "write 4@0");
  EXPECT_EQ(Summarize("btsl $$5, $0"), "write 4@0");
}

TEST(X86, OnlyABranchForwardsMaySkipAnAccess) {
  EXPECT_EQ(Summarize("1: decl $1; jnz 1b; movl $1, $0"), "write 4@0");
  EXPECT_EQ(Summarize("testl $1, $1; jz 1f; mfence; 1:"), "unseen");
  EXPECT_EQ(Summarize("testl $1, $1; jz 1f; movl $1, $0; 1:"), "perhaps write 4@0");
}

TEST(X86, LockedOperationsAreAtomics) {
  EXPECT_EQ(Summarize("lock; xaddl $1, $0"), "atomic 4@0");
  EXPECT_EQ(Summarize("lock cmpxchg16b $0"), "atomic 16@0");
  EXPECT_EQ(Summarize("xchgb ${1:b}, $0"), "atomic 1@0");
  EXPECT_EQ(Summarize("lock; addl $$0, -4(%rsp)"), "fence");
  EXPECT_EQ(Summarize("mfence"), "fence");
}

TEST(X86, AllElseIsUnseen) {
  for (const char* text :
       {"movl (${1:q}), %eax", "rep stosb", "syscall", ".byte 0x8b, 0x00",
        "maskmovdqu %xmm0, %xmm1", "vmovups %zmm0, $0 {%k1}", "incl counter", "lock btsl $1, $0"}) {
    EXPECT_EQ(Summarize(text), "unseen") << text;
  }
}

TEST(X86, TheStackIsUnseenOnceItsAddressIsTaken) {
  EXPECT_EQ(Summarize("movq %rsp, %rbp; movl $1, 8(%rsp); movq %rbp, %rsp"), "");
  EXPECT_EQ(Summarize("leaq 8(%rsp), %rdi; call share; movl $1, 8(%rsp)"), "unseen");
  EXPECT_EQ(Summarize("movq %rsp, %rbp; leaq -8(%rbp), %rdi; movl (%rsp), $1"), "unseen");
}

std::string HookedInFile(const std::string& text) {
  std::string hooked;
  for (const std::string& code : RewriteFile(List(text, /*is_block=*/false).statements).code) {
    if (code.starts_with(kUnseenHook)) hooked += code.substr(kUnseenHook.size());
  }
  return hooked;
}

TEST(X86, AFileGetsOneHookInEachStretchAndNoneAfterAPrefix) {
  EXPECT_EQ(HookedInFile("f: push %rbx; lock; incl (%rdi); incl (%rsi); g: incl (%rdi); ret"),
            "lock\nincl\t(%rdi)\n");
  EXPECT_EQ(HookedInFile("f: mfence; ret"), "mfence\n");
}

TEST(X86, NumbersAfterALabelAreCodeIfControlGoesThere) {
  EXPECT_EQ(HookedInFile(".type f, @function; f: .byte 0x8b, 0; ret"), ".byte\t139\n");
  EXPECT_EQ(HookedInFile("f: nop; 1: .byte 0x8b, 0; jnz 1b"), ".byte\t139\n");
  EXPECT_EQ(HookedInFile("f: call abort; table: .byte 0x8b, 0"), "");
}

}  // namespace
}  // namespace racegate::assembly::x86
