// AArch64 ignores the top byte of an address, so one statement may see several tags.

#include <cstdint>

#include "testdata/programs/sync/handover.h"

namespace {

__attribute__((noinline)) void Set(long* word, uintptr_t tag) {
  *reinterpret_cast<long*>(reinterpret_cast<uintptr_t>(word) | tag << 56) = 1;  // RACE
}

}  // namespace

SCENARIO(one_statement_with_two_tags, "race") {
  static long words[3];
  InTurn(
      [] {
        for (uintptr_t i = 0; i < 2; ++i) Set(&words[i], *Opaque(&i) * 5);
      },
      [] { Use(Opaque(words)[racy ? 1 : 2]); });  // RACE
}
