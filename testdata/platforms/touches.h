// Runs a call that touches `bytes`, and names the last byte that it touches. The faulty twin races
// on that byte, and the correct one uses the next.

#ifndef RACEGATE_TESTDATA_PLATFORMS_TOUCHES_H_
#define RACEGATE_TESTDATA_PLATFORMS_TOUCHES_H_

#include <string.h>

#include "testdata/programs/sync/handover.h"

alignas(16) inline char bytes[256];
inline wchar_t* const letters = reinterpret_cast<wchar_t*>(bytes);

template <typename Call>
void Touches(size_t last, Call call) {
  memset(bytes, 0, sizeof bytes);
  memcpy(bytes, "12 abc", 7);
  const size_t at = racy ? last : last + 1;
  InTurn(call, [at] { *Opaque<volatile char>(&bytes[at]) = bytes[at]; });
}

#define TOUCHES(last, call) Touches(last, [&] { Use(call); })

#endif  // RACEGATE_TESTDATA_PLATFORMS_TOUCHES_H_
