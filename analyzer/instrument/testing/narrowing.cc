// Accesses that LLVM would narrow or drop, and another compiler would not, count in full.

#include <stdio.h>
#include <string.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif
#if defined(__ARM_FEATURE_SVE)
#include <arm_sve.h>
#endif
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "analyzer/instrument/testing/recorder.h"

namespace {

using recorder::arena;
using recorder::kArenaSize;

int failures;
uint8_t announced[kArenaSize];  // Bit 0 for a read, bit 1 for a write.
volatile float sink;

void Note(uintptr_t /*site*/, uintptr_t address, uint64_t size, bool is_write) {
  for (uint64_t i = 0; i < size; ++i) {
    const size_t offset = address + i - reinterpret_cast<uintptr_t>(arena);
    if (offset < kArenaSize) announced[offset] |= is_write ? 2 : 1;
  }
}

// The function must write, or else only read, the first `size` bytes and no others.
void Check(const char* name, bool writes, size_t size, void (*function)(float*, int)) {
  const volatile auto opaque = function;
  memset(announced, 0, kArenaSize);
  recorder::SetHandler(Note);
  opaque(reinterpret_cast<float*>(arena), 3);
  recorder::SetHandler(nullptr);
  for (size_t i = 0; i < kArenaSize; ++i) {
    if (i >= size ? announced[i] == 0 : writes ? announced[i] >= 2 : announced[i] == 1) continue;
    printf("%s: byte %zu is announced as %d (1 read, 2 written)\n", name, i, announced[i]);
    ++failures;
    return;
  }
}

#define CHECK(writes, size, ...) \
  Check(#__VA_ARGS__, writes, size, [](float* p, [[maybe_unused]] int three) { __VA_ARGS__; })
#define READS(size, ...) CHECK(false, size, __VA_ARGS__)
#define WRITES(size, ...) CHECK(true, size, __VA_ARGS__)

using Quad = float __attribute__((vector_size(16)));

template <int kCount>
struct Record {
  float fields[kCount];
};

template <int kCount>
void ChangeOneField(float* p) {
  auto* shared = reinterpret_cast<Record<kCount>*>(p);
  Record<kCount> copy = *shared;
  copy.fields[1] = 5;
  *shared = copy;
}

void CheckPortable() {
  READS(16, const Quad all = *reinterpret_cast<Quad*>(p); sink = all[2]);
  WRITES(16, Quad all; memcpy(&all, p, 16); all[1] = 2; memcpy(p, &all, 16));
  WRITES(4, const float same = *p; sink = 1; *p = same);
  WRITES(4, *reinterpret_cast<int*>(p) |= 0);
  WRITES(8, ChangeOneField<2>(p));
  WRITES(16, ChangeOneField<4>(p));
  WRITES(160, ChangeOneField<40>(p));
}

#if defined(__aarch64__)

void CheckProcessor() {
  READS(16, sink = vgetq_lane_f32(vld1q_f32(p), 1));
  READS(16, sink = vld1q_f32(p)[three & 3]);
  READS(16, sink = vaddv_f32(vget_low_f32(vld1q_f32(p))));
  READS(16, sink = vaddvq_f32(vdupq_laneq_f32(vld1q_f32(p), 1)));
  READS(16, sink = vgetq_lane_f32(vaddq_f32(vld1q_f32(p), vdupq_n_f32(three)), 0));
  READS(8, sink = vget_lane_u8(vld1_u8(reinterpret_cast<uint8_t*>(p)), 0));
  READS(32, sink = vld2q_f32(p).val[0][0]);
  READS(64, sink = vld1q_f32_x4(p).val[1][0]);
  WRITES(16, vst1q_f32(p, vsetq_lane_f32(three, vld1q_f32(p), 0)));
  WRITES(16, vst1q_f32(p, vld1q_f32(p)));
  WRITES(16, vst1q_f32(p, vld1q_lane_f32(p + 1, vld1q_f32(p), 3)));
  WRITES(16, vst1q_f32(p, vcombine_f32(vdup_n_f32(three), vget_high_f32(vld1q_f32(p)))));
  WRITES(16, vst1q_f32(p, vbslq_f32(vdupq_n_u32(0), vdupq_n_f32(1), vld1q_f32(p))));
  WRITES(16, vst1q_f32(p, vbslq_f32(uint32x4_t{~0U, 0, 0, 0}, vdupq_n_f32(1), vld1q_f32(p))));
  WRITES(4, vst1q_lane_f32(p, vld1q_dup_f32(p), 2));
  WRITES(32, vst2q_f32(p, vld2q_f32(p)));
  WRITES(48, vst1q_f32_x3(p, vld1q_f32_x3(p)));
  WRITES(480, for (int i = 0; i < 40 * three; i += 4) vst1q_f32(p + i, vld1q_f32(p + i)));
  WRITES(480, for (int i = 0; i < 40 * three; i += 4)
                  vst1q_f32(p + i, vsetq_lane_f32(i, vld1q_f32(p + i), 3)));
#if defined(__ARM_FEATURE_SVE)
  const size_t vector = svcntb();
  READS(vector, sink = svlasta(svpfalse(), svld1(svptrue_b32(), p)));
  READS(vector, sink = svld1(svptrue_b32(), p)[1]);
  WRITES(vector, svst1(svptrue_b32(), p, svld1(svptrue_b32(), p)));
  WRITES(vector, svst1(svptrue_b32(), p,
                       svdup_f32_m(svld1(svptrue_b32(), p), svptrue_pat_b32(SV_VL1), three)));
  WRITES(vector, svst1(svptrue_b32(), p,
                       svsel(svwhilelt_b32(0, three), svdup_f32(1), svld1(svptrue_b32(), p))));
  WRITES(12, const svbool_t some = svwhilelt_b32(0, three); svst1(some, p, svld1(some, p)));
  WRITES(24, const svbool_t some = svwhilelt_b32(0, three); svst2(some, p, svld2(some, p)));
#endif
}

#else

void CheckProcessor() {
  READS(16, sink = _mm_cvtss_f32(_mm_loadu_ps(p)));
  READS(16, sink = _mm_extract_epi16(_mm_loadu_si128(reinterpret_cast<__m128i*>(p)), 2));
  WRITES(16, _mm_storeu_ps(p, _mm_loadu_ps(p)));
  WRITES(16, _mm_storeu_ps(p, _mm_move_ss(_mm_loadu_ps(p), _mm_set_ss(three))));
  WRITES(16, _mm_storeu_ps(p, _mm_add_ss(_mm_loadu_ps(p), _mm_set_ss(three))));
#if defined(__AVX2__)
  READS(32, sink = _mm256_extractf128_ps(_mm256_loadu_ps(p), 1)[0]);
  WRITES(32, _mm256_storeu_ps(p, _mm256_blend_ps(_mm256_loadu_ps(p), _mm256_set1_ps(three), 1)));
  WRITES(32, _mm256_storeu_ps(p, _mm256_blend_ps(_mm256_loadu_ps(p), _mm256_set1_ps(three), 0)));
  WRITES(12,
         const __m128i some = _mm_cmpgt_epi32(_mm_set1_epi32(three), _mm_setr_epi32(0, 1, 2, 3));
         _mm_maskstore_ps(p, some, _mm_maskload_ps(p, some)));
  WRITES(16, const __m128i all = _mm_set1_epi32(-1);
         _mm_maskstore_ps(p, all, _mm_maskload_ps(p, all)));
#endif
}

#endif

}  // namespace

int main() {
  CheckPortable();
  CheckProcessor();
  return failures != 0;
}
