// Built once for each instruction set. Prints "0 forms" on a processor without it.
// lint-flags: -mavx2

#include <immintrin.h>

#include "analyzer/instrument/testing/forms.h"

namespace {

// A vector whose active lanes are negative.
template <typename Vector, typename Element>
Vector Signs() {
  Element elements[sizeof(Vector) / sizeof(Element)];
  for (unsigned i = 0; i < sizeof(Vector) / sizeof(Element); ++i) {
    elements[i] = (lanes >> i & 1) != 0 ? -2 : 1;
  }
  return Data<Vector>(reinterpret_cast<const uint8_t*>(elements));
}

template <typename Vector, typename Element>
Vector Indices() {
  Element elements[sizeof(Vector) / sizeof(Element)];
  for (int i = 0; i < static_cast<int>(sizeof(Vector) / sizeof(Element)); ++i) {
    elements[i] = 3 * i - 10;
  }
  return Data<Vector>(reinterpret_cast<const uint8_t*>(elements));
}

#if defined(__AVX512F__)

bool IsSupported() { return __builtin_cpu_supports("avx512vbmi2"); }

[[gnu::noinline]] void CheckForms() {
  using V = __m512i;
  LOAD(_mm512_loadu_si512(p));
  LOAD(_mm512_stream_load_si512(p));
  STORE(_mm512_stream_si512(p, Data<V>(b)));
  MASKED_LOAD(_mm512_maskz_loadu_epi8(lanes, p));
  MASKED_LOAD(_mm512_mask_load_epi64(Data<V>(b), lanes, p));
  MASKED_LOAD(_mm_maskz_loadu_epi32(lanes, p));
  MASKED_LOAD(_mm_maskz_load_ss(lanes, p));
  // LLVM can tell that it would be safe to load all the lanes of these.
  MASKED_LOAD(_mm512_maskz_loadu_epi32(lanes, recorder::arena));
  LOAD(_mm512_maskz_loadu_epi32(0x71, recorder::arena));
  MASKED_STORE(_mm512_mask_storeu_epi16(p, lanes, Data<V>(b)));
  MASKED_STORE(_mm_mask_storeu_epi64(p, lanes, Data<__m128i>(b)));
  MASKED_LOAD(_mm512_maskz_expandloadu_epi8(lanes, p));
  MASKED_LOAD(_mm256_maskz_expandloadu_epi64(lanes, p));
  MASKED_STORE(_mm512_mask_compressstoreu_epi32(p, lanes, Data<V>(b)));
  MASKED_STORE(_mm512_mask_cvtepi32_storeu_epi8(p, lanes, Data<V>(b)));
  MASKED_STORE(_mm512_mask_cvtsepi64_storeu_epi32(p, lanes, Data<V>(b)));
  MASKED_STORE(_mm_mask_cvtusepi64_storeu_epi16(p, lanes, Data<__m128i>(b)));
  MASKED_STORE(_mm256_mask_cvtepi16_storeu_epi8(p, lanes, Data<__m256i>(b)));

  static const auto words = Indices<V, int32_t>;
  static const auto longs = Indices<V, int64_t>;
  static const auto two_longs = Indices<__m128i, int64_t>;
  static const auto four_words = Indices<__m128i, int32_t>;
  LOAD(_mm512_i32gather_epi32(words(), p, 4));
  MASKED_LOAD(_mm512_mask_i64gather_epi32(Data<__m256i>(b), lanes, longs(), p, 8));
  MASKED_LOAD(_mm_mmask_i64gather_epi32(Data<__m128i>(b), lanes, two_longs(), p, 2));
  MASKED_LOAD(_mm_mmask_i32gather_epi64(Data<__m128i>(b), lanes, four_words(), p, 8));
  MASKED_STORE(_mm512_mask_i32scatter_epi32(p, lanes, words(), Data<V>(b), 8));
  MASKED_STORE(_mm512_mask_i64scatter_pd(p, lanes, longs(), Data<__m512d>(b), 4));
  MASKED_STORE(_mm_mask_i64scatter_epi32(p, lanes, two_longs(), Data<__m128i>(b), 1));
  MASKED_STORE(_mm_mask_i32scatter_epi64(p, lanes, four_words(), Data<__m128i>(b), 8));
}

#else

bool IsSupported() { return __builtin_cpu_supports("avx2"); }

[[gnu::noinline]] void CheckForms() {
  using V = __m256i;
  using H = __m128i;
  LOAD(_mm_loadu_si128(p));
  LOAD(_mm_loadl_epi64(p));
  LOAD(_mm_load_ss(p));
  LOAD(_mm_loadh_pd(Data<__m128d>(b), p));
  LOAD(_mm_lddqu_si128(p));
  LOAD(_mm256_lddqu_si256(p));
  LOAD(_mm256_broadcast_ps(p));
  LOAD(_mm256_stream_load_si256(p));
  STORE(_mm256_storeu_si256(p, Data<V>(b)));
  STORE(_mm256_stream_si256(p, Data<V>(b)));
  STORE(_mm_storel_pi(p, Data<__m128>(b)));
  STORE(_mm_stream_si32(p, 7));
  STORE(_mm_stream_pi(p, Data<__m64>(b)), _mm_empty());
  STORE(_mm_prefetch(static_cast<const char*>(p), _MM_HINT_T0), _mm_clflush(p));

  static const auto word_signs = Signs<V, int32_t>;
  static const auto long_signs = Signs<V, int64_t>;
  static const auto half_word_signs = Signs<H, int32_t>;
  static const auto half_long_signs = Signs<H, int64_t>;
  MASKED_STORE(_mm_maskmoveu_si128(Data<H>(b), Signs<H, int8_t>(), p));
  MASKED_STORE(_mm_maskmove_si64(Data<__m64>(b), Signs<__m64, int8_t>(), p), _mm_empty());
  MASKED_LOAD(_mm256_maskload_ps(p, word_signs()));
  MASKED_LOAD(_mm_maskload_epi64(p, half_long_signs()));
  LOAD(_mm_maskload_ps(reinterpret_cast<float*>(recorder::arena), _mm_setr_epi32(-1, -1, -1, 0)));
  MASKED_STORE(_mm256_maskstore_pd(p, long_signs(), Data<__m256d>(b)));
  MASKED_STORE(_mm_maskstore_epi32(p, half_word_signs(), Data<H>(b)));

  static const auto words = Indices<V, int32_t>;
  static const auto longs = Indices<V, int64_t>;
  static const auto two_longs = Indices<H, int64_t>;
  static const auto four_words = Indices<H, int32_t>;
  LOAD(_mm256_i32gather_epi32(p, words(), 4));
  MASKED_LOAD(_mm256_mask_i32gather_ps(Data<__m256>(b), p, words(), word_signs(), 8));
  MASKED_LOAD(_mm256_mask_i64gather_epi64(Data<V>(b), p, longs(), long_signs(), 1));
  MASKED_LOAD(_mm_mask_i64gather_epi32(Data<H>(b), p, two_longs(), half_word_signs(), 4));
  MASKED_LOAD(_mm_mask_i32gather_pd(Data<__m128d>(b), p, four_words(), half_long_signs(), 8));
}

#endif

}  // namespace

int main() {
  if (IsSupported()) CheckForms();
  return Finish();
}
