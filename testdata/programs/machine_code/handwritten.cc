// Assembly that racegate did not assemble.

#include <stdint.h>

#include "testdata/harness/scenario.h"

#define FUNCTION(name, body)                                             \
  asm(".text\n.p2align 2\n.type " #name ", %function\n" #name ":\n" body \
      "\n"                                                               \
      ".size " #name ", . - " #name)

FUNCTION(StoreByte, "strb w1, [x0, w1, sxtw]\n ret");
FUNCTION(
    StoreLanes,
    ".arch_extension sve\n whilelo p0.s, xzr, x1\n mov z0.s, #1\n st1w {z0.s}, p0, [x0]\n ret");
// smstart; ...; st1w {za0h.s[w12, 0]}, p0, [x0]; smstop
FUNCTION(StoreSlice,
         ".inst 0xd503477f\n whilelo p0.s, xzr, x1\n mov w12, #0\n"
         "inner_label: .inst 0xe0bf0000\n .inst 0xd503467f\n ret");
FUNCTION(LoadVariable, "ldr d0, variable\n ldr x0, variable\n ret");
FUNCTION(CallThroughLink, "mov x9, x30\n adr x30, StoreByte\n blr x30\n ret x9");
// Only a return leads to the label, whose address is taken.
FUNCTION(StoreAfterCall,
         "mov x9, x30\n adr x10, 1f\n bl 2f\n"
         "1: str q0, [x0]\n ret x9\n"
         "2: ret");
// The words are `str q0, [x0]`. Only in the first is that an instruction.
FUNCTION(WordAfterCall, "mov x9, x30\n bl 1f\n .word 0x3d800000\n ret x9\n 1: ret");
FUNCTION(ArgumentAfterCall,
         "mov x9, x30\n bl 1f\n .word 0x3d800000\n ret x9\n"
         "1: ldr w0, [x30], #4\n ret");
FUNCTION(SystemCall, "mov x8, #172\n svc #0\n ret");
FUNCTION(LoadExclusive, "ldxr w0, [x0]\n ret");
// Its words are stores, written as instructions.
FUNCTION(SumOfTable,
         "adr x1, 1f\n ldp w2, w3, [x1]\n add w0, w2, w3\n ret\n"
         "1: .inst 0x3d800000\n .inst 0xb9000001");

extern "C" {
void StoreByte(char* base, int index);
void StoreLanes(uint32_t* out, long count);
void StoreSlice(uint32_t* out, long count);
uint64_t LoadVariable();
void CallThroughLink(char* base, int index);
void StoreAfterCall(char* out);
void WordAfterCall(char* out);
uint32_t ArgumentAfterCall();
int SystemCall();
int LoadExclusive(int* word);
uint32_t SumOfTable();
__attribute__((used, visibility("hidden"))) uint64_t variable = 5;
}

namespace {

char bytes[8];

// With no unwind table, it is no compiler's relaxed atomic.
// RACY-REPORT: StoreByte
SCENARIO(integer_store, "race") {
  RunThreads([] { StoreByte(bytes + 4, -2); }, [] { CallThroughLink(bytes, racy ? 2 : 3); });
}

// RACY-REPORT: 4 bytes in common
SCENARIO(predicated_store, "race") {
  static uint32_t words[64];
  RunThreads([] { StoreLanes(words, racy ? 4 : 3); }, [] { StoreLanes(words + 3, 2); });
}

// RACY-REPORT: StoreSlice
// RACY-NOT: inner_label
SCENARIO(tile_slice, "race") {
  static uint32_t words[64];
  RunThreads([] { StoreSlice(words, racy ? 4 : 3); }, [] { StoreSlice(words + 3, 2); });
}

// RACY-REPORT: LoadVariable
SCENARIO(literal_load, "race") {
  RunThreads([] { REQUIRE(LoadVariable() == 5); },
             [] {
               if (racy) *static_cast<volatile uint64_t*>(&variable) = 5;
             });
}

// RACY-REPORT: StoreAfterCall
SCENARIO(label_after_a_call, "race") {
  static char tile[32];
  RunThreads([] { StoreAfterCall(tile); }, [] { StoreAfterCall(tile + (racy ? 15 : 16)); });
}

// RACY-REPORT: WordAfterCall
SCENARIO(word_after_a_call, "race") {
  static char tile[32];
  RunThreads([] { WordAfterCall(tile); }, [] { WordAfterCall(tile + (racy ? 15 : 16)); });
}

SCENARIO(data_among_code, "none") {
  REQUIRE(SumOfTable() == 0x3d800000U + 0xb9000001U);
  REQUIRE(ArgumentAfterCall() == 0x3d800000U);
}

// RACY-REPORT: SystemCall
SCENARIO(system_call, "unchecked") {
  if (racy) REQUIRE(SystemCall() == getpid());
}

// RACY-REPORT: exclusive accesses that cannot be followed
SCENARIO(exclusive_across_functions, "unchecked") {
  static int word = 3;
  if (racy) REQUIRE(LoadExclusive(&word) == 3);
}

}  // namespace
