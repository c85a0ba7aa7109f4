// Only the active lanes of a mask count.
// lint-flags: -mavx2 -mfxsr

#include <immintrin.h>

#include "testdata/harness/scenario.h"

namespace {

alignas(64) int words[64];

__m256i LanesZeroAnd(int other) {
  alignas(32) int lanes[8] = {-1};
  Opaque(lanes)[other] = -1;
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(lanes));
}

SCENARIO(masked_store, "race") {
  const __m256i mask = LanesZeroAnd(racy ? 5 : 6);
  RunThreads([&] { _mm256_maskstore_epi32(Opaque(words), mask, mask); },  // RACE
             [] { Use(Opaque(words)[5]); });                              // RACE
}

SCENARIO(masked_gather, "race") {
  RunThreads(
      [] {
        const __m256i mask = LanesZeroAnd(racy ? 3 : 4);
        const __m256i at = _mm256_setr_epi32(0, 7, 14, 21, 28, 35, 42, 49);
        const __m256i got = _mm256_mask_i32gather_epi32(at, Opaque(words), at, mask, 4);  // RACE
        Use(_mm256_movemask_epi8(got));
      },
      [] { Opaque(words)[21] = 1; });  // RACE
}

SCENARIO(streaming_store, "race") {
  RunThreads(
      [] {
        auto* vectors = reinterpret_cast<__m256i*>(Opaque(words));
        _mm256_stream_si256(vectors, _mm256_setzero_si256());  // RACE
      },
      [] { Use(Opaque(words)[racy ? 7 : 8]); });  // RACE
}

// RACY-REPORT: llvm.x86.fxsave
SCENARIO(state_save, "unchecked") {
  alignas(16) static char state[512];
  *Opaque(words) = 1;
  if (racy) _fxsave(Opaque(state));
}

}  // namespace
