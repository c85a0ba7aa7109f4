// What an asm statement may hold. Each scenario also checks that its result is unchanged.

#include <arm_neon.h>
#include <arm_sve.h>

#include "testdata/programs/assembly/boundary.h"

SCENARIO(names_the_instruction_and_its_statement, "race") {
  TouchesUpTo(48, [](uint8_t* p) {
    asm volatile(  // RACE
        "movi v0.16b, #1\n\t"
        "st1 {v0.16b, v1.16b}, [%[p]], #32\n\t"
        // A comment, with a "quotation".
        "st1 {v0.16b}, [%[p]], #16\n\t"  // RACE
        : [p] "+r"(p)
        :
        : "v0", "v1");
    REQUIRE(p == bytes + 48);
  });
}

SCENARIO(loop_keeps_its_flags_and_loads_its_pointer, "race") {
  TouchesUpTo(100 * 64 - 48, [](uint8_t* p) {
    const struct {
      uint8_t* first;
      uint64_t rows;
    } parameters = {p, 100};
    uint64_t trips = 0;
    asm volatile(  // RACE
        "ldp x9, x10, [%1]\n"
        "row%=: subs x10, x10, #1\n"
        "str q0, [x9], #64\n"
        "add %0, %0, #1\n"
        "b.ne row%=\n"
        : "+r"(trips)
        : "r"(&parameters)
        : "x9", "x10", "cc", "memory");
    REQUIRE(trips == 100);
  });
}

SCENARIO(aliases_macros_and_repeats, "race") {
  TouchesUpTo(3 * 8 + 2, [](uint8_t* p) {
    asm volatile(  // RACE
        "cursor .req %0\n"
        ".macro put size\n"
        ".if \\size == 8\n STR XZR, [cursor], #8\n .else\n strh wzr, [cursor]\n .endif\n"
        ".endm\n"
        ".rept %c1\n put 8\n .endr\n"
        "put 2\n"
        ".purgem put\n"
        ".unreq cursor\n"
        : "+r"(p)
        : "i"(3)
        : "memory");
  });
}

asm(".macro clear_word base\n str wzr, [\\base, #kWordOffset]\n .endm\n .set kWordOffset, 20");

SCENARIO(macros_from_elsewhere, "race") {
  TouchesUpTo(24, [](uint8_t* p) {
    asm volatile(".macro clear_twice base\n clear_word \\base\n clear_word \\base\n .endm");
    asm volatile("clear_twice %0" : : "r"(p) : "memory");  // RACE
  });
}

SCENARIO(line_in_a_macro_of_another_statement, "race") {
  asm volatile(
      ".macro clear_pair base\n"
      "nop\n"
      "stp xzr, xzr, [\\base]\n"  // RACE
      ".endm");
  TouchesUpTo(16, [](uint8_t* p) {
    asm volatile(  // RACE
        "nop\n"
        "clear_pair %0\n"  // RACE
        :
        : "r"(p)
        : "memory");
  });
}

SCENARIO(symbol_of_another_statement_and_a_wide_operand, "race") {
  TouchesUpTo(32, [](uint8_t* p) {
    asm volatile(".set kSecondPair, 16");
    asm volatile(".if kSecondPair\n stp %x1, %x1, [%0, #kSecondPair]\n .endif"  // RACE
                 :
                 : "r"(p), "r"(__int128{1})
                 : "memory");
  });
}

SCENARIO(computed_jump_in_a_statement, "race") {
  TouchesUpTo(2, [](uint8_t* p) {
    asm volatile(  // RACE
        "adr x9, 1f\n add x9, x9, #4\n br x9\n"
        "1: strb wzr, [%0, #2]\n"
        "strb wzr, [%0, #1]\n"  // RACE
        :
        : "r"(p)
        : "x9", "memory");
  });
}

void SetFlag(uint8_t* p) { asm volatile("str wzr, [%0]" : : "r"(p) : "memory"); }  // RACE

// A compiler's would be a note, since it may be a relaxed atomic.
SCENARIO(plain_stores_in_a_statement, "race") {
  RunThreads([] { SetFlag(bytes); }, [] { SetFlag(bytes + (racy ? 0 : 4)); });
}

SCENARIO(encoded_instructions_and_fixed_registers, "race") {
  TouchesUpTo(8192 + 16, [](uint8_t* p) {
    register uint8_t* base asm("x16") = p;
    uint64_t sum = 0;
    asm volatile(  // RACE
        "stp x29, x30, [sp, #-16]!\n .cfi_remember_state\n"
        "mov x17, #1\n mov x18, #2\n mov x30, #4\n add x29, x16, #4096\n"
        ".inst 0xf9000211\n"  // str x17, [x16]
        ".word 0x3d8403a0\n"  // str q0, [x29, #4096]
        "add %0, x17, x18\n add %0, %0, x30\n"
        "ldp x29, x30, [sp], #16\n .cfi_restore_state\n"
        : "=&r"(sum)
        : "r"(base)
        : "x17", "x18", "x30", "memory");
    REQUIRE(sum == 7 && p[0] == 1);
  });
}

SCENARIO(branches_by_distance, "race") {
  TouchesUpTo(3, [](uint8_t* p) {
    uint64_t count = 3;
    asm volatile(  // RACE
        "b .+8\n"
        "strb wzr, [%0, #3]\n"
        "strb wzr, [%0], #1\n"
        "subs %1, %1, #1\n"
        ".inst 0x54ffffc1\n"  // b.ne .-8
        "cbz %1, #8\n"
        "strb wzr, [%0]\n"
        : "+r"(p), "+r"(count)
        :
        : "cc", "memory");
    REQUIRE(p == bytes + 3);
  });
}

SCENARIO(short_branch_over_a_long_body, "race") {
  TouchesUpTo(2000, [](uint8_t* p) {
    uint64_t again = 1;
    asm volatile(  // RACE
        "1: .rept 1000\n strb wzr, [%0], #1\n .endr\n"
        "sub %1, %1, #1\n"
        "tbz %1, #63, 1b\n"
        : "+r"(p), "+r"(again)
        :
        : "memory");
  });
}

SCENARIO(operands_of_every_kind, "race") {
  TouchesUpTo(16, [](uint8_t* p) {
    float32x4_t wide = vdupq_n_f32(2);
    float32x2_t narrow;
    float single = 3;
    uint32_t word = 0;
    int equal = 0;
    auto* floats = reinterpret_cast<float*>(p);
    asm("fmul %[wide].4s, %[wide].4s, %[factor].s[0]\n"  // RACE
        "str %q[wide], %[memory]\n"
        "ldr %d[narrow], [%[pointer], #%[offset]]\n"
        "ldr %w[word], %a[pointer]\n"
        "str %w[zero], %[first]\n"
        "fcmp %s[narrow], %s[wide]\n"
        : [memory] "=Q"(*reinterpret_cast<float32x4_t*>(p)), [wide] "+w"(wide),
          [narrow] "=&w"(narrow), [first] "+m"(floats[0]), [word] "=&r"(word), "=@cceq"(equal)
        : [factor] "x"(vdupq_n_f32(single)), [pointer] "r"(p), [offset] "I"(8), [zero] "rZ"(0),
          "r"(&equal));
    REQUIRE(vgetq_lane_f32(wide, 3) == 6 && vget_lane_f32(narrow, 1) == 6);
    REQUIRE(word == 0x40c00000 && equal == 1 && floats[0] == 0);
  });
}

SCENARIO(operands_in_the_other_bank, "race") {
  TouchesUpTo(16, [](uint8_t* p) {
    double wide = 0;
    uint32_t word = 0;
    uint8_t byte = 0;
    asm volatile(  // RACE
        "stp %w3, %w3, [%5]\n str %d4, [%5, #8]\n ldr %0, [%5, #8]\n ldr %s1, [%5]\n ldrb %w2, "
        "[%5, #3]"
        : "=&r"(wide), "=&w"(word), "=&r"(byte)
        : "r"(1.0F), "w"(uint64_t{1} << 62), "r"(p)
        : "memory");
    REQUIRE(wide == 2 && word == 0x3f800000 && byte == 0x3f);
  });
}

SCENARIO(all_general_registers_as_operands, "race") {
  TouchesUpTo(8, [](uint8_t* p) {
    uint64_t v[26];
    for (uint64_t i = 0; i < 26; ++i) v[i] = i;
    asm volatile(  // RACE
        ".irp r, %0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12\n add \\r, \\r, #1\n .endr\n"
        ".irp r, %14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25\n add %13, %13, \\r\n .endr\n"
        "str %13, [%26]\n"
        : "+r"(v[0]), "+r"(v[1]), "+r"(v[2]), "+r"(v[3]), "+r"(v[4]), "+r"(v[5]), "+r"(v[6]),
          "+r"(v[7]), "+r"(v[8]), "+r"(v[9]), "+r"(v[10]), "+r"(v[11]), "+r"(v[12]), "+r"(v[13])
        : "r"(v[14]), "r"(v[15]), "r"(v[16]), "r"(v[17]), "r"(v[18]), "r"(v[19]), "r"(v[20]),
          "r"(v[21]), "r"(v[22]), "r"(v[23]), "r"(v[24]), "r"(v[25]), "r"(p)
        : "x9", "x10", "memory");
    REQUIRE(v[0] == 1 && v[12] == 13 && p[0] == 247);
  });
}

bool IsZero(const uint8_t* p) {
  asm goto("ldr w9, [%0]\n tbnz w9, #0, %l[set]" : : "r"(p) : "x9" : set);  // RACE
  return true;
set:
  return false;
}

SCENARIO(jumps_to_a_label, "race") {
  TouchesUpTo(4, [](uint8_t* p) {
    REQUIRE(IsZero(p));
    p[64] = 1;
    REQUIRE(!IsZero(p + 64));
  });
}

SCENARIO(symbols_constants_and_other_sections, "race") {
  TouchesUpTo(40, [](uint8_t* /*p*/) {
    uint64_t constant = 0;
    uint32_t from_table = 0;
    asm volatile(  // RACE
        "ldr %0, =0x123456789abcdef\n"
        "adrp x9, %2\n"
        "str %0, [x9, :lo12:%2]\n"
        ".pushsection .rodata\n .p2align 2\n 1: .word 0xf9400020\n .popsection\n"
        "adrp x9, 1b\n"
        "cbnz x9, 3f\n"
        "2:\n"
        ".subsection 1\n 3: ldr %w1, [x9, :lo12:1b]\n b 2b\n .previous\n"
        : "=&r"(constant), "=r"(from_table)
        : "S"(bytes + 32)
        : "x9", "memory");
    REQUIRE(constant == 0x123456789abcdef && from_table == 0xf9400020);
  });
}

SCENARIO(literal_load, "race") {
  TouchesUpTo(8, [](uint8_t* /*p*/) {
    asm volatile("ldr x9, %0" : : "S"(bytes) : "x9");  // RACE
  });
}

SCENARIO(zeroed_block, "race") {
  const size_t size = size_t{4} << (__builtin_arm_rsr64("dczid_el0") & 15);
  TouchesUpTo(size, [](uint8_t* p) {
    asm volatile("dc zva, %0" : : "r"(p + 3) : "memory");  // RACE
  });
}

SCENARIO(only_active_lanes, "race") {
  TouchesUpTo(3 * 4, [](uint8_t* p) {
    const svbool_t three = svwhilelt_b32(0, 3);
    svuint32_t lanes = svindex_u32(1, 1);
    asm volatile("st1w {%0.s}, %1, [%2]\n add %0.s, %0.s, %0.s"  // RACE
                 : "+w"(lanes)
                 : "Upl"(three), "r"(p)
                 : "memory");
    REQUIRE(svaddv(svptrue_b32(), lanes) == svcntw() * (svcntw() + 1) && p[8] == 3);
  });
}

SCENARIO(line_after_a_definition, "race") {
  TouchesUpTo(1, [](uint8_t* p) {
    asm volatile(
#define SEVEN(reg) "mov " #reg ", #7\n"
        "nop\n" SEVEN(w9)  //
        "strb w9, [%0]\n"  // RACE
        :
        : "r"(p)
        : "memory", "x9");
  });
}

SCENARIO(streaming_mode, "race") {
  TouchesUpTo(5, [](uint8_t* p) {
    asm volatile(  // RACE
        ".arch_extension sme\n"
        "smstart sm\n"
        "ptrue p1.b, vl5\n index z3.b, #1, #1\n"
        "st1b {z3.b}, p1, [%0]\n"
        "smstop sm\n"
        :
        : "r"(p)
        : "memory", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
    REQUIRE(p[3] == 4);
  });
}

extern "C" void StoreAtFileScope(uint8_t* p);
asm(".pushsection .text\n"
    ".type StoreAtFileScope, %function\n"
    "StoreAtFileScope: str xzr, [x0]\n ret\n"
    ".size StoreAtFileScope, . - StoreAtFileScope\n"
    ".popsection");

// RACY-REPORT: StoreAtFileScope
SCENARIO(file_scope, "race") { TouchesUpTo(8, StoreAtFileScope); }

__attribute__((naked)) void StoreNaked(uint8_t* /*p*/) {
  asm("str wzr, [x0]\n ret");  // RACE
}

SCENARIO(naked_function, "race") { TouchesUpTo(4, StoreNaked); }

__attribute__((no_sanitize("thread"))) void StoreUnchecked(uint8_t* p) {
  asm volatile("str wzr, [%0]" : : "r"(p) : "memory");
}

SCENARIO(exempt_function, "race") {
  RunThreads([] { racy ? StoreNaked(bytes) : StoreUnchecked(bytes); },
             [] { *Opaque(bytes) = 1; });  // RACE
}

SCENARIO(prefetches_and_hints_touch_nothing, "none") {
  RunThreads(
      [] {
        asm volatile("prfm pstl1keep, %a0\n yield" : : "p"(bytes) : "memory");
      },
      [] { *Opaque(bytes) = 1; });
}

SCENARIO(unknown_access_counts_only_if_it_runs, "unchecked") {
  asm volatile(
      "cbz %w0, 1f\n"
      "mov x8, #172\n"
      "svc #0\n"  // RACE
      "1:"
      :
      : "r"(uint32_t{racy})
      : "x0", "x8", "memory");
}
