// The intrinsics of SME, SME2 and SVE2.1. No routine of the SME ABI is linked, so this also shows
// that the pass makes no call that needs one.

// lint-flags: --target=aarch64-linux-gnu -march=armv9.2-a+sme2+sve2p1

#include <arm_sme.h>

#include "analyzer/instrument/testing/forms.h"

// For streaming_aarch64.S: SVE and SME.
extern "C" {
uint32_t __racegate_asm_features = 3;
}

namespace {

#define ANY_MODE __attribute__((always_inline)) inline
#define MATRIX __arm_inout("za", "zt0")

ANY_MODE svbool_t Mask() __arm_streaming_compatible {
  const svuint8_t index = svindex_u8(0, 1);
  const svuint8_t bytes =
      svtbl(svreinterpret_u8(svdup_u64(lanes)), svlsr_x(svptrue_b8(), index, 3));
  const svuint8_t bits = svlsr_x(svptrue_b8(), bytes, svand_x(svptrue_b8(), index, 7));
  return svcmpne(svptrue_b8(), svand_x(svptrue_b8(), bits, 1), 0);
}

// Either counts from the first element, or back from the last.
#define COUNT(bits, vectors)                                         \
  (lanes == 7 ? svwhilegt_c##bits(uint64_t{5}, uint64_t{0}, vectors) \
              : svwhilelt_c##bits(uint64_t{0}, lanes % 23, vectors))

// Called with ZA, and in streaming mode if `streams`, but not through the compiler's own sequence.
const void* body;
template <bool kStreams>
void CallBody(uint8_t* memory, uint8_t* buffer) {
  register uint8_t* x0 asm("x0") = memory;
  register uint8_t* x1 asm("x1") = buffer;
  register const void* x2 asm("x2") = body;
  asm volatile(".if %3\n smstart\n .else\n smstart za\n .endif\n blr x2\n smstop"
               : "+r"(x0), "+r"(x1), "+r"(x2)
               : "i"(kStreams ? 1 : 0)
               : "memory", "cc", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",
                 "x13", "x14", "x15", "x16", "x17", "x18", "x30", "d8", "d9", "d10", "d11", "d12",
                 "d13", "d14", "d15");
}

#define SME_FORM(mode, streams, masked, ...)                                      \
  {                                                                               \
    struct Form {                                                                 \
      static void Run(uint8_t* memory, [[maybe_unused]] uint8_t* b) mode MATRIX { \
        void* const p = memory;                                                   \
        __VA_ARGS__;                                                              \
      }                                                                           \
    };                                                                            \
    body = reinterpret_cast<const void*>(&Form::Run);                             \
    CheckForm(#__VA_ARGS__, masked, CallBody<streams>);                           \
  }
#define STREAMING(masked, ...) SME_FORM(__arm_streaming, true, masked, __VA_ARGS__)
#define WITH_MATRIX(...) SME_FORM(, false, false, __VA_ARGS__)

template <typename Element>
ANY_MODE Element* As(void* address) __arm_streaming_compatible {
  return static_cast<Element*>(address);
}

void CheckMatrix() {
  STREAMING(true, svld1_hor_za8(0, 1, Mask(), p), svst1_hor_za8(0, 1, svptrue_b8(), b));
  STREAMING(true, svld1_ver_za16(1, 2, Mask(), p), svst1_ver_za16(1, 2, svptrue_b8(), b));
  STREAMING(true, svld1_hor_za32(2, 3, Mask(), p), svst1_hor_za32(2, 3, svptrue_b8(), b));
  STREAMING(true, svld1_ver_za128(9, 0, Mask(), p), svst1_ver_za128(9, 0, svptrue_b8(), b));
  STREAMING(false, svld1_hor_za64(3, 0, svptrue_b64(), p), svst1_hor_za64(3, 0, svptrue_b8(), b));
  STREAMING(true, svst1_ver_za32(0, 1, Mask(), p));
  STREAMING(true, svst1_hor_za64(7, 1, Mask(), p));
  STREAMING(true, svst1_hor_za128(15, 0, Mask(), p));
  STREAMING(false, svldr_vnum_za(0, p, 2), svstr_za(2, b));
  WITH_MATRIX(svldr_za(1, p), svstr_za(1, b));
  WITH_MATRIX(svstr_vnum_za(0, p, 3));
  WITH_MATRIX(svldr_zt(0, p), svstr_zt(0, b));
  WITH_MATRIX(svstr_zt(0, p));
}

void CheckSeveralVectors() {
  STREAMING(false, svst1(svptrue_c8(), b, svld1_x4(svptrue_c8(), As<uint8_t>(p))));
  STREAMING(false, svst1(svptrue_c8(), b, svld1_x2(svptrue_c32(), As<uint8_t>(p))));
  STREAMING(true, svst1(svptrue_c8(), b, svld1_x2(COUNT(8, 2), As<uint8_t>(p))));
  STREAMING(true, svst1(svptrue_c32(), As<float>(b), svldnt1_x4(COUNT(32, 4), As<float>(p))));
  STREAMING(true, svst1(COUNT(16, 4), As<uint16_t>(p), svld1_x4(svptrue_c16(), As<uint16_t>(b))));
  STREAMING(true, svstnt1_vnum(COUNT(64, 2), As<uint64_t>(p), -2,
                               svld1_x2(svptrue_c64(), As<uint64_t>(b))));
}

void CheckQuadwords() {
  const auto check = [](const char* name, void (*form)(uint8_t*, uint8_t*)) {
    CheckForm(name, true, form);
  };
#define QUADWORDS(...) \
  check(#__VA_ARGS__, [](uint8_t* p, [[maybe_unused]] uint8_t* b) { __VA_ARGS__; })
  QUADWORDS(svst1(svptrue_b8(), As<uint32_t>(b), svld1uwq(Mask(), As<uint32_t>(p))));
  QUADWORDS(svst1(svptrue_b8(), As<uint64_t>(b), svld1udq(Mask(), As<uint64_t>(p))));
  QUADWORDS(svst1wq(Mask(), As<uint32_t>(p), svdup_u32(1)));
  QUADWORDS(svst1dq(Mask(), As<uint64_t>(p), svdup_u64(1)));
  QUADWORDS(svst2(svptrue_b8(), b, svld2q(Mask(), p)));
  QUADWORDS(svst3(svptrue_b8(), As<uint32_t>(b), svld3q(Mask(), As<uint32_t>(p))));
  QUADWORDS(svst4q(Mask(), As<uint16_t>(p), svld4(svptrue_b8(), As<uint16_t>(b))));
  QUADWORDS(svst1(svptrue_b8(), b, svld1q_gather_u64offset_u8(Mask(), p, svindex_u64(3, 20))));
  QUADWORDS(svst1(svptrue_b8(), As<uint32_t>(b),
                  svld1q_gather_u64index_u32(Mask(), As<uint32_t>(p), svindex_u64(3, 5))));
  QUADWORDS(svst1q_scatter_u64base_offset_u8(Mask(), svindex_u64(reinterpret_cast<uint64_t>(p), 24),
                                             -8, svdup_u8(1)));
}

}  // namespace

int main() {
  CheckMatrix();
  CheckSeveralVectors();
  CheckQuadwords();
  return Finish();
}
