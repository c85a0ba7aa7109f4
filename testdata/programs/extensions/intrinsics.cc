// SME and SME2 in instrumented code. No routine of the SME ABI is linked.

// lint-flags: --target=aarch64-linux-gnu -march=armv8.2-a+sme2

#include <arm_sme.h>

#include "testdata/programs/assembly/boundary.h"

namespace {

constexpr size_t kVector = 64;

// Calls a function with ZA and in streaming mode. The compiler's own sequence needs those routines.
template <typename Function>
void Stream(Function* function, uint8_t* argument) {
  register uint8_t* x0 asm("x0") = argument;
  register Function* x1 asm("x1") = function;
  asm volatile("smstart\n blr x1\n smstop"
               : "+r"(x0), "+r"(x1)
               :
               : "memory", "cc", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
                 "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x30", "d8", "d9", "d10", "d11",
                 "d12", "d13", "d14", "d15");
}

float left[16], right[16];
int progress;

// The tile and the two vectors are live across accesses and a synchronization.
void OuterProduct(uint8_t* out) __arm_streaming __arm_inout("za") {
  const svbool_t all = svptrue_b32();
  const svfloat32_t rows = svld1(all, left);
  const svfloat32_t columns = svld1(all, right);
  svmopa_za32_m(0, all, all, rows, columns);
  __atomic_fetch_add(&progress, 1, __ATOMIC_RELAXED);
  svmopa_za32_m(0, all, all, rows, columns);
  for (uint32_t row = 0; row < svcntw(); ++row)
    svst1_hor_za32(0, row, svwhilelt_b32(0, 5), out + row * kVector);  // RACE: tile
}

SCENARIO(tile, "race") {
  for (int i = 0; i < 16; ++i) right[i] = 2 + (left[i] = static_cast<float>(i));
  TouchesUpTo(15 * kVector + 20, [](uint8_t* p) { Stream(OuterProduct, p); });
  const auto* out = reinterpret_cast<const float*>(bytes);
  for (int i = 0; i < 15 * 5; ++i)
    REQUIRE(out[i / 5 * 16 + i % 5] == 2 * left[i / 5] * right[i % 5]);
}

void StoreFourVectors(uint8_t* out) __arm_streaming {
  const svuint16_t ones = svdup_u16(1);
  svst1(svwhilelt_c16(uint64_t{0}, uint64_t{101}, 4), reinterpret_cast<uint16_t*>(out),  // RACE
        svcreate4(ones, ones, ones, ones));
}

SCENARIO(four_vectors, "race") {
  TouchesUpTo(202, [](uint8_t* p) { Stream(StoreFourVectors, p); });
}

void SaveMatrix(uint8_t* out) __arm_streaming_compatible __arm_in("za") {
  for (uint32_t row = 0; row < svcntsb(); ++row) svstr_za(row, out + row * svcntsb());  // RACE
}

SCENARIO(whole_matrix, "race") {
  TouchesUpTo(kVector * kVector, [](uint8_t* p) { Stream(SaveMatrix, p); });
}

// Changing the mode would set every flag of FPSR.
void KeepStatus(uint8_t* out) __arm_streaming {
  uint64_t status = 0;
  asm volatile("msr fpsr, xzr" ::: "memory");
  svst1(svptrue_b8(), out, svdup_u8(1));  // RACE
  asm volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
  out[0] = status == 0 ? 7 : 0;
}

SCENARIO(status_register, "race") {
  TouchesUpTo(kVector, [](uint8_t* p) { Stream(KeepStatus, p); });
  REQUIRE(bytes[0] == 7);
}

// The compiler does not know that the statements in between run in streaming mode.
SCENARIO(mode_spans_statements, "race") {
  TouchesUpTo(101, [](uint8_t* p) {
    asm volatile("smstart sm\n ptrue p3.b, vl5\n index z31.b, #1, #1"
                 :
                 :
                 : "memory", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
    p[100] = 1;  // RACE
    asm volatile("st1b {z31.b}, p3, [%0]\n smstop sm"
                 :
                 : "r"(p)
                 : "memory", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
  });
  REQUIRE(bytes[4] == 5 && bytes[5] == 0);
}

}  // namespace
