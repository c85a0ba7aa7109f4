#include <string>

#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/instrument/assembly/x86_footprint.h"
#include "analyzer/instrument/assembly/x86_hooks.h"
#include "analyzer/instrument/assembly/x86_operands.h"
#include "analyzer/instrument/assembly/x86_rewriter.h"
#include "gtest/gtest.h"

namespace racegate::assembly::x86 {
namespace {

Listing List(const std::string& text, bool is_block = false) {
  static const Lister lister(Processor::kX86_64);
  Listing listing = lister.List({.text = text, .is_block = is_block});
  EXPECT_EQ(listing.errors, "");
  return listing;
}

std::string Describe(const std::string& instruction) {
  const Footprint footprint = FootprintOf(List(instruction).statements.back(), {});
  const Request& request = footprint.request;
  if (footprint.kind == Footprint::Kind::kNothing) return "";
  if (footprint.kind == Footprint::Kind::kUnseen) return "unseen";
  std::string text = footprint.kind == Footprint::Kind::kAtomic ? "atomic "
                     : request.writes != 0                      ? "write "
                                                                : "read ";
  if (request.lanes != 0) text += std::to_string(request.lanes) + "x";
  return text + std::to_string(request.size) + " " + footprint.address + footprint.indices +
         footprint.mask;
}

TEST(X86, FootprintsHaveTheInstructionsSizeAndDirection) {
  for (const auto& [instruction, footprint] : std::vector<std::pair<const char*, const char*>>{
           {"prefetcht0 (%rax)", ""},
           {"leaq 8(%rax), %rax", ""},
           {"movq %fs:0, %rax", ""},
           {"movq f@GOTPCREL(%rip), %rax", ""},
           {"cmpb $0, 3(%rax)", "read 1 3(%rax)"},
           {"addw %bx, -2(%rax,%rcx,8)", "write 2 -2(%rax,%rcx,8)"},
           {"shlq (%rax)", "write 8 (%rax)"},
           {"sete counter(%rip)", "write 1 counter(%rip)"},
           {"pushq (%rax)", "read 8 (%rax)"},
           {"popq (%rax)", "write 8 (%rax)"},
           {"callq *8(%rax)", "read 8 8(%rax)"},
           {"divl (%rax)", "read 4 (%rax)"},
           {"fstpt (%rax)", "write 10 (%rax)"},
           {"ldmxcsr (%rax)", "read 4 (%rax)"},
           {"stmxcsr (%rax)", "write 4 (%rax)"},
           {"fxsave (%rax)", "write 512 (%rax)"},
           {"movhps %xmm0, (%rax)", "write 8 (%rax)"},
           {"movntdq %xmm0, (%rax)", "write 16 (%rax)"},
           {"pextrb $1, %xmm0, (%rax)", "write 1 (%rax)"},
           {"vextracti128 $1, %ymm0, (%rax)", "write 16 (%rax)"},
           {"vpmovzxbw (%rax), %ymm0", "read 16 (%rax)"},
           {"vaddps (%rax){1to16}, %zmm0, %zmm0", "read 4 (%rax)"},
           {"vmovdqu16 %zmm0, (%rax) {%k2}", "write 32x2 (%rax)%k2"},
           {"vpmovdb %zmm0, (%rax) {%k1}", "write 16x1 (%rax)%k1"},
           {"vfmadd231pd (%rax), %ymm1, %ymm0 {%k1} {z}", "read 4x8 (%rax)%k1"},
           {"vpermd (%rax), %zmm1, %zmm0 {%k1}", "read 64 (%rax)"},
           {"vmaskmovps (%rax), %ymm3, %ymm0", "read 8x4 (%rax)%ymm3"},
           {"vpgatherqd %xmm2, 4(%rax,%ymm1,8), %xmm0", "read 4x4 4(%rax)%ymm1%xmm2"},
           {"vscatterdpd %zmm0, (,%ymm1) {%k1}", "write 8x8 0%ymm1%k1"},
           {"lock cmpxchg16b (%rax)", "atomic 16 (%rax)"},
           {"xchgb %bl, (%rax)", "atomic 1 (%rax)"},
           {"lock btsl %ecx, (%rax)", "atomic 4 (%rax)%ecx"},
           {"syscall", "unseen"},
           {"movl %gs:(%rax), %eax", "unseen"},
           {"vpmaddwd (%rax), %zmm1, %zmm0 {%k1}", "unseen"}}) {
    EXPECT_EQ(Describe(instruction), footprint) << instruction;
  }
}

// The statements that have a hook before them, and a question mark for each that is unseen.
std::string Hooked(const std::string& text) {
  const Listing listing = List(".type f, @function; f: " + text);
  const Rewritten rewritten = Rewrite(listing.statements, Setting::kFile);
  std::string hooked = rewritten.has_unhooked_gap ? "gap" : "";
  for (size_t i = 0; i < rewritten.code.size(); ++i) {
    if (rewritten.code[i].find(kUnseenHook) != std::string::npos) {
      hooked += "?";
    } else if (rewritten.code[i].starts_with("leaq -256(%RSP)")) {
      hooked += listing.statements[i].text + ";";
    }
  }
  return hooked;
}

TEST(X86, HarmlessAssemblyGetsNoHook) {
  EXPECT_EQ(Hooked("rep; nop; cpuid; pushfq; popq %rax; .byte 0x0f, 0x01, 0xd0; int3; ret"), "");
}

TEST(X86, AHookGoesBeforeThePrefixes) { EXPECT_EQ(Hooked("lock; incl (%rdi)"), "lock;"); }

TEST(X86, TheStackCountsOnceItsAddressIsTaken) {
  EXPECT_EQ(Hooked("movq %rsp, %rbp; incl 8(%rsp); movq %rbp, %rsp"), "");
  EXPECT_EQ(Hooked("leaq 8(%rsp), %rdi; incl 8(%rsp)"), "incl\t8(%rsp);");
}

TEST(X86, NumbersAreCodeOnlyIfControlGoesThere) {
  EXPECT_EQ(Hooked(".byte 0x8b, 0; ret; .byte 0x8b, 0"), ".byte\t139;");
  EXPECT_EQ(Hooked("ret; 1: .byte 0x8b, 0; jnz 1b"), ".byte\t139;");
  EXPECT_EQ(Hooked("call f; table: .byte 0x8b, 0"), "");
  EXPECT_EQ(Hooked("call 1f; .byte 0x8b, 0; 1: popq %rax"), "");
}

TEST(X86, NumbersMayBeWideOrOnlyAPrefix) {
  EXPECT_EQ(Hooked(".long 0x9066a4f3"), ".byte\t243;");
  EXPECT_EQ(Hooked(".byte 0x66; movq (%rdi), %rax"), ".byte\t102;");
  EXPECT_EQ(Hooked(".byte 0x66; movl (%rdi), %eax"), "?");
  EXPECT_EQ(Hooked(".byte 0x0f; movl (%rdi), %eax"), "?");
}

TEST(X86, CodeWhoseSizeCountsIsLeftAloneAndUnseen) {
  for (const char* text : {"jmp .+4; incl (%rdi)", ".byte 0xeb, 2; incl (%rdi)",
                           "leaq 1f(%rip), %rax; addq %rsi, %rax; jmp *%rax; 1: incl (%rdi)",
                           "1: incl (%rdi); 2: ret; .byte 2b - 1b"}) {
    EXPECT_EQ(Hooked(text), "?") << text;
  }
  EXPECT_EQ(Hooked("incl (%rdi); jmp f+2"), "gap");
  EXPECT_EQ(Hooked("leaq 1f(%rip), %rax; 1: incl (%rdi); 2: ret; .long 2b - 1b"), "incl\t(%rdi);");
}

TEST(X86, TheReturnAddressIsFollowed) {
  const auto depth_at_end = [](const std::string& text) {
    return AnalyzeFlow(List(".globl f; f: " + text + "; nop").statements, Setting::kFile)
        .nodes.back()
        .depth;
  };
  EXPECT_EQ(depth_at_end("pushq %rbx; subq $24, %rsp; 1: pushq %rax; popq %rax; jnz 1b"), 32);
  EXPECT_EQ(depth_at_end("pushq %rbp; movq %rsp, %rbp; andq $-32, %rsp; leave"), 0);
  EXPECT_EQ(depth_at_end("1: pushq %rax; jnz 1b"), std::nullopt);
}

std::string RoundTrip(std::string_view text) {
  const std::vector<Operand> operands = {{.form = Operand::Form::kMemory, .code = "m"},
                                         {.code = "r", .bits = 32},
                                         {.code = "x", .bits = 128},
                                         {.code = "{si}", .bits = 64},
                                         {.form = Operand::Form::kSymbol, .code = "i"},
                                         {.code = "f", .bits = 80}};
  StandIns stand_ins(text, operands, {}, /*is_intel=*/false);
  const std::optional<std::string> expanded = Expand(
      text, 0, [&](size_t index, char modifier) { return stand_ins.Spell(index, modifier); });
  return stand_ins.Restore(List(expanded.value_or(""), true).statements.back().text).value_or("?");
}

TEST(X86, OperandsComeBack) {
  EXPECT_EQ(RoundTrip("add $1, %ebp"), "addl\t${1}, %ebp");
  EXPECT_EQ(RoundTrip("movb ${1:h}, ($3,${3:q})"), "movb\t${1:h}, (%rsi,%rsi)");
  EXPECT_EQ(RoundTrip("vpaddd ${0:H}, ${2:t}, %ymm1"), "vpaddd\t${0:H}, ${2:t}, %ymm1");
  EXPECT_EQ(RoundTrip("movl $$3, 8$0"), "movl\t$$3, 8${0}");
  EXPECT_EQ(RoundTrip("movl $4, 8+$0"), "movl\t$$${4:c}, 8+${0}");
  EXPECT_EQ(RoundTrip("fadd $5"), "?");
}

}  // namespace
}  // namespace racegate::assembly::x86
