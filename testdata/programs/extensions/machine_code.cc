// Later extensions in code that racegate did not build. Debian's assembler knows few of them.

// lint-flags: --target=aarch64-linux-gnu -march=armv8.8-a+sve

#include "testdata/programs/assembly/boundary.h"

#define FUNCTION(name, body)                                                                \
  extern "C" void name(void* x0, uint64_t x1 = 0);                                          \
  asm(".pushsection .text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" body \
      "\nret\n.size " #name ", . - " #name "\n.popsection")

// Changing the mode clears the vector registers, of which the caller keeps these.
#define STREAMING(body)                                                           \
  "stp d8, d9, [sp, #-64]!\n stp d10, d11, [sp, #16]\n stp d12, d13, [sp, #32]\n" \
  "stp d14, d15, [sp, #48]\n .inst 0xd503477f\n" body                             \
  "\n.inst 0xd503467f\n ldp d14, d15, [sp, #48]\n ldp d12, d13, [sp, #32]\n"      \
  "ldp d10, d11, [sp, #16]\n ldp d8, d9, [sp], #64"

FUNCTION(StoreWords, STREAMING("index z3.s, #0, #1\n"
                               ".inst 0x25a167f0\n"   // whilelt pn8.s, xzr, x1, vlx4
                               ".inst 0xa060c000"));  // st1w {z0.s - z3.s}, pn8, [x0]

// RACY-REPORT: => st1w { z0.s - z3.s }, pn8, [x0]
SCENARIO(four_vectors, "race") {
  TouchesUpTo(53 * 4, [](uint8_t* p) { StoreWords(p, 53); });
  REQUIRE(bytes[51 * 4] == 3);
}

// Outside streaming mode, where vectors are shorter than those of ZA.
FUNCTION(SaveRow,
         ".inst 0xd503457f\n"  // smstart za
         "mov w12, #0\n"
         ".inst 0xe1200002\n"  // str za[w12, 2], [x0, #2, mul vl]
         ".inst 0xd503447f");  // smstop za

// RACY-REPORT: => str za[w12, 2], [x0, #2, mul vl]
SCENARIO(row_of_the_matrix, "race") {
  TouchesUpTo(3 * 64, [](uint8_t* p) { SaveRow(p); });
}

FUNCTION(Copy,
         "add x2, x0, #4096\n"
         "cpyfp [x2]!, [x0]!, x1!\n cpyfm [x2]!, [x0]!, x1!\n cpyfe [x2]!, [x0]!, x1!");

// RACY-REPORT: => cpyfp [x2]!, [x0]!, x1!
SCENARIO(source_of_a_copy, "race") {
  bytes[900] = 9;
  TouchesUpTo(1001, [](uint8_t* p) { Copy(p, 1001); });
  REQUIRE(bytes[4096 + 900] == 9);
}

FUNCTION(Set, "setp [x0]!, x1!, xzr\n setm [x0]!, x1!, xzr\n sete [x0]!, x1!, xzr");

// RACY-REPORT: => setp [x0]!, x1!, xzr
SCENARIO(set_of_several_pages, "race") {
  TouchesUpTo(9001, [](uint8_t* p) { Set(p, 9001); });
}

FUNCTION(SwapReleasing, ".inst 0x19638002");  // swppl x2, x3, [x0]
FUNCTION(SetAcquiring, ".inst 0x19a33002");   // ldsetpa x2, x3, [x0]
FUNCTION(SetRelaxed, ".inst 0x19233002");     // ldsetp x2, x3, [x0]

// A plain variable of one word would only be a note, since it could be a relaxed atomic.
void HandsVector(void (*publish)(void*, uint64_t), void (*receive)(void*, uint64_t)) {
  alignas(16) static uint64_t flag[4];
  static double message;
  Turn turn;
  RunThreads(
      [&] {
        *Opaque(&message) = Opaque(&message)[0] + 1.5;  // RACE
        publish(flag + 2, 0);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        receive(flag + 2, 0);
        Use(*Opaque(&message) * 3);
      });
}

SCENARIO(wide_atomics, "race") { HandsVector(SwapReleasing, racy ? SetRelaxed : SetAcquiring); }
