// Each racy twin reaches one element further than its corrected twin.

#include <arm_neon.h>
#include <arm_sve.h>

#include "testdata/harness/scenario.h"

namespace {

alignas(64) uint8_t bytes[2048];
alignas(64) uint32_t words[256];

// Writes `element` if racy, and otherwise the one after it.
template <typename T>
void WriteAtOrAfter(T* element) {
  Opaque(element)[racy ? 0 : 1] = 1;  // RACE: ld3, st4_lane, st3_loop, sve_tail, sve_scatter
}

SCENARIO(ld3, "race") {
  RunThreads([] { Use(vaddvq_u8(vld3q_u8(Opaque(bytes)).val[0])); },  // RACE
             [] { WriteAtOrAfter(&bytes[47]); });
}

SCENARIO(one_lane_used, "race") {
  RunThreads([] { Use(vgetq_lane_u32(vld1q_u32(Opaque(words)), 0)); },  // RACE
             [] { Opaque(words)[racy ? 3 : 4] = 1; });                  // RACE
}

SCENARIO(one_lane_changed, "race") {
  RunThreads(
      [] {
        uint32_t* tail = Opaque(words);
        vst1q_u32(tail, vsetq_lane_u32(7, vld1q_u32(tail), 0));  // RACE
      },
      [] { Use(Opaque(words)[racy ? 3 : 4]); });  // RACE
}

SCENARIO(st4_lane, "race") {
  const uint32x4x4_t zeros = {};
  RunThreads([&] { vst4q_lane_u32(Opaque(words), zeros, 2); },  // RACE
             [] { WriteAtOrAfter(&words[3]); });
}

SCENARIO(st3_loop, "race") {
  RunThreads(
      [] {
        const uint8x16x3_t black = {};
        uint8_t* row = Opaque(bytes);
        size_t hidden = 170;
        const size_t width = *Opaque(&hidden);
        for (size_t x = 0; x + 16 <= width; x += 16) vst3q_u8(row + 3 * x, black);  // RACE
      },
      [] { WriteAtOrAfter(&bytes[3 * 160 - 1]); });
}

SCENARIO(sve_tail, "race") {
  RunThreads(
      [] {
        for (uint64_t i = 0; i < 37; i += svcntw()) {
          svst1(svwhilelt_b32(i, uint64_t{37}), Opaque(words) + i, svdup_u32(1));  // RACE
        }
      },
      [] { WriteAtOrAfter(&words[36]); });
}

SCENARIO(sve_scatter, "race") {
  RunThreads(
      [] {
        const svuint32_t indices = svindex_u32(0, 2);
        svst1_scatter_index(svptrue_pat_b32(SV_VL3), Opaque(words), indices, indices);  // RACE
      },
      [] { WriteAtOrAfter(&words[4]); });
}

SCENARIO(exclusive_lock, "race") {
  static int lock;
  static int counter;
  const auto increment = [] {
    while (true) {
      if ((racy ? __builtin_arm_ldrex(&lock) : __builtin_arm_ldaex(&lock)) != 0) continue;
      if (__builtin_arm_strex(1, &lock) == 0) break;
    }
    ++*Opaque(&counter);  // RACE
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
  };
  RunThreads(increment, increment);
  REQUIRE(counter == 2);
}

}  // namespace
