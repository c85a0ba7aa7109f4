// Code that has run often enough to get a hot copy, before it races or misbehaves.

#include <signal.h>
#include <sys/mman.h>

#include <cstdint>
#include <initializer_list>

#include "testdata/harness/scenario.h"

// Each of these accesses its last byte at x0 - 1, through another form of address.
#define FORM(name, text)                                                                         \
  extern "C" void name(char* end);                                                               \
  asm(".text; .p2align 2; .globl " #name "; .type " #name ", %function; " #name ": bti c; " text \
      "; ret")

FORM(Unscaled, "sturb w1, [x0, #-1]");
FORM(FarOffset, "sub x2, x0, #8, lsl #12; str q0, [x2, #32752]");
FORM(Indexed, "mov x3, x0; mov w0, #-1; strh w1, [x3, w0, sxtw #1]");
FORM(PreIndexed, "mov x1, x0; stp q0, q1, [x1, #-32]!");
FORM(PostIndexed, "sub x9, x0, #48; st3 {v0.16b-v2.16b}, [x9], x2");
FORM(FourVectors, "sub x16, x0, #64; st1 {v0.16b-v3.16b}, [x16]");
// The stores are announced with the first load, before their bases have moved.
FORM(Stepped,
     "sub x4, x0, #49; mov x5, #16; ld1 {v0.8b}, [x4], x5; ld1 {v1.8b}, [x4], x5; "
     "add x4, x4, x5; strb w1, [x4]");
FORM(Advanced,
     "sub x6, x0, #100; ldp x1, x2, [x6], #80; ldr w1, [x6, #-8]!; ld1 {v0.8b}, [x6], #8; "
     "add x6, x6, #12; sub x6, x6, #1; strb w1, [x6, #8]");
FORM(Replaced,
     "sub x3, x0, #64; ldr x1, [x3]; sub x1, x0, #1; fmov d0, x1; umov x3, v0.d[0]; strb w1, [x3]");

// Returns a digest of its arguments, the flags, a literal and two addresses, which must all
// survive.
extern "C" uint64_t Digest(const uint64_t* from, uint64_t a, uint64_t b, uint64_t c);
asm(R"(
  .text
  .p2align 2
  .globl Digest
  .type Digest, %function
Digest:
  bti c
  cmp x1, x2
  ldr x4, [x0]
  csel x5, x1, x2, lo
  tbz x3, #0, 1f
  ldr x6, 2f
  add x5, x5, x6
1:
  ldr x7, [x0, #8]
  adr x6, 2f
  adrp x8, 2f
  add x8, x8, :lo12:2f
  sub x6, x6, x8
  madd x0, x5, x3, x4
  add x0, x0, x6
  add x0, x0, x7
  ret
  .p2align 3
2:
  .xword 1000
)");

// It has a page to itself.
extern "C" int Constant(const int* from);
asm(R"(
  .text
  .p2align 16
  .globl Constant
  .type Constant, %function
Constant:
  bti c
  ldr w1, [x0]
  mov w0, #1
  ret
  .p2align 16
)");

namespace {

constexpr int kHot = 20000;

alignas(4096) char bytes[4096];

// The last access differs from those before in one byte, which only the racy twin shares.
void Overrun(void (*form)(char*)) {
  RunThreads(
      [&] {
        for (int i = 0; i < kHot; ++i) form(bytes + 203);
        form(bytes + 204);
      },
      [] { *static_cast<volatile char*>(&bytes[racy ? 203 : 204]) = 1; });  // RACE: forms
}

// RACY-REPORT: races with 9 statements
// RACY-REPORT: 1 byte in common
SCENARIO(forms, "race") {
  for (auto* form : {Unscaled, FarOffset, Indexed, PreIndexed, PostIndexed, FourVectors, Stepped,
                     Advanced, Replaced})
    Overrun(form);
}

SCENARIO(registers_survive, "none") {
  const uint64_t from[] = {7, 9};
  for (uint64_t i = 0; i < kHot; ++i) {
    const uint64_t least = i % 5 < 2 ? i % 5 : 2;
    REQUIRE(Digest(from, i % 5, 2, i) == (least + i % 2 * 1000) * i + 16);
  }
}

[[gnu::noipa]] void Leaf(float* out) {
  *out = 1;  // RACE: hot_callers, queued_at_exit
}

[[gnu::noipa]] void Middle(float* out, void (*leaf)(float*)) {
  leaf(out);
  Use(*out);
}

[[gnu::noipa]] void Usual(float* out) {
  Middle(out, Leaf);
  Use(0);
}

[[gnu::noipa]] void Rare(float* out) {
  Middle(out, Leaf);
  Use(1);
}

float floats[kHot + 2];

// RACY-REPORT: Middle(float*
// RACY-REPORT: Rare(float*)
// RACY-NOT: Usual(float*)
SCENARIO(hot_callers, "race") {
  RunThreads(
      [] {
        for (int i = 0; i < kHot; ++i) Usual(&floats[i]);
        Rare(&floats[kHot]);
      },
      [] { Leaf(&floats[racy ? kHot : kHot + 1]); });
}

// The thread never flushes, so another must check what it has queued.
SCENARIO(queued_at_exit, "race") {
  static Turn turn;
  static auto work = [] {
    for (int i = 0; i <= kHot; ++i) Leaf(&floats[i]);
    turn.Pass();
    for (;;) asm volatile("");
  };
  StartScenarioThread(work);
  turn.Await(1);
  Leaf(&floats[racy ? kHot : kHot + 1]);
}

// The scheduler must see that the hot loop only spins.
// RUN-FLAGS: --explore 3
SCENARIO(spinning_on_a_relaxed_load, "none") {
  static int flag;
  RunThreads(
      [] {
        while (__atomic_load_n(&flag, __ATOMIC_RELAXED) == 0) continue;
      },
      [] { __atomic_store_n(&flag, 1, __ATOMIC_RELEASE); });
}

SCENARIO(exception_from_a_hot_fault, "none") {
  struct sigaction action = {};
  action.sa_handler = [](int) { throw 7; };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  int caught = 0;
  try {
    for (int i = 0; i <= kHot; ++i) Usual(i < kHot ? floats : nullptr);
  } catch (int value) {
    caught = value;
  }
  REQUIRE(caught == 7);
}

SCENARIO(rewritten_by_the_program, "none") {
  const int from = 0;
  for (int i = 0; i < kHot; ++i) REQUIRE(Constant(&from) == 1);
  auto* code = reinterpret_cast<uint32_t*>(Opaque(reinterpret_cast<void*>(Constant)));
  REQUIRE(mprotect(code, getpagesize(), PROT_READ | PROT_WRITE) == 0);
  code[2] = 0x52800040;  // mov w0, #2
  REQUIRE(mprotect(code, getpagesize(), PROT_READ | PROT_EXEC) == 0);
  __builtin___clear_cache(reinterpret_cast<char*>(code), reinterpret_cast<char*>(code + 4));
  REQUIRE(Constant(&from) == 2);
}

}  // namespace
